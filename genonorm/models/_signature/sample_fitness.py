"""Whether a new sample can be scored, and whether a cohort is like the one that a model was fitted on."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..._support.errors import InputError
from ..._support.messages import examples, note, warn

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
NORMAL_MEDIAN = 0.6745  # of |z|
_MEDIAN_ERROR = 1.17  # its relative standard error, times the root of the number of values
_FEWEST_TO_ALIGN_WELL = 20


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


def tied_share(values: np.ndarray) -> float:
    return float(np.unique(values, return_counts=True)[1].max() / len(values))


def warn_of_unfit(samples: Collection[str], reasons: np.ndarray, consequence: str) -> None:
    for reason, (finding, remedy) in _FINDINGS.items():
        if named := [name for name, own in zip(samples, reasons, strict=True) if own == reason]:
            cause = f"The samples {examples(named, 10)} {finding} ({reason}). {consequence}"
            warn(cause, remedy, run_remedy=_OFF_SCALE_IN_A_RUN if reason == OFF_SCALE else None)


def cohort_shift(z: np.ndarray, n_training: int) -> tuple[float, bool]:
    """How many training sds the typical gene's mean has moved, and whether that is more than sampling explains.

    The median over all genes hardly notices another share of cases, which moves only some.
    """
    counts = np.count_nonzero(~np.isnan(z), axis=0)
    if np.count_nonzero(counts) < _FEWEST_GENES:
        return 0.0, False
    shift = float(np.median(np.abs(np.nansum(z, axis=0)[counts > 0] / counts[counts > 0])) / NORMAL_MEDIAN)
    return shift, bool(shift**2 > 0.25 + 4 * (1 / len(z) + 1 / n_training))


def check_shift(z: np.ndarray, samples: Collection[str], n_training: int) -> tuple[float, bool]:
    """`cohort_shift`, with a warning for the cohort or else for any sample that is clearly shifted alone."""
    shift, shifted = cohort_shift(z, n_training)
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
        name
        for name, row in zip(samples, z, strict=True)
        if cohort_shift(row[None] / roughness, n_training)[1]
    ]:
        warn(
            f"The samples {examples(far, 10)} are shifted from the training cohort, and the others are not. "
            "Do not trust their probabilities.",
            "Check that they were measured as the others were.",
        )
    return shift, shifted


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
    facts: dict[str, float | int | bool]
