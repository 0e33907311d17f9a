"""Deciding what a table of expression values is, from all that it shows."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .._support.errors import InputError
from .._support.matrix import Matrix
from .._support.messages import examples
from .scales import (
    ABOVE_ANY_LOG,
    BASES,
    ENOUGH,
    Evidence,
    Scale,
    log_floor,
    looks_like_proportions,
    looks_linear,
    skewness,
)

_WHOLE_GENOME = 5_000  # genes: so many always span the range of a scanner
_MANY = 1_000  # genes: the brightest of so many is above 64
_CODE = re.compile(r"-?9{2,}(\.9+)?")
_SAID = {
    "log": r"log[ _(-]?2|base[ -]?2\b|\b(gc|f)?-?RMA\b",
    "log10": r"log[ _(-]?10|base[ -]?10\b",
    "ln": r"natural log|\bln\b|base[ -]?e\b",
    "array": r"\bMAS ?[45]|\b(gc|f)?-?RMA\b|\bGCOS\b|(Bead|Genome) ?Studio",
    "sequencing": r"\b(FPKM|RPKM|TPM|CPM)\b",
    "zscores": r"\bz[ -]?scores?\b",
}


def decide(
    matrix: Matrix, kind: str = "auto", missing: Any = None, *, described: str = "", counted: bool = False
) -> Scale:
    """The scale, with a `kind` that is given obeyed. A `missing` of None is found out, and "none" is none.

    `described` is what the source says of its values, and `counted` whether a reader knows them for counts.
    """
    code = None if missing in (None, "none") else float(missing)
    seen = Evidence.of(matrix, code)
    if not seen.pooled.size:
        return Scale("log" if kind == "auto" else kind, missing=code)
    fault = None
    if missing is None and (found := _missing_code(seen, kind)) is not None:
        code, seen = found, Evidence.of(matrix, found)
        fault = None if code == 0 else _code_error(code)
    said = {name for name, words in _SAID.items() if re.search(words, described, re.IGNORECASE)}
    if kind == "auto":
        scale, fault = _kind(seen, said, counted=counted), fault or _mixture_error(seen)
    else:
        scale = (kind == "log_counts" and _logged_counts(seen)) or Scale(kind)
        if kind != "plain" and _is_linear(seen) != scale.is_linear:
            scale = replace(
                scale, seems_otherwise=True, cannot_be_logs=not scale.is_linear and seen.at(0.99) > 100
            )
    return replace(
        scale,
        missing=code,
        fault=fault,
        floor=_floor(seen) if scale.kind == "linear" else 1.0,
        has_levels=not _is_centred(seen, scale),
        has_fractions=not seen.is_whole,
        has_trend=not scale.is_counts and ("sequencing" in said or _has_unread_genes(seen, scale)),
    )


def _kind(seen: Evidence, said: set[str], *, counted: bool) -> Scale:
    if _are_zscores(seen, said):
        return Scale("zscores")
    if _is_linear(seen):
        return Scale("counts") if counted and seen.at(0) >= 0 else _linear_kind(seen, said)
    if seen.is_whole or seen.at(0.99) > ABOVE_ANY_LOG or 0 <= seen.at(0) <= seen.at(1) <= 1:
        return Scale("plain")
    if "array" not in said and (counts := _logged_counts(seen)):
        return counts
    if len(bases := said & BASES.keys()) == 1 and seen.at(0.99) < 22 / np.log2(BASES[base := min(bases)]):
        return Scale(base, is_stated=True)
    return Scale("log", doubt=_base_doubt(seen))


def _is_linear(seen: Evidence) -> bool:
    typical = _typical_sample(seen)
    if looks_linear(typical) or looks_like_proportions(typical):
        return True
    if seen.at(0) < 0 or len(seen.means) < ENOUGH:
        return False
    high = np.nanmedian(seen.highs)
    if high > ABOVE_ANY_LOG and high > 4 * seen.at(0.5):
        return True
    return _are_ratios(seen) or ((skew := skewness(typical)) > 1 and _spread_follows_level(seen, skew))


def _typical_sample(seen: Evidence) -> np.ndarray:
    """The median of each quantile, over samples from all parts of the study."""
    rows = [np.sort(row[~np.isnan(row)]) for row in seen.values[:: max(1, len(seen.values) // 32)]]
    places = np.linspace(0, 1, seen.values.shape[1])
    quantiles = [row[(places * (row.size - 1)).round().astype(int)] for row in rows if row.size]
    return np.median(quantiles, axis=0) if quantiles else seen.pooled


def _are_ratios(seen: Evidence) -> bool:
    """Around 1, and about as often halved as doubled."""
    if seen.at(0.01) <= 0 or not 0.8 < seen.at(0.5) < 1.25 or seen.at(1) <= 1:
        return False
    low, middle, high = np.log([seen.at(0.02), seen.at(0.5), seen.at(0.98)])
    alike = np.median(np.abs(seen.means - 1)) < 1.5 * np.median(seen.sds) or seen.at(0.25) > 0.6
    return bool(alike and high - middle > 0.5 * (middle - low))


def _spread_follows_level(seen: Evidence, skew: float) -> bool:
    """Among the brighter genes, noise is in proportion to a linear value, and does not grow with a logarithm."""
    order = seen.means.argsort()
    middle, top = order[len(order) // 2 : len(order) * 3 // 4], order[len(order) * 9 // 10 :]
    means, sds = (np.array([np.median(of[middle]), np.median(of[top])]) for of in (seen.means, seen.sds))
    if seen.at(0.99) < 8 * seen.at(0.01) or means[0] <= 0 or sds[0] <= 0 or means[1] < 1.5 * means[0]:
        return False
    # Arrays' faint genes are background, whose logs vary least. But bright logs never vary by a tenth of themselves.
    return bool(sds[1] / sds[0] > (means[1] / means[0]) ** 0.7 and (sds[1] > 0.1 * means[1] or skew > 5))


def _linear_kind(seen: Evidence, said: set[str]) -> Scale:
    linear, counts = Scale("linear"), Scale("counts")
    if seen.at(0) < 0 or "array" in said or seen.at(0.01) > 10_000 or _is_clipped(seen):
        return linear
    noise = _faint_noise(seen)
    if seen.is_whole:
        if noise < 0.4:
            return linear
        never_zero = seen.n_genes >= _WHOLE_GENOME and seen.count(0, 0) < 0.002 * seen.pooled.size
        unsure = never_zero and noise > 3 and seen.depth_variation < 0.1
        return replace(counts, doubt=_counts_doubt("whole numbers, but hardly ever 0")) if unsure else counts
    if len(seen.totals) > 1 and seen.depth_variation < 0.002:
        return linear
    if _whole_share(seen.pooled) > 0.3:
        return counts
    # A gene that is often not seen at all has about one read, which shows the unit.
    zeros = np.mean(seen.values == 0, axis=0)
    if (rare := (zeros >= 0.2) & (zeros <= 0.7)).sum() >= ENOUGH:
        unit = np.median(seen.means[rare])
        least = np.median(
            np.min(seen.values[:, rare], axis=0, where=seen.values[:, rare] > 0, initial=np.inf)
        )
        if unit < 0.3 or least < 0.4 or noise < 0.5:
            return linear
        if unit < 5 and "sequencing" not in said:
            return counts
    if seen.at(0) == 0 and noise > 0.7 and seen.depth_variation > 0.01 and "sequencing" not in said:
        return replace(linear, doubt=_counts_doubt("not whole, but have zeros and totals that vary"))
    return linear


def _faint_noise(seen: Evidence) -> float:
    """The variance over the mean of faint genes, which for counts is 1 or a little more."""
    genes = np.flatnonzero(seen.means > 0.5)
    if len(genes) < 3 * ENOUGH or (n := len(seen.values)) < 3:
        return 1.0
    faint = genes[seen.means[genes].argsort()[: max(ENOUGH, len(genes) // 10)]]
    return float(np.median(seen.sds[faint] ** 2 / seen.means[faint]) * n / (n - 1))


def _is_clipped(seen: Evidence) -> bool:
    """Counts that are often 0 are often 1 or 2 as well. Intensities that were raised to a floor are not."""
    pile = seen.count(floor := seen.at(0), floor)
    near = seen.count(floor, floor + 2) - pile
    if floor > 0:
        return pile > 0.05 * seen.pooled.size and near < 0.2 * pile
    is_flat = near < 2 * seen.count(10.01, 12)
    return pile > 0.05 * seen.pooled.size and near < 0.05 * pile and is_flat and _faint_noise(seen) > 5


def _whole_share(values: np.ndarray) -> float:
    """Of the small values. Most estimated counts are whole, since most reads fit one gene."""
    small = values[(values > 1.5) & (values < 9.5)]
    return float(np.mean(np.abs(small - small.round()) < 0.03)) if small.size >= ENOUGH else 0.0


def _logged_counts(seen: Evidence) -> Scale | None:
    if not -1 <= seen.at(0) <= seen.at(1) < ABOVE_ANY_LOG:
        return None
    for base in BASES.values():
        for added in (1.0, 0.5):
            scale = Scale("log_counts", base=base, added=added)
            if abs(base ** seen.at(0) - added) < 0.01 and _whole_share(base**seen.pooled - added) > 0.3:
                # Whole intensities that were raised to 1 unlog to whole numbers too.
                unlogged = replace(seen, values=scale.to_counts(seen.values))
                return None if _is_clipped(unlogged) else scale
    return None


def _are_zscores(seen: Evidence, said: set[str]) -> bool:
    """Of each gene, with sds closer to 1 than chance would leave them, or of each sample."""
    n, p = seen.values.shape
    if p < ENOUGH // 3 or abs(np.median(seen.means)) > 0.5:
        return False
    if "zscores" in said and 0.5 < np.median(seen.sds) < 2:
        return True
    low, middle, high = np.quantile(seen.sds, (0.25, 0.5, 0.75))
    if n > 2 and 0.9 * np.sqrt(1 - 1 / n) < middle < 1.1 and high - low < 0.4 / np.sqrt(n):
        return bool(np.median(np.abs(seen.means)) < 0.4 / np.sqrt(n))
    are_centred = np.abs(seen.totals).max() < 1e-4 * seen.n_genes
    return bool(are_centred and abs(seen.pooled.std() - 1) < 0.05 + 2 / np.sqrt(p))


def _is_centred(seen: Evidence, scale: Scale) -> bool:
    """Whether a gene's mean says nothing of its brightness, as with ratios to a reference."""
    if scale.kind == "linear":
        return _are_ratios(seen)
    spread = float(np.subtract(*np.quantile(seen.means, (0.75, 0.25))))
    return (
        not scale.is_counts and spread < 2 * np.median(seen.sds) and abs(seen.at(0.5)) < np.median(seen.sds)
    )


def _has_unread_genes(seen: Evidence, scale: Scale) -> bool:
    """Genes without a read all get a sample's lowest value, and their neighbours are noisy."""
    if scale.kind == "linear":
        return seen.count(0, 0) > 0.001 * seen.pooled.size and seen.at(0) == 0 and not _is_clipped(seen)
    tied = np.count_nonzero(seen.values == seen.lows[:, None]) - len(seen.lows)
    return bool(scale.has_fold_changes and tied > 0.03 * seen.values.size and seen.at(0) <= 0)


def _floor(seen: Evidence) -> float:
    """Where hardly a value is 0 or less, the small ones are measurements too, and a floor would erase them."""
    if seen.at(0.005) <= 0 or seen.at(0.02) >= 1:
        return log_floor(_typical_sample(seen), seen.n_genes)
    least = max(np.nanmin(seen.lows), seen.at(0.005) / 100)
    return float(10.0 ** np.floor(np.log10(least)))


def _base_doubt(seen: Evidence) -> InputError | None:
    """A genome's intensities reach 2^12 or more, which is about 4 in base 10 and 9 in base e."""
    top, span = float(seen.means.max()), float(np.ptp(seen.means))
    has_levels = seen.at(0.001) > -1 and span > 8 * np.median(seen.sds) and seen.at(0.5) > 0.25 * top
    if (
        seen.n_genes < (_MANY if top < 6 else _WHOLE_GENOME)
        or not has_levels
        or seen.count(0, 0) > 0.01 * seen.pooled.size
    ):
        return None
    if top > 11.1 or np.nanmedian(seen.highs) > 11.5:
        return None
    likely, name = ("log10", "log10") if top < 6 else ("ln", "natural logs")
    return InputError(
        f"The values are logged, but the brightest genes reach only about {top:.1f}, which is low for log2 and "
        f"usual for {name}. The size of every fold change depends on the base.",
        "Say which it is: {scale:{likely}}, or {scale:log} for log2.",
        likely=likely,
    )


def _counts_doubt(look: str) -> InputError:
    return InputError(
        f"The values are {look}, so they may be read counts or other linear values, which are tested differently.",
        "Say which they are: {scale:counts}, or {scale:linear} for intensities, TPM or FPKM.",
    )


def _missing_code(seen: Evidence, kind: str) -> float | None:
    """An extreme value that lies too far from all others to be a measurement."""
    lowest, highest = float(np.nanmin(seen.lows)), float(np.nanmax(seen.highs))
    rest = seen.pooled[(seen.pooled > lowest) & (seen.pooled < highest)]
    if rest.size < ENOUGH or rest[0] == rest[-1] or np.isinf([lowest, highest]).any():
        return None
    low, high, middle = rest[0], rest[-1], rest[len(rest) // 2]
    if lowest == 0:
        far = (
            middle > 1e5 and rest[len(rest) // 100] > 1e3
            if high > ABOVE_ANY_LOG
            else low > max(high - low, 10)
        )
        return 0.0 if far and kind not in ("counts", "log_counts", "plain") else None
    for value, gap, times in (
        (lowest, low - lowest, np.sum(seen.lows == lowest)),
        (highest, highest - high, np.sum(seen.highs == highest)),
    ):
        is_code = _CODE.fullmatch(f"{value:g}") is not None
        if high < ABOVE_ANY_LOG and gap > high - low and (is_code or (times > 2 and abs(value) > 30 > value)):
            return value
        if value < 0 <= low and high > ABOVE_ANY_LOG and (is_code or (value in (-1, -9) and times > 2)):
            return value
    return None


def _code_error(code: float) -> InputError:
    return InputError(
        f"The value {code:g} lies far from all others, so it looks like a code for a missing value.",
        "Set it to NaN, or call pp.set_scale with {missing:{code}} and then pp.log2.",
        run_remedy="If it is one, pass {missing:{code}}. If it is a measurement, pass {missing:none}.",
        code=f"{code:g}",
    )


def _mixture_error(seen: Evidence) -> InputError | None:
    """Some samples far above any logarithm, and others just where their logarithms would be."""
    if not (linear := seen.highs > 4 * ABOVE_ANY_LOG).any() or seen.values.shape[1] < ENOUGH:
        return None
    top = np.log2(np.median(seen.highs[linear]))
    has_fractions = (np.nan_to_num(seen.values) % 1 != 0).any(axis=1)
    logged = [
        row
        for row in np.flatnonzero((seen.highs > top / 4) & (seen.highs < top + 5) & has_fractions)
        if skewness(seen.values[row][~np.isnan(seen.values[row])]) < 3
    ]
    tails = [looks_linear(row[~np.isnan(row)]) for row in seen.values[linear][:ENOUGH]]
    if not logged or not any(tails) or np.nanquantile(seen.values[linear], 0.9) < 2 * top:
        return None
    fewer = min(seen.samples[linear], seen.samples[logged], key=len)
    return InputError(
        f"The samples {examples(seen.samples[linear])} look linear, and {examples(seen.samples[logged])} look logged.",
        "Bring them to one scale, or drop some.",
        run_remedy="Bring them to one scale, pass {exclude:{names}}, or say which is true of all with {scale}.",
        names=",".join(fewer),
    )
