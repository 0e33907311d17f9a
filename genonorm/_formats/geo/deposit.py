"""What every GEO format comes down to: values, sample fields and a description."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._support.errors import InputError
from ..._support.messages import examples
from ..tables.columns import storable_name, typed_column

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


def cut_short(name: object, lack: str) -> InputError:
    return InputError(f"{name} is cut short: {lack}.", "Download or copy it again.")


def require_distinct(samples: Iterable[str], name: object, remedy: str = "Download it again.") -> None:
    if repeated := [sample for sample, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{name} has duplicate sample names: {examples(repeated)}.", remedy)


def sample_table(samples: Mapping[str, Fields]) -> pd.DataFrame:
    """One column per characteristic key, then one per other field. Repeats get .1, .2 and so on."""
    standard = {name for fields in samples.values() for name in fields}
    columns: dict[tuple[bool, str, int], list[str]] = {}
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
                column = (not characteristics and name != "title", key, seen[key])
                seen[key] += 1
                if column not in columns:
                    columns[column] = [""] * len(samples)
                columns[column][row] = value
    table: dict[str, object] = {}
    for column in sorted(columns, key=lambda column: column[0]):
        _, key, repeat = column
        table[storable_name(f"{key}.{repeat}" if repeat else key, table)] = typed_column(columns[column], key)
    return pd.DataFrame(table, index=pd.Index(list(samples)))


def _split_characteristic(cell: str, name: str, channel: str, standard: Collection[str]) -> tuple[str, str]:
    end = _KEY_ENDS[0].search(cell) or _KEY_ENDS[1].search(cell)
    if end is None or not (key := cell[: end.start()].strip()):
        return name, cell
    return f"{key}_ch{channel}" if channel != "1" or key in standard else key, cell[end.end() :].strip()
