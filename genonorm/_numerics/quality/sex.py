"""Each sample's sex from XIST and the Y genes. The records play no part, so a sheet that is all wrong shows too."""

import numpy as np

from .robust import column_medians

_GAP = 0.75  # in log2, between the sexes, for a gene to count
_WIDE_GAP = 2.0  # with nothing opposite to confirm it, a smaller one may be a difference between tissues
_SEPARATION = 3.0  # standard deviations within a sex
_NOISE = 0.2  # the least standard deviation, since values at a floor have none
_DOUBT = 0.15  # on either side of halfway between the sexes


def infer_sex(values: np.ndarray, genes: np.ndarray, on_y: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """1 for male, 0 for female, and NaN where unclear or where the samples do not fall into two sexes.

    A column of `values` is a probe of one of the `genes`. At its sample's floor, a gene is not expressed.
    """
    unclear = np.full(len(values), np.nan)
    if len(values) < 3 or not on_y.any():
        return unclear
    signs = np.where(on_y, 1.0, -1.0)
    signed = np.nan_to_num(values - column_medians(values)) * signs
    male = _upper_group(signed[:, on_y].sum(axis=1))
    if not 0 < male.sum() < len(male):
        return unclear
    low, high = column_medians(signed[~male]), column_medians(signed[male])
    gaps = high - low
    deviations = np.abs(signed - np.where(male[:, None], high, low))
    noise = np.maximum(1.4826 * column_medians(deviations), _NOISE)
    above = values - floors[:, None]
    expressed = np.where(on_y, column_medians(above[male]), column_medians(above[~male])) > _GAP
    telling = (gaps > _GAP) & (gaps > _SEPARATION * noise) & expressed
    confirmed = (telling & on_y).any() and (telling & ~on_y).any()
    if not confirmed and len(set(genes[telling & on_y & (gaps > _WIDE_GAP)])) < 2:
        return unclear
    weights = (telling * gaps / noise) * ~np.isnan(values)
    totals = weights @ gaps
    place = np.sum(weights * (signed - low), axis=1) / np.where(totals > 0, totals, np.nan)
    return np.where(np.abs(place - 0.5) > _DOUBT, place > 0.5, np.nan)


def _upper_group(scores: np.ndarray) -> np.ndarray:
    """The upper part of the split in two that leaves the least variance within the parts."""
    ordered, sizes = np.sort(scores - scores.mean()), np.arange(1, len(scores))
    between = np.cumsum(ordered)[:-1] ** 2 / (sizes * (len(scores) - sizes))
    return np.asarray(scores - scores.mean() > ordered[between.argmax()])
