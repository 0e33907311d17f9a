"""Whether a new sample can be scored, and whether a cohort is like the one that a model was fitted on."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..._support.errors import InputError
from ..._support.messages import examples, note, warn

Facts = dict[str, float | int | bool]

REASONS = ("mostly missing", "failed", "off scale", "scrambled", "key genes missing", "zero-filled")
MISSING, FAILED, OFF_SCALE, SCRAMBLED, KEY_GENES, ZEROS = REASONS

_FINDINGS = {
    MISSING: ("lack over half of their values", "Measure them again, or check how the table was read."),
    FAILED: (
        "have one value for nearly every gene, as a failed array or library does",
        "Measure them again.",
    ),
    OFF_SCALE: (
        "typically lie over 3 standard deviations from the training samples' gene means",
        "Normalise them as those were, with pp.apply, and name that layer.",
    ),
    SCRAMBLED: (
        "do not follow the training samples' pattern of high and low genes",
        "Check that their values stand beside the right genes, and that they are of the same tissue.",
    ),
    KEY_GENES: (
        "are blank or zero in the very genes that carry the model's weight",
        "Check how those genes were measured and matched, or fit a model without them.",
    ),
    ZEROS: (
        "have many zeros in genes that were high in every training sample",
        "If zero stands for 'not measured' in this table, leave those cells empty.",
    ),
}
_OFF_SCALE_IN_A_RUN = "Check that they were measured as those were, and check {scale}."

_FEWEST_GENES = 20
_MOST_GENES = 4000
_MOST_DISTANCE = 3.0
_NORMAL_MEDIAN = 0.6745  # of |z|
_MEDIAN_ERROR = 1.17  # its relative standard error, times the root of the number of values
_FEWEST_TO_ALIGN_WELL = 20
_SUSPECT, _FILLED = 4.5, 7.0  # drops
_KEY_SHARE, _FEWEST_KEY_GENES = 0.01, 20
_MOST_BLANK, _MOST_FILLED = 0.3, 0.1  # of the key genes' weight, beyond the share of all genes


@dataclass(frozen=True)
class Reference:
    """What is known of the training samples, on the scale that the model reads."""

    means: np.ndarray
    sds: np.ndarray | None  # None if a normalisation makes the scale of a sample irrelevant
    correlation: float  # of a typical sample with `means`


def judged_genes(n_genes: int) -> np.ndarray:
    """Enough genes to judge a sample by: always the same, and in no pattern that a table's gaps could share."""
    if n_genes <= _MOST_GENES:
        return np.arange(n_genes)
    return np.sort(np.random.default_rng(0).choice(n_genes, _MOST_GENES, replace=False))


def typical_correlation(means: np.ndarray, variances: np.ndarray) -> float:
    total = np.var(means) + np.mean(variances)
    return float(np.sqrt(np.var(means) / total)) if total > 0 else 0.0


def looks_like_ratios(sample: np.ndarray) -> bool:
    """Log ratios and z-scores lie closely around 0, and say nothing of which genes are high."""
    lowest, low, middle, high = np.nanquantile(sample, [0.01, 0.25, 0.5, 0.75])
    is_deep = middle < 2.5 and high - low < 1.5  # a library's depth shifts all of its z-scores
    return bool(lowest < 0 and ((middle < 1 and high - low < 3) or is_deep))


def judge(values: np.ndarray, reference: Reference | None = None, *, most_tied: float = 0.95) -> np.ndarray:
    """For each sample alone, one of `REASONS`, or "" if nothing is wrong with it."""
    return np.array([_reason(sample, reference, most_tied) for sample in values], object)


def _reason(sample: np.ndarray, reference: Reference | None, most_tied: float) -> str:
    present = ~np.isnan(sample)
    values = sample[present].astype(np.float64)
    if 2 * len(values) < len(sample):
        return MISSING
    if len(values) < _FEWEST_GENES:
        return ""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    if counts.max() >= most_tied * len(values):
        return FAILED
    if reference is None:
        return ""
    means, ranks = reference.means[present], (np.cumsum(counts) - counts / 2)[level]
    # Only a pattern that is strong, and stands well clear of chance, can be missed.
    telling = reference.correlation >= max(0.5, 6 / np.sqrt(len(values))) and np.ptp(means) > 0
    if telling and np.corrcoef(ranks, means)[0, 1] < reference.correlation / 4:
        return SCRAMBLED
    far = (
        reference.sds is not None
        and np.median(np.abs(values - means) / reference.sds[present]) > _MOST_DISTANCE
    )
    return OFF_SCALE if far else ""


def drops(values: np.ndarray, normalized: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """How far each zero, or each of a sample's lowest values, lies below the training mean; 0 for the rest.

    The unit is the training sd, or a multiple of it for a sample that lies far out in most genes.
    """
    out, some = np.zeros(values.shape, np.float32), judged_genes(len(means))
    for row in np.flatnonzero((normalized < means - _SUSPECT * sds).any(axis=1)):
        z = (normalized[row] - means) / sds
        lowest = (values[row] == 0) | (values[row] <= np.nanquantile(values[row], 0.02))
        if (distances := np.abs(z[some][np.isfinite(z[some])])).size:
            out[row, lowest] = -z[lowest] / max(1.0, np.median(distances) / _NORMAL_MEDIAN)
    return out


def lacks_key_genes(blank: np.ndarray, drop: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """For each sample. `effects` are the coefficients per sd: most of their weight is noise, but not the top's."""
    key = np.argsort(-np.abs(effects))[: max(_FEWEST_KEY_GENES, int(_KEY_SHARE * len(effects)))]
    if not effects.any():
        return np.zeros(len(blank), bool)
    filled = drop > _SUSPECT
    shares, lost = effects[key] ** 2 / np.sum(effects[key] ** 2), blank | filled
    return np.asarray(
        (lost[:, key] @ shares > _MOST_BLANK + 1.5 * lost.mean(axis=1))
        | (filled[:, key] @ shares > _MOST_FILLED + 3 * filled.mean(axis=1))
    )


def is_zero_filled(values: np.ndarray, drop: np.ndarray, means: np.ndarray, tied: float) -> np.ndarray:
    """For each sample, whether many genes that were high are zero. Faint genes do fall silent.

    `tied` is the share of a training sample that lay at its floor.
    """
    at_floor = (values == 0) | (values == np.fmin.reduce(values, axis=1)[:, None])
    filled = (drop > _FILLED) & at_floor & (means > np.median(means))
    return np.asarray(filled.sum(axis=1) > max(2, len(means) * max(0.005, tied / 4)))


def tied_share(values: np.ndarray) -> float:
    return float(np.unique(values, return_counts=True)[1].max() / len(values))


def warn_of_unfit(samples: Collection[str], reasons: np.ndarray, consequence: str) -> None:
    for reason, (finding, remedy) in _FINDINGS.items():
        if named := [name for name, own in zip(samples, reasons, strict=True) if own == reason]:
            cause = f"The samples {examples(named, 10)} {finding} ({reason}). {consequence}"
            warn(cause, remedy, run_remedy=_OFF_SCALE_IN_A_RUN if reason == OFF_SCALE else None)


def _shift(z: np.ndarray, n_training: int) -> tuple[float, bool]:
    """How many training sds the typical gene's mean has moved, and whether that is more than sampling explains.

    The median over all genes hardly notices another share of cases, which moves only some.
    """
    counts = np.count_nonzero(~np.isnan(z), axis=0)
    if np.count_nonzero(counts) < _FEWEST_GENES:
        return 0.0, False
    shift = float(np.median(np.abs(np.nansum(z, axis=0)[counts > 0] / counts[counts > 0])) / _NORMAL_MEDIAN)
    return shift, bool(shift**2 > 0.25 + 4 * (1 / len(z) + 1 / n_training))


def check_shift(z: np.ndarray, samples: Collection[str], n_training: int, aligned: bool = False) -> Facts:
    """Unless they are aligned, warn of a shifted cohort, or else of any sample that is clearly shifted alone."""
    shift, shifted = _shift(z, n_training)
    facts: Facts = {"shift": shift, "shifted": shifted, "aligned": aligned}
    if aligned:
        return facts
    # The median of a few genes is rough, and among many samples some would pass the bound by chance.
    roughness = 1 + _MEDIAN_ERROR / np.sqrt(max(1, z.shape[1]))
    if shifted:
        warn(
            f"These samples are shifted from the training cohort: the typical gene has moved by {shift:.1f} "
            "standard deviations, as it does on another platform or in another laboratory. Only their ranking "
            "holds. Do not trust the probabilities or the calls.",
            "For a cohort with about the training cohort's share of cases, pass {align:cohort}.",
            shift=shift,
        )
    elif far := [
        name for name, row in zip(samples, z, strict=True) if _shift(row[None] / roughness, n_training)[1]
    ]:
        warn(
            f"The samples {examples(far, 10)} are shifted from the training cohort, and the others are not. "
            "Do not trust their probabilities.",
            "Check that they were measured as the others were.",
        )
    return facts


def check_align(align: str | None) -> None:
    if align not in (None, "cohort"):
        raise InputError(f"{align!r} is not a way to align.", "Pass {align:cohort}, or leave it out.")


def announce_alignment(n_fit: int, n_samples: int, case_share: float | None) -> None:
    if n_fit < 2:
        given = "a single sample" if n_samples == 1 else f"{n_fit} of {n_samples} samples that can be scored"
        raise InputError(
            f"Aligning takes each gene's mean and spread from a cohort, and cannot work on {given}.",
            "Leave out {align}, or give the whole cohort.",
        )
    share = "" if case_share is None else f" ({case_share:.0%})"
    note(
        f"Each gene is given the training mean and spread over these {n_fit:,} samples. That assumes about the "
        f"training cohort's share of cases{share}, and makes each probability depend on the other samples."
    )
    if n_fit < _FEWEST_TO_ALIGN_WELL:
        warn(
            f"Only {n_fit} samples are aligned, so their share of cases may be far from the training cohort's, "
            "and the calls with it: even if all are controls, some will be called cases.",
            f"Align {_FEWEST_TO_ALIGN_WELL} or more, or read only the ranking.",
        )


@dataclass(frozen=True)
class Scores:
    """What a model makes of new samples. One that cannot be scored has NaN, and a reason."""

    margins: np.ndarray
    probabilities: np.ndarray
    reasons: np.ndarray
    trained_on: np.ndarray
    facts: Facts
