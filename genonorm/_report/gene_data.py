"""The numbers that the page's script reads, packed so that a large study still opens at once."""

import base64
from typing import Any

import numpy as np
import pandas as pd

from .._store.values.layers import stored_values
from .._support.matrix import as_floats
from .findings import Findings

MOST_ROWS = 100_000  # every array and transcriptome fits; millions of variants would stall a browser
_MOST_POINTS = 3_000_000  # the later genes are drawn as boxes alone
_BLOCK = 4_000
_LEVELS, _MISSING = 254, 255  # a value is stored as one byte, between its gene's least and greatest


def table_data(findings: Findings, shown: pd.DataFrame) -> dict[str, Any]:
    passed = findings.passed.iloc[: len(shown)]
    return {
        "columns": [{"name": name, **_cells(name, values)} for name, values in shown.items()],
        "passed": {step: _packed(passed[step], np.uint8) for step in passed},
        "values": _values_by_class(findings, shown.index),
    }


def _cells(name: Any, values: pd.Series) -> dict[str, Any]:
    if not pd.api.types.is_numeric_dtype(values):
        return {"text": [None if pd.isna(value) else str(value) for value in values.tolist()]}
    numbers = values.to_numpy(float, na_value=np.nan)
    return {"float64": _packed(numbers, "<f8")} if "value" in name else {"float32": _packed(numbers, "<f4")}


def _packed(values: Any, dtype: Any) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype).tobytes()).decode()


def _values_by_class(findings: Findings, genes: pd.Index) -> dict[str, Any]:
    adata, classes = findings.adata, findings.classes
    rows = np.concatenate(list(classes.values()))
    ends = np.cumsum([len(members) for members in classes.values()])
    matrix, positions = stored_values(adata, findings.value_layer), adata.var_names.get_indexer(genes)
    n_with_points = min(len(genes), _MOST_POINTS // len(rows))
    ranges, points, boxes = [], [], []
    for start in range(0, len(genes), _BLOCK):
        block = np.asarray(as_floats(matrix[:, positions[start : start + _BLOCK]]))[rows].T
        low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        scaled = (block - low[:, None]) * (_LEVELS / np.where(high > low, high - low, 1))[:, None]
        codes = np.nan_to_num(scaled.round(), nan=_MISSING).astype(np.uint8)
        ranges.append(np.column_stack([low, high]))
        points.append(codes[: max(0, n_with_points - start)])
        boxes.append(
            np.hstack([_five_numbers(part) for part in np.split(codes[len(points[-1]) :], ends[:-1], 1)])
        )
    return {
        "axis": findings.value_name,
        "classes": [{"name": name, "size": len(members)} for name, members in classes.items()],
        "samples": adata.obs_names[rows].tolist(),
        "ranges": _packed(np.vstack(ranges), "<f4"),
        "points": _packed(np.vstack(points), np.uint8),
        "boxes": _packed(np.vstack(boxes), np.uint8),
    }


def _five_numbers(codes: np.ndarray) -> np.ndarray:
    last = np.maximum(np.count_nonzero(codes != _MISSING, axis=1) - 1, 0)
    places = (last[:, None] * np.linspace(0, 1, 5)).round().astype(int)
    return np.take_along_axis(np.sort(codes, axis=1, kind="stable"), places, axis=1)
