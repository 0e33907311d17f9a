"""Joining a sample sheet to an AnnData by sample name."""

import logging
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
from anndata import AnnData

from .._formats.tables.columns import hand_typed_column, plain_heading, storable_name
from .._formats.tables.grid import Row, cell_text, extent, fullest, is_note, open_grid
from .._support.messages import examples, warn
from ._assemble import existing_file, require_unique_samples

_log = logging.getLogger(__name__)

_CEL_ENDING = re.compile(r"(\.cel)?(\.gz)?$")
_NAMES_HEADING = re.compile(r"(sample|array|cel|file|gsm|geo)(id|name|file|accession)?s?|id|name")


@dataclass
class _Sheet:
    name: str
    headings: list[str]
    rows: list[Row]  # each as long as the headings
    expect_comma: bool = False


class _Names:
    """Finds the sample that a cell names: exactly, or else in a spelling that fits only one."""

    def __init__(self, obs: pd.DataFrame) -> None:
        self._exact = {str(name).strip(): position for position, name in enumerate(obs.index)}
        self._loose: dict[str, set[int]] = defaultdict(set)
        for names in (obs.index, *(obs[alias] for alias in ("file", "title") if alias in obs)):
            known = set(self._loose)
            for position, name in enumerate(names):
                if (key := self._loosen(str(name))) not in known:
                    self._loose[key].add(position)

    @staticmethod
    def _loosen(name: str) -> str:
        key = _CEL_ENDING.sub("", name.strip().casefold(), count=1)
        if key != name.strip().casefold():
            key = re.split(r"[/\\]", key)[-1]
        # R turns 1-a into X1.a, and a spreadsheet turns 007 into 7.
        key = re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", ".", key))
        return key.lstrip("0") or key if key.isdecimal() else key

    def find(self, cell: str) -> int | None:
        if not cell or cell in self._exact:
            return self._exact.get(cell)
        candidates = self._loose.get(self._loosen(cell), ())
        return next(iter(candidates)) if len(candidates) == 1 else None

    def are_in(self, row: Row) -> bool:
        return any(self.find(cell) is not None for cell in row.cells)


def join_samples(adata: AnnData, sheet: str | os.PathLike[str] | pd.DataFrame) -> None:
    """Add a sheet's columns to ``adata.obs``, matching rows to samples by name. An error changes nothing.

    Samples may also be named by ``obs["file"]`` or ``obs["title"]``. A column of ``obs`` that the sheet
    replaces with other values is kept as ``<name>_original``.
    """
    require_unique_samples(adata.obs_names, "The data")
    names = _Names(adata.obs)
    table = (
        _from_frame(sheet) if isinstance(sheet, pd.DataFrame) else _read(existing_file(sheet), names, adata)
    )
    key = _names_column(table, names, adata)
    rows = _rows_by_sample(table, key, names, adata)

    obs = dict(adata.obs.items())
    added: list[str] = []
    for position, heading in enumerate(table.headings):
        cells = [row.cells[position] if row else "" for row in rows]
        if position == key or (not heading and (position < key or not any(cells))):
            continue
        name = storable_name(heading or f"column_{position + 1}", added)
        added.append(name)
        place = f"In {table.name}, column {name!r}"
        column = pd.Series(
            hand_typed_column(cells, place, expect_comma=table.expect_comma), index=adata.obs_names
        )
        if name in obs and not obs[name].astype(object).equals(column.astype(object)):
            kept = storable_name(f"{name}_original", [*obs, *table.headings])
            _log.info("%s replaces obs[%r], which is kept as obs[%r].", table.name, name, kept)
            obs[kept] = obs[name]
        obs[name] = column
    adata.obs = pd.DataFrame(obs, index=adata.obs_names)


def _from_frame(frame: pd.DataFrame) -> _Sheet:
    levels = [] if isinstance(frame.index, pd.RangeIndex) else list(range(frame.index.nlevels))
    columns = [pd.Series(frame.index.get_level_values(level)) for level in levels]
    columns += [frame.iloc[:, position] for position in range(frame.shape[1])]
    texts = [
        [cell_text(cell) for cell in column.astype(object).where(column.notna(), None)] for column in columns
    ]
    rows = [Row(number, list(cells)) for number, cells in enumerate(zip(*texts, strict=True), 1)]
    return _Sheet("the sample sheet", [cell_text(column.name) for column in columns], rows)


def _read(path: Path, names: _Names, adata: AnnData) -> _Sheet:
    def fits(head: list[Row]) -> bool:
        return sum(map(names.are_in, head)) >= min(2, adata.n_obs)

    with open_grid(path, fits) as grid:
        size = grid.size(path, max(map(extent, grid.head)))
        rows = []
        for row in chain(grid.head, grid.rest):
            size.add_rows(1)
            rows.append(row)

    width = Counter(map(extent, reversed(rows))).most_common(1)[0][0]
    start = next((i for i, row in enumerate(rows) if 2 * extent(row) > width and names.are_in(row)), None)
    if start is None:
        raise _no_match(str(path), [row.cells[0] for row in rows], adata)
    above = [row for row in rows[:start] if not is_note(row)] or [
        row for row in rows[:start] if extent(row) == width - 1
    ]
    if not above:
        raise ValueError(
            f"{path} has no header: line {rows[start].number} already names a sample. Add a row that names the "
            "columns, and put each sample on a row of its own."
        )
    header = fullest(above)
    headings = header.cells[: extent(header)]
    body = [row for row in rows if row.number > header.number and (names.are_in(row) or not is_note(row))]
    if grid.separator and all(len(row.cells) == len(header.cells) + 1 for row in body):
        if any(row.cells[-1] for row in body):
            headings.insert(0, "")  # R leaves out the cell above the row names
    elif max(len(row.cells) for row in body) <= len(header.cells) or grid.separator is None:
        headings += [""] * (max(map(extent, body)) - len(headings))
    for row in body:
        if extent(row) > len(headings):
            raise ValueError(
                f"In {path}, line {row.number} ({row.cells[0]!r}) has {extent(row)} cells, but the header has "
                f"{len(headings)}. Put quotation marks around a value that holds the separator."
            )
    padded = [Row(row.number, (row.cells + [""] * len(headings))[: len(headings)]) for row in body]
    return _Sheet(
        str(path), headings, [row for row in padded if row.cells != headings], grid.separator == ";"
    )


def _no_match(sheet: str, cells: list[str], adata: AnnData) -> ValueError:
    hint = (
        "The sheet names the table's other axis: try the other value of genes_in."
        if adata.var_names.isin(cells[1:]).any()
        else "One column must hold the sample names."
    )
    return ValueError(
        f"No column of {sheet} names the samples, which are {examples(adata.obs_names, 3)}. "
        f"Its first column holds {examples(cells, 3)}. {hint}"
    )


def _names_column(sheet: _Sheet, names: _Names, adata: AnnData) -> int:
    named = [heading for heading in sheet.headings if heading]
    if repeated := [heading for heading, count in Counter(named).items() if count > 1]:
        raise ValueError(f"In {sheet.name}, several columns are named {examples(repeated)}. Rename them.")
    found = [[names.find(row.cells[column]) for row in sheet.rows] for column in range(len(sheet.headings))]
    merit = [
        (len(set(samples) - {None}), bool(_NAMES_HEADING.fullmatch(plain_heading(heading))), bool(heading))
        for samples, heading in zip(found, sheet.headings, strict=True)
    ]
    best = max(merit, default=(0,))
    if not best[0]:
        raise _no_match(sheet.name, [row.cells[0] for row in sheet.rows], adata)
    tied = [column for column in range(len(merit)) if merit[column] == best]
    if any(found[column] != found[tied[0]] for column in tied):
        raise ValueError(
            f"In {sheet.name}, the columns {examples([sheet.headings[column] for column in tied])} all hold "
            "sample names, in different orders. Call the one that names each row 'sample'."
        )
    return tied[0]


def _rows_by_sample(sheet: _Sheet, key: int, names: _Names, adata: AnnData) -> list[Row | None]:
    rows: list[Row | None] = [None] * adata.n_obs
    strangers = []
    for row in sheet.rows:
        sample = names.find(row.cells[key])
        if sample is None:
            strangers.append(row.cells[key] or f"line {row.number}")
        elif (earlier := rows[sample]) is not None and earlier.cells != row.cells:
            raise ValueError(
                f"In {sheet.name}, the duplicate sample name {row.cells[key]!r} is on lines {earlier.number} "
                f"and {row.number}, with different values. Keep one."
            )
        else:
            rows[sample] = row
    absent = [name for name, row in zip(adata.obs_names, rows, strict=True) if row is None]
    if absent and strangers:
        raise ValueError(
            f"There is no row for {examples(absent)} in {sheet.name}, and its rows {examples(strangers)} match "
            "no sample. Correct the names, or delete the rows that do not belong."
        )
    if absent:
        warn(f"There is no row for {examples(absent)} in {sheet.name}, so their fields are missing.")
    if strangers:
        _log.info("In %s, the rows %s match no sample and are left out.", sheet.name, examples(strangers))
    return rows
