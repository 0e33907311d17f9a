"""Joining a sample sheet to an AnnData by sample name."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from anndata import AnnData

from .._formats.geo.detection import geo_format
from .._formats.geo.series_matrix import read_sample_fields
from .._formats.tables.columns import frame_column, hand_typed_column, plain_heading, storable_name
from .._formats.tables.grid import Row
from .._formats.tables.join import Key, find_key, how_joined, rows_by_sample
from .._formats.tables.sample_names import Names, respellings
from .._formats.tables.sheet import NoNamesError, Sheet, from_frame, read_sheet
from .._support.errors import Explained, InputError, SheetError
from .._support.levels import level_names
from .._support.messages import examples, held_warnings, note, warn
from ._assemble import existing_file, remark, require_unique_samples

SheetLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_ALIASES = ("file", "title", "geo_accession", "table_column")
_PATIENT = re.compile(r"(patient|subject|donor|participant|individual)(id)?|caseid")
_BARCODE_PARTS = (16, 15, 12)  # a TCGA barcode starts with the vial, the sample and the patient


def add_samples(
    adata: AnnData,
    sheet: SheetLike,
    *,
    on: str | None = None,
    encoding: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Add a sample sheet's columns to ``obs``, matching its rows to the samples by name.

    The column that names the samples is found and announced. Exact names win over loose ones, such as a path
    or another letter case. A sheet of patients is matched through a patient column of ``obs``.

    Parameters
    ----------
    adata
        Any AnnData. An error leaves it as it was.
    sheet
        A delimited text file, an xlsx workbook, an SDRF or CLS file, one of cBioPortal's clinical files, a GEO
        series matrix, or a DataFrame, whose columns keep their types.
    on
        The sheet's column that names the samples, or ``"index"`` for an index or a column without a heading.
    encoding
        The file's encoding, such as ``"cp1252"``, if it is not Unicode.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes each of the sheet's other columns to ``obs``, with ``_`` for a ``/`` in its name.
    A column of ``obs`` that the sheet replaces with other values is kept as ``obs["<name>_original"]``.

    Raises
    ------
    ValueError
        If no column names the samples, two columns disagree, or a sample has two different rows.

    Examples
    --------
    >>> import genonorm as gn
    >>> import pandas as pd
    >>> adata = gn.datasets.leukemia()
    >>> sheet = pd.DataFrame({"tube": adata.obs_names[::-1], "freezer": ["A", "B"] * 64})
    >>> gn.io.add_samples(adata, sheet, on="tube")
    >>> list(adata.obs["freezer"][:2])
    ['B', 'A']
    """
    from .._store.values.layers import writable  # it loads numba

    require_unique_samples(adata.obs_names, "The data")
    try:
        match = _match(adata.obs, sheet, on, encoding)
    except NoNamesError as error:
        if not adata.var_names.isin([row.cells[0] for row in error.facts["rows"][1:] if row.cells]).any():
            raise
        advice = "The sheet names the table's other axis: try the other value of {genes_in}."
        raise SheetError(error.cause, advice.replace("{genes_in}", "genes_in"), run_remedy=advice) from None
    rows, remarks = match.rows()
    for message in remarks:
        remark(message)
    obs = _joined(adata.obs, match, rows)
    out = writable(adata, copy=copy)
    out.obs = obs
    return out if copy else None


def check_sheet(sheet: SheetLike | None, on: str | None) -> Path | None:
    """A reader's sheet, if it is a file. It is checked before the reading, which can take minutes."""
    if sheet is None and on is not None:
        raise InputError("There is no sample sheet to join.", "Give one with {samples}, or leave out {on}.")
    return existing_file(sheet) if isinstance(sheet, str | os.PathLike) else None


def with_sheet(
    adata: AnnData, sheet: SheetLike | None, on: str | None, encoding: str | None = None
) -> AnnData:
    if sheet is not None:
        add_samples(adata, sheet, on=on, encoding=encoding)
    return adata


def named_in_sheet(headings: list[str], sheet: SheetLike, on: str | None, encoding: str | None) -> set[str]:
    """Which of a table's headings a sheet names. What is wrong with the sheet is said when it is joined."""
    headings = list(dict.fromkeys(headings))
    try:
        with held_warnings():
            match = _match(pd.DataFrame(index=pd.Index(headings, dtype=object)), sheet, on, encoding)
    except SheetError:
        return set()
    named = set(match.key.samples if match.key else ())
    return {heading for heading, owner in zip(headings, match.owners, strict=True) if owner in named - {None}}


@dataclass
class _Match:
    sheet: Sheet
    names: Names
    key: Key | None  # None if the rows go by position
    owners: list[int | None]  # for each sample, its place among the names
    chosen: bool

    def rows(self) -> tuple[list[Row | None], list[Explained]]:
        if self.key is not None:
            rows, remarks = rows_by_sample(self.sheet, self.key, self.names)
            how = how_joined(self.sheet, self.key, chosen=self.chosen)
            return [None if owner is None else rows[owner] for owner in self.owners], [how, *remarks]
        cause = f"{self.sheet.name} is a CLS file, which labels the samples by their position"
        if len(self.sheet.rows) != len(self.owners) or self.chosen:
            raise SheetError(
                f"{cause}. It has {len(self.sheet.rows):,} labels, and there are {len(self.owners):,} samples.",
                "Use it with the table that it was made for and without {on}, or give a sheet with names.",
            )
        first = f"{self.names.names[0]!r} is {self.sheet.rows[0].cells[0]!r}"
        return list(self.sheet.rows), [
            Explained(f"{cause}: {first}.", "To match by name, give a sheet with names.")
        ]


def _match(obs: pd.DataFrame, source: SheetLike, on: str | None, encoding: str | None) -> _Match:
    failures: list[NoNamesError] = []
    for names, owners in _identities(obs, on, failures):
        try:
            sheet = _read(source, names, encoding)
            key = None if sheet.by_position else find_key(sheet, names, on)
            return _Match(sheet, names, key, owners, chosen=on is not None)
        except NoNamesError as error:
            failures.append(error)
    raise failures[0]


def _identities(
    obs: pd.DataFrame, on: str | None, failures: list[NoNamesError]
) -> Iterator[tuple[Names, list[int | None]]]:
    """What to try in turn: the samples' names, those of their patients, and the names as the sheet extends them."""
    own = [str(name) for name in obs.index]
    aliases = [list(level_names(values)) for name, values in obs.items() if name in _ALIASES]
    yield Names(own, aliases), list(range(len(own)))
    shared = [
        list(level_names(values))
        for name, values in obs.items()
        if name == on or (on is None and _PATIENT.fullmatch(plain_heading(str(name))))
    ]
    if any(name.startswith("TCGA") for name in own):
        shared += [[name[:length] for name in own] for length in _BARCODE_PARTS]
    for names in shared:
        places = {name: place for place, name in enumerate(dict.fromkeys(filter(None, names)))}
        if on is not None or not all(map(str.isdecimal, places)):  # small numbers would match any column
            yield Names(list(places)), [places.get(name) for name in names]
    if spellings := list(respellings(own, failures[0].facts["rows"], numbers=on is not None)):
        yield Names(own, spellings), list(range(len(own)))


def _read(source: SheetLike, names: Names, encoding: str | None) -> Sheet:
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        sheet = from_frame(frame, "the sample sheet")
        if names.run_across([sheet.headings, *(row.cells for row in sheet.rows)]) and any(
            map(names.is_exact, sheet.headings)
        ):
            frame = frame.set_index(frame.columns[0]) if isinstance(frame.index, pd.RangeIndex) else frame
            return from_frame(frame.T.infer_objects(), sheet.name)
        return sheet
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A {type(source).__name__} is not a sample sheet.", "Give a file or a DataFrame.")
    path = existing_file(source)
    if geo_format(path) != "series matrix":
        return read_sheet(path, names, encoding)
    return from_frame(read_sample_fields(path).reset_index(drop=True), str(path))


def _joined(obs: pd.DataFrame, match: _Match, rows: list[Row | None]) -> pd.DataFrame:
    sheet, key = match.sheet, match.key.position if match.key else -1
    columns: dict[Any, Any] = dict(obs.items())
    added: list[str] = []
    for position, heading in enumerate(sheet.headings):
        cells = [row.cells[position] if row else "" for row in rows]
        if position == key or (not heading and (position < key or not any(cells))):
            continue
        name = storable_name(heading or f"column_{position + 1}", added)
        if "/" in heading and name in sheet.headings:
            name = storable_name(heading, [*added, *sheet.headings])
            warn(
                f"In {sheet.name}, {examples([heading])} is named {name!r}, since h5ad cannot store a slash."
            )
        added.append(name)
        place = f"In {sheet.name}, column {heading or name!r}"
        if sheet.typed:
            values = frame_column(
                sheet.typed[position].reindex([row.number - 1 if row else -1 for row in rows]), place
            )
        else:
            values = hand_typed_column(cells, heading, place, expect_comma=sheet.expect_comma)
        column = pd.Series(values, index=obs.index)
        if name in columns and not columns[name].astype(object).equals(column.astype(object)):
            kept = storable_name(f"{name}_original", [*columns, *sheet.headings])
            note(f"{sheet.name} replaces the samples' column {name!r}, which is kept as {kept!r}.")
            columns[kept] = columns[name]
        columns[name] = column
    return pd.DataFrame(columns, index=obs.index)
