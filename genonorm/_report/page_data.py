"""The numbers that the page's script reads, packed so that a large study still opens at once."""

import base64
import re
from typing import Any

import numpy as np
import pandas as pd

from .._design.outcomes import Number, Survival, TwoClasses
from .._numerics.gram import column_blocks
from .._store.samples.labels import stored_follow_up
from .._store.values.layers import stored_values
from .._support.matrix import as_floats
from ..pl._coloring import class_colors
from ..pl._scales import value_name
from .columns import STATUSES, status_codes
from .findings import Findings

MOST_ROWS = 100_000  # every array and transcriptome fits; millions of variants would stall a browser
_MOST_POINTS = 3_000_000  # the later genes are drawn as boxes alone
_LEVELS, _MISSING = 254, 255  # a value is stored as one byte, between its gene's least and greatest


def page_data(findings: Findings) -> dict[str, Any]:
    """Rows are those of the gene table. Each comparison has its own order of them."""
    places = findings.list.order[:MOST_ROWS]
    texts = findings.described[findings.shown_texts].iloc[places]
    return {
        "places": packed(places, "<u4"),
        "texts": {name: cells.where(cells.notna(), None).tolist() for name, cells in texts.items()},
        "statuses": STATUSES,
        "noun": findings.noun,
        "comparisons": [_comparison(each, places) for each in (findings, *findings.comparisons.values())],
        "values": _values(findings, places),
    }


def _comparison(findings: Findings, places: np.ndarray) -> dict[str, Any]:
    chosen, numbers = findings.list, findings.shown_numbers
    rows = np.argsort(chosen.order)[places]
    return {
        "name": findings.outcome.name,
        "list": chosen.name,
        "effect": findings.outcome.effect,
        "effectName": findings.effect_name,
        "order": packed(np.argsort(rows), "<u4"),
        "steps": [{"name": step, "count": count} for step, count in findings.summary["listed"].items()],
        "passed": packed(np.packbits(chosen.passed.to_numpy()[places], axis=1, bitorder="little"), np.uint8),
        "status": packed(status_codes(findings)[rows], np.uint8),
        "numbers": [_numbers(name, findings.genes[name].to_numpy(float)[rows]) for name in numbers],
    }


def _numbers(name: str, values: np.ndarray) -> dict[str, Any]:
    """A p-value can be too small for four bytes."""
    is_tiny = bool(((values > 0) & (values < np.finfo(np.float32).tiny)).any())
    return {"name": name, "wide": is_tiny, "cells": packed(values, "<f8" if is_tiny else "<f4")}


def packed(values: Any, dtype: Any) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype).tobytes()).decode()


def plotted_rows(findings: Findings) -> np.ndarray:
    """The samples in the order in which the page holds them."""
    return np.concatenate(list(findings.classes.values()) or [findings.rows])


def _values(findings: Findings, places: np.ndarray) -> dict[str, Any]:
    adata, classes = findings.adata, findings.classes or {"All samples": findings.rows}
    rows = plotted_rows(findings)
    ends = np.cumsum([len(members) for members in classes.values()])
    ranges, codes = _as_bytes(stored_values(adata, findings.value_layer), rows, places)
    points, later = np.split(codes, [_MOST_POINTS // len(rows)])
    boxes = np.hstack([_five_numbers(part) for part in np.split(later, ends[:-1], axis=1)])
    colors = class_colors(adata, findings.coloring) if findings.classes and findings.coloring else {}
    titles = {}
    if isinstance(outcome := findings.outcome, TwoClasses):
        titles[outcome.negative], titles[outcome.positive] = outcome.class_names
    return _against(findings, rows) | {
        "axis": value_name(adata, findings.value_layer),
        "classes": [
            {"name": titles.get(name, name), "size": len(members), "color": colors.get(name, "#0072b2")}
            for name, members in classes.items()
        ],
        "samples": adata.obs_names[rows].tolist(),
        "ranges": packed(ranges, "<f4"),
        "points": packed(points, np.uint8),
        "boxes": packed(boxes, np.uint8),
    }


def _as_bytes(matrix: Any, rows: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of these genes, its least and greatest value, and where each sample lies between them."""
    ranges, codes = np.empty((len(places), 2), np.float32), np.empty((len(places), len(rows)), np.uint8)
    order = np.argsort(places)  # neighbours in the matrix are the quickest to read
    for part in column_blocks(len(rows), len(places)):
        genes = places[order[part]]
        columns = slice(genes[0], genes[-1] + 1) if np.ptp(genes) < len(genes) else genes
        block = np.asarray(as_floats(matrix[:, columns]), np.float32)[rows]
        low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        block -= low
        block *= _LEVELS / np.where(high > low, high - low, 1)
        # fmin turns NaN into _MISSING.
        codes[order[part]] = np.fmin(block.round(out=block), _MISSING, out=block).astype(np.uint8).T
        ranges[order[part]] = np.column_stack([low, high])
    return ranges, codes


def _against(findings: Findings, rows: np.ndarray) -> dict[str, Any]:
    """What a gene's values are drawn against."""
    adata, outcome = findings.adata, findings.outcome
    if isinstance(outcome, Survival):
        follow_up = stored_follow_up(adata, outcome.as_record())
        own = np.searchsorted(follow_up.rows, rows)
        times, events = follow_up.times[own].tolist(), follow_up.events[own].astype(int).tolist()
        return {"plot": "survival", "against": outcome.time, "x": times, "events": events}
    if isinstance(outcome, Number) and outcome.column in adata.obs:
        numbers = pd.to_numeric(adata.obs[outcome.column].iloc[rows].astype(object), errors="coerce")
        if numbers.notna().all():
            return {"plot": "scatter", "against": outcome.column, "x": numbers.astype(float).tolist()}
    return {"plot": "line" if _is_a_course(findings) else "classes", "against": findings.column}


def _is_a_course(findings: Findings) -> bool:
    """Whether the classes have an order: a declared one, or numbers as in 0h, 6h and 12h, after any one control."""
    dtype = findings.adata.obs.dtypes.get(findings.outcome.column)
    stems = [re.sub(r"[\d.]+", "0", name) for name in findings.classes if re.search(r"\d", name)]
    is_numbered = len(set(stems)) == 1 and len(stems) >= max(3, len(findings.classes) - 1)
    return len(findings.classes) > 2 and (is_numbered or bool(getattr(dtype, "ordered", False)))


def _five_numbers(codes: np.ndarray) -> np.ndarray:
    last = np.maximum(np.count_nonzero(codes != _MISSING, axis=1) - 1, 0)
    places = (last[:, None] * np.linspace(0, 1, 5)).round().astype(int)
    return np.take_along_axis(np.sort(codes, axis=1, kind="stable"), places, axis=1)
