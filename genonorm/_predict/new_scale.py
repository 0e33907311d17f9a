"""Bringing new samples to a run's log scale. Each is judged alone, so that its batch cannot change the answer."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from .._numerics.scales import BASES, Scale, log_floor, looks_like_proportions, looks_linear
from .._store.records import STEP, find_record
from .._store.values.genes import ESTIMATED
from .._store.values.layers import read_layer
from .._store.values.scale import SCALE, read_scale, settled_scale
from .._support.errors import InputError
from .._support.matrix import Matrix
from .._support.messages import examples, note

_LOGGED = "logged"
_RANGE = (0.01, 0.99)
_MOST_SHIFT = 0.25  # of a typical sample's range; a natural logarithm in place of log2 shifts it by more


def logged_like(new: AnnData, study: AnnData, logged: str | None, scale: str, missing: Any) -> str | None:
    """The layer of `new` that is in log2, where `logged` is the study's."""
    record = find_record(study, logged) or {}
    kind = {"pp.log2": "linear", "pp.log_cpm": "counts"}.get(record.get(STEP, ""), "log")
    known = settled_scale(study) or Scale(kind)
    same_platform = bool(study.var_names.isin(new.var_names).all())
    if missing is None and (same_platform or known.missing != 0):
        missing = known.missing
    own = read_scale(new, None, scale, missing)
    was_given = scale != "auto" or bool(settled_scale(new) and new.uns[SCALE]["was_given"])
    if own.fault and own.missing:
        raise own.fault
    matrix = read_layer(new, None).in_memory("Or score fewer samples at a time.")
    matrix = replace(matrix, values=own.masked(matrix.values))
    if not was_given:
        own = _judged(matrix, study, logged, own, known, same_platform=same_platform)
    if own.kind == "log_counts":
        matrix = replace(matrix, values=own.to_counts(matrix.values))
    elif not own.is_linear:
        if not was_given:
            cause = f"The new values are taken as {own.kind if own.kind in ('log10', 'ln') else 'logged already'}."
            note(cause, "If they are not, say what they are with {scale}.")
        if not own.needs_converting:
            return None
        new.layers[_LOGGED] = own.to_log2(matrix.values)
        return _LOGGED

    rows = np.nan_to_num(matrix.values)
    are_counts = rows.min(axis=1) >= 0
    had_fractions = SCALE in study.uns and known.kind == "counts" and known.has_fractions
    if was_given and own.is_counts and not are_counts.all():
        raise InputError("Counts are never negative, and these values are.", "Check {scale}.")
    if was_given:
        are_counts &= own.is_counts
    elif not known.is_counts:
        are_counts[:] = False
    elif not (new.uns.get(ESTIMATED) or study.uns.get(ESTIMATED) or had_fractions):
        are_counts &= (rows == rows.round()).all(axis=1)
    values = np.empty_like(matrix.values)
    if are_counts.any():
        note(f"{_which(matrix, are_counts)} are taken as counts, and turned into log2 counts per million.")
        # Without TMM, which would make a sample depend on its batch, and leaves its ranks as they are.
        counts = matrix.values[are_counts]
        values[are_counts] = np.log2((counts + 0.5) / (np.nansum(counts, axis=1, keepdims=True) + 1) * 1e6)
    if not are_counts.all():
        linear = matrix.take(np.flatnonzero(~are_counts))
        same_unit = known.kind == "linear" and same_platform
        floors = [
            record["params"]["floor"] if same_unit else log_floor(row) if own.has_levels else own.floor
            for row in _present(linear)
        ]
        cause = f"{_which(matrix, ~are_counts)} are taken as linear, so log2 is taken, with a floor of {max(floors):g}."
        note(cause, "To prevent it, pass {scale:log}." if not was_given else "")
        values[~are_counts] = np.log2(np.maximum(linear.values, np.array(floors, values.dtype)[:, None]))
    new.layers[_LOGGED] = values
    return _LOGGED


def _judged(
    matrix: Matrix, study: AnnData, logged: str | None, own: Scale, known: Scale, *, same_platform: bool
) -> Scale:
    """On the study's platform, logs are the study's kind of logs, unless they say or plainly show otherwise."""
    if same_platform and known.kind == "linear" and not known.has_levels and np.nanmin(matrix.values) >= 0:
        return replace(known, missing=own.missing)  # ratios, whose logs would be negative half the time
    is_linear = _are_linear(matrix, study, logged, known, same_platform=same_platform)
    if is_linear or (own.is_linear and not same_platform):
        return replace(own, kind="linear", has_levels=own.has_levels or same_platform)
    if own.is_stated:
        return own
    if same_platform and known.kind == "log_counts" and np.nanmin(matrix.values) >= -1:
        return replace(known, missing=own.missing)
    if same_platform and known.kind in ("log10", "ln"):
        top, high = (np.nanmedian(_ranges(of)[:, 1]) for of in (read_layer(study, logged), matrix))
        if abs(high * np.log2(BASES[known.kind]) - top) <= abs(high - top):
            return replace(known, missing=own.missing)
    return replace(own, kind="log")


def _which(matrix: Matrix, chosen: np.ndarray) -> str:
    names = matrix.sample_names(np.flatnonzero(chosen))
    return "The new values" if chosen.all() else f"The values of {examples(names)}"


def _are_linear(
    new: Matrix, study: AnnData, logged: str | None, known: Scale, *, same_platform: bool
) -> bool:
    """On the study's platform one sample is weak evidence, so it counts as being on the study's own scale unless
    it looks otherwise and also fits the study better that way. A sample without spread is no evidence at all.
    """
    top = np.median(_ranges(read_layer(study, logged))[:, 1])
    verdicts = {}
    for row, values in enumerate(_present(new.with_genes(study.var_names) if same_platform else new)):
        if values.size < new.shape[1] / 10 or not values.size or values.min() == values.max():
            continue
        linear, high = looks_linear(values) or looks_like_proportions(values), np.quantile(values, _RANGE[1])
        fits_once_logged = abs(np.log2(max(high, 1.0)) - top) < abs(high - top)
        is_plain = high < 0 or not same_platform or looks_like_proportions(values)
        verdicts[row] = linear if is_plain or linear == fits_once_logged else known.is_linear
    linear_ones = new.sample_names([row for row in verdicts if verdicts[row]])
    if linear_ones and (others := new.sample_names([row for row in verdicts if not verdicts[row]])):
        raise InputError(
            f"The samples {examples(linear_ones)} look linear, and {examples(others)} look logged.",
            "Score them apart, or say which is true of all with {scale}.",
        )
    return next(iter(verdicts.values()), known.is_linear)


def require_same_range(new: AnnData, layer: str | None, study: AnnData, logged: str | None) -> None:
    """Where no normalisation follows, nothing would correct another base of logarithm or another unit."""
    fitted, given = _ranges(read_layer(study, logged)), read_layer(new, layer).with_genes(study.var_names)
    low, high = np.nanmedian(fitted, axis=0)
    allowed = max(_MOST_SHIFT * (high - low), np.nanmax(np.abs(fitted[:, 1] - high)))
    if (far := np.flatnonzero(np.abs(_ranges(given)[:, 1] - high) > allowed)).size:
        raise InputError(
            f"The samples {examples(given.sample_names(far))} are on another scale than the run's, whose logged "
            f"values mostly lie from {low:.3g} to {high:.3g}, and the run has no normalisation to correct that.",
            "Check {scale}, or run again without {normalization:none}.",
        )


def _present(matrix: Matrix) -> list[np.ndarray]:
    return [row[~np.isnan(row)] for row in np.asarray(matrix.values, float)]


def _ranges(matrix: Matrix) -> np.ndarray:
    return np.array([np.quantile(row, _RANGE) if row.size else (np.nan, np.nan) for row in _present(matrix)])
