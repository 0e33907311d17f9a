"""What every GEO format comes down to: values, sample fields and a description."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._support.errors import InputError
from ..._support.limits import MATRIX_VALUES
from ..._support.messages import examples, warn
from ..tables.columns import storable_name, text_column, typed_column

# A record's fields as GEOparse holds them: each name, without its prefix, has a list of values.
Fields = Mapping[str, Sequence[str]]

_CHARACTERISTICS = re.compile(r"characteristics(?:_ch(\d+))?")
_KEY_ENDS = (re.compile(r":(?:\s|$)"), re.compile(r"(?<!\d):(?!//)"))  # not a time, a ratio or a URL


@dataclass
class Deposit:
    values: NDArray[np.float64]  # samples x probes; a series without values has no probes
    samples: pd.DataFrame
    probes: list[str]
    series: Fields
    platform: str | None
    symbols: dict[str, str] = field(default_factory=dict)
    matrix: Path | None = None  # the series matrix, if that one file has all the samples


class Block(NamedTuple):
    """The values of samples that list the same probes."""

    samples: list[str]
    probes: list[str]
    values: NDArray[np.float64]  # samples x probes


def first(fields: Fields, name: str) -> str:
    return next(iter(fields.get(name, ())), "")


def choose_platform(offered: Collection[str], wanted: str | None, name: object) -> str | None:
    known = sorted(set(offered) - {""})
    if wanted is None and len(known) > 1:
        raise InputError(
            f"{name} has several platforms: {', '.join(known)}.",
            "Choose one, as in {platform:{example}}.",
            example=known[0],
        )
    if wanted is not None and known and wanted not in known:
        raise InputError(f"{name} has no samples on platform {wanted}. It has {', '.join(known)}.")
    return wanted or next(iter(known), None)


def is_on(platform: str | None, sample: Fields) -> bool:
    return platform is None or first(sample, "platform_id") in (platform, "")


def join_blocks(
    series: Fields, samples: Mapping[str, Fields], blocks: list[Block], platform: str | None, name: object
) -> Deposit:
    """One platform's samples, matched by probe id. A probe that a sample lacks is NaN."""
    offered = [first(fields, "platform_id") for fields in samples.values()]
    if platform is None and len(set(offered)) > 1 and not blocks and _are_one_study(samples):
        table = sample_table(samples)
        table[storable_name("sequencer", table)] = text_column(offered)
        return Deposit(np.empty((len(samples), 0)), table, [], series, ", ".join(sorted(set(offered))))
    platform = choose_platform(offered, platform, name)
    chosen = {sample: fields for sample, fields in samples.items() if is_on(platform, fields)}
    is_whole = len(blocks) == 1 and blocks[0].samples == list(chosen)
    _, probes, values = blocks[0] if is_whole else _aligned(blocks, list(chosen), name)
    return Deposit(values, sample_table(chosen), probes, series, platform)


def _are_one_study(samples: Mapping[str, Fields]) -> bool:
    """Reads from one organism are counted against the same genes, whichever sequencer made them."""
    organisms = {first(fields, "organism_ch1") for fields in samples.values()}
    return len(organisms) == 1 and all("library_strategy" in fields for fields in samples.values())


def _aligned(blocks: list[Block], samples: list[str], name: object) -> Block:
    columns: dict[tuple[str, int], int] = {}

    @cache
    def positions(probes: tuple[str, ...]) -> NDArray[np.intp]:
        """A probe id that a table repeats gets a column for each time."""
        keys = zip(probes, pd.Series(probes).groupby(list(probes)).cumcount(), strict=True)
        return np.array([columns.setdefault(key, len(columns)) for key in keys])

    rows = {sample: row for row, sample in enumerate(samples)}
    measured = {
        sample: (positions(tuple(block.probes)), values)
        for block in blocks
        for sample, values in zip(block.samples, block.values, strict=True)
        if sample in rows
    }
    if measured and (unmeasured := [sample for sample in samples if sample not in measured]):
        warn(f"In {name}, {examples(unmeasured)} have no table, so all their values are missing.")
    MATRIX_VALUES.check(len(samples) * len(columns), f"The matrix in {name}")
    matrix = np.full((len(samples), len(columns)), np.nan)
    for sample, (places, values) in measured.items():
        matrix[rows[sample], places] = values
    return Block(samples, [probe for probe, _ in columns], matrix)


def sample_table(samples: Mapping[str, Fields]) -> pd.DataFrame:
    """One column per characteristic key, then one per other field. Repeats get .1, .2 and so on."""
    standard = {name for fields in samples.values() for name in fields}
    columns: dict[tuple[bool, str, int], list[str]] = defaultdict(lambda: [""] * len(samples))
    for row, fields in enumerate(samples.values()):
        seen: Counter[str] = Counter()
        for name, cells in fields.items():
            characteristics = _CHARACTERISTICS.fullmatch(name)
            for cell in map(str.strip, cells):
                key, value = name, cell
                if characteristics:
                    if not cell:  # padding, where another sample has more characteristics
                        continue
                    key, value = _split_characteristic(cell, name, characteristics[1] or "1", standard)
                columns[not characteristics and name != "title", key, seen[key]][row] = value
                seen[key] += 1
    table: dict[str, object] = {}
    for (_, key, repeat), cells in sorted(columns.items(), key=lambda item: item[0][0]):
        table[storable_name(f"{key}.{repeat}" if repeat else key, table)] = typed_column(cells, key)
    return pd.DataFrame(table, index=pd.Index(list(samples)))


def _split_characteristic(cell: str, name: str, channel: str, standard: Collection[str]) -> tuple[str, str]:
    end = _KEY_ENDS[0].search(cell) or _KEY_ENDS[1].search(cell)
    if end is None or not (key := cell[: end.start()].strip()):
        return name, cell
    return f"{key}_ch{channel}" if channel != "1" or key in standard else key, cell[end.end() :].strip()
