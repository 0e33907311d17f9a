"""Joining a sample sheet to an AnnData by sample name."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from anndata import AnnData

from .._formats.geo.detection import geo_format
from .._formats.geo.series_matrix import read_sample_fields
from .._formats.tables.columns import frame_column, hand_typed_column, plain_heading, storable_name
from .._formats.tables.join import Key, find_key, rows_by_sample
from .._formats.tables.sample_names import Names, require_distinct, respellings
from .._formats.tables.sheet import NoNamesError, Sheet, read_sheet
from .._support.errors import InputError, SheetError
from .._support.levels import level_names
from .._support.messages import journal, note, warn
from ._assemble import existing_file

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

    require_distinct(adata.obs_names, "The data")
    try:
        key = _match(adata.obs, sheet, on, encoding)
    except NoNamesError as error:
        if not adata.var_names.isin(next(iter(error.facts["columns"]), [])[1:]).any():
            raise
        advice = "The sheet names the table's other axis: try the other value of {genes_in}."
        raise SheetError(error.cause, advice.replace("{genes_in}", "genes_in"), run_remedy=advice) from None
    obs = _joined(adata.obs, key, rows_by_sample(key, chosen=on is not None))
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
    with suppress(SheetError), journal(silent=True):
        key = _match(pd.DataFrame(index=pd.Index(headings, dtype=object)), sheet, on, encoding)
        named = set() if key.sheet.by_position else set(key.samples) - {None}
        return {heading for heading, owner in zip(headings, key.names.owners, strict=True) if owner in named}
    return set()


def _match(obs: pd.DataFrame, source: SheetLike, on: str | None, encoding: str | None) -> Key:
    aliases = [list(level_names(cells)) for name, cells in obs.items() if name in _ALIASES]
    names = Names(list(map(str, obs.index)), aliases)
    try:
        return find_key(_read(source, names, encoding), names, on)
    except NoNamesError as error:
        for names in _other_names(obs, on, error.facts["columns"]):
            with suppress(NoNamesError):
                return find_key(_read(source, names, encoding), names, on)
        raise


def _other_names(obs: pd.DataFrame, on: str | None, columns: list[list[str]]) -> Iterator[Names]:
    """What to try in turn: the names of the samples' patients, and their own as the sheet's `columns` extend them."""
    own = list(map(str, obs.index))
    shared = [
        list(level_names(values))
        for name, values in obs.items()
        if name == on or (on is None and _PATIENT.fullmatch(plain_heading(str(name))))
    ]
    if any(name.startswith("TCGA") for name in own):
        shared += [[name[:length] for name in own] for length in _BARCODE_PARTS]
    # Small numbers would match any column.
    yield from (Names(names) for names in shared if any(names) and (on or not "".join(names).isdecimal()))
    if spellings := list(respellings(own, columns, numbers=on is not None)):
        yield Names(own, spellings)


def _read(source: SheetLike, names: Names, encoding: str | None) -> Sheet:
    if isinstance(source, pd.DataFrame | pd.Series):
        sheet = Sheet.from_frame("the sample sheet", frame := pd.DataFrame(source))
        if any(map(names.is_exact, sheet.headings)) and names.run_across(sheet.whole_columns):
            frame = frame.set_index(frame.columns[0]) if isinstance(frame.index, pd.RangeIndex) else frame
            return Sheet.from_frame(sheet.name, frame.T.infer_objects())
        return sheet
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A {type(source).__name__} is not a sample sheet.", "Give a file or a DataFrame.")
    if geo_format(path := existing_file(source)) == "series matrix":
        return Sheet.from_frame(str(path), read_sample_fields(path).reset_index(drop=True))
    return read_sheet(path, names, encoding)


def _joined(obs: pd.DataFrame, key: Key, rows: list[int]) -> pd.DataFrame:
    sheet = key.sheet
    columns: dict[Any, Any] = dict(obs.items())
    added: list[str] = []
    for position, heading in enumerate(sheet.headings):
        cells = [sheet.columns[position][row] if row >= 0 else "" for row in rows]
        if position == key.position or (not heading and (position < key.position or not any(cells))):
            continue
        name = storable_name(heading or f"column_{position + 1}", added)
        if "/" in heading and name in sheet.headings:
            name = storable_name(heading, [*added, *sheet.headings])
            warn(f"In {sheet.name}, {heading!r} is named {name!r}, since h5ad cannot store a slash.")
        added.append(name)
        place = f"In {sheet.name}, column {heading or name!r}"
        if sheet.frame is not None:
            values = frame_column(sheet.frame.iloc[:, position].reindex(rows), place)
        else:
            values = hand_typed_column(cells, heading, place, expect_comma=sheet.expect_comma)
        column = pd.Series(values, index=obs.index)
        if name in columns and not columns[name].astype(object).equals(column.astype(object)):
            kept = storable_name(f"{name}_original", [*columns, *sheet.headings])
            note(f"{sheet.name} replaces the samples' column {name!r}, which is kept as {kept!r}.")
            columns[kept] = columns[name]
        columns[name] = column
    return pd.DataFrame(columns, index=obs.index)
