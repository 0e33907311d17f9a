"""Taking a signature to new samples: finding its genes, judging each sample, and scoring those that pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from ..._numerics.digests import recognised
from ..._numerics.signature.fitting import Training
from ..._numerics.signature.labels import Events
from ..._numerics.signature.normalized import by_study
from ..._numerics.signature.scoring import Rule
from ..._support.errors import MissingGenesError
from ..._support.matrix import Matrix
from ..._support.messages import examples, note, warn
from ..._support.parallel import serial_blas
from ..._support.symbols import combined, match_names, match_symbols
from . import sample_fitness as fitness

_LEAST_WEIGHT = 0.1
_AMPLE_WEIGHT = 0.5
_FEWEST_GENES = 50  # to rank a sample's values among
_CLEAR_PATTERN = 0.85


def describe_training(training: Training, rule: Rule) -> dict[str, Any]:
    """The few numbers that new samples are judged against."""
    ratios = fitness.looks_like_ratios(np.median(training.typical, axis=0))
    correlation = fitness.typical_correlation(rule.means, rule.scales**2)
    labels = training.labels
    share = float(np.mean([np.mean(labels.y[rows] > 0) for rows in by_study(labels.studies)]))
    return {
        "n_samples": len(labels.y),
        "case_share": None if isinstance(labels, Events) else share,
        "spread": rule.spread,
        "ratios": ratios,
        # What pattern log ratios have comes from their reference sample, which another cohort need not share.
        "correlation": 0.0 if ratios and correlation < _CLEAR_PATTERN else correlation,
        "tied": float(np.median([fitness.tied_share(row) for row in training.quantiles[:50]])),
    }


def matched_values(
    rule: Rule, genes: Sequence[str], symbols: np.ndarray, new: Matrix, new_symbols: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The new values in the signature's order, a mask of the genes that were found, and how many by name."""
    names = [] if new.genes is None else [str(name) for name in new.genes]
    columns = match_names(genes, symbols, names, new_symbols)
    if (by_name := sum(map(bool, columns))) < len(columns):
        others = match_symbols(genes, symbols, names, new_symbols)
        columns = [own or other for own, other in zip(columns, others, strict=True)]
    found = np.array([bool(group) for group in columns])
    weight, summary = rule.weights[found].sum(), f"{found.sum():,} of the signature's {len(found):,} genes"
    if weight < _LEAST_WEIGHT or found.sum() < min(_FEWEST_GENES, len(found) / 2):
        sides = (("The signature", symbols), ("The new data", new_symbols))
        bare = " ".join(f"{side} came without gene symbols." for side, texts in sides if not any(texts))
        extent = (
            f"hold only {summary}, with {weight:.0%} of its weight, which is too little to score them"
            if found.any()
            else "share no genes with the signature"
        )
        raise MissingGenesError(
            f"The new samples {extent}. Its genes have names such as {examples(genes[:3])}, and theirs such as "
            f"{examples(names[:3])}. {bare}".strip(),
            "On another platform genes are matched by symbol: give both sides var['symbol'], with io.add_symbols. "
            "For a small panel, fit a signature on the panel's genes.",
            run_remedy="On another platform genes are matched by symbol: give both sides theirs with {annotate}.",
        )
    if by_name < len(found):
        told = (
            f"Found {summary} ({by_name:,} by name and {found.sum() - by_name:,} by symbol), which "
            f"hold {weight:.0%} of its weight."
        )
        if weight < _AMPLE_WEIGHT:
            warn(f"{told} It may do worse than a signature fitted on the genes that both share.")
        else:
            note(told)
    return combined(new.values, columns), found, by_name


def score_samples(
    rule: Rule, training: dict[str, Any], new: Matrix, found: np.ndarray, by_name: int, align: str | None
) -> fitness.Scores:
    fitness.check_align(align)
    samples = np.array(new.sample_names(range(new.shape[0])), object)
    normalized = rule.normalized(new.values)
    some = np.flatnonzero(found)[fitness.judged_genes(int(found.sum()))]
    sds = None if rule.target.size or align else rule.scales[some]
    reference = fitness.Reference(rule.means[some], sds, training["correlation"])
    reasons = fitness.judge(normalized[:, some], reference, most_tied=max(0.8, (1 + training["tied"]) / 2))
    if not training["ratios"]:  # log ratios cannot follow the pattern of intensities: they count as shifted
        for row in np.flatnonzero(reasons == fitness.SCRAMBLED):
            reasons[row] = "" if fitness.looks_like_ratios(new.values[row, some]) else fitness.SCRAMBLED
    reasons[~np.isnan(new.values) @ rule.weights < _LEAST_WEIGHT / 2] = fitness.MISSING
    drop, effects = fitness.drops(new.values, normalized, rule.means, rule.scales), rule.coef * rule.scales
    lacking = fitness.lacks_key_genes(np.isnan(normalized)[:, found], drop[:, found], effects[found])
    zero_filled = fitness.is_zero_filled(new.values, drop, rule.means, training["tied"])
    reasons[lacking & (reasons == "")] = fitness.KEY_GENES
    reasons[zero_filled & (reasons == "")] = fitness.ZEROS
    fit, margins = reasons == "", np.full(len(samples), np.nan)
    if align:
        fitness.announce_alignment(int(fit.sum()), len(fit), training.get("case_share"))
    fitness.warn_of_unfit(samples, reasons, "They get no score.")
    with serial_blas():
        margins[fit] = (rule.aligned_margins if align else rule.margins)(normalized[fit])
    z = (normalized[np.ix_(fit, some)] - rule.means[some]) / rule.scales[some]
    facts = {
        "genes": len(found),
        "genes_found": int(found.sum()),
        "genes_by_symbol": int(found.sum()) - by_name,
        "weight_found": float(min(1.0, rule.weights[found].sum())),
        **fitness.check_shift(z, samples[fit], training["n_samples"], bool(align)),
    }
    return fitness.Scores(margins, expit(margins), reasons, recognised(new.values, training["digest"]), facts)
