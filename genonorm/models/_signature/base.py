"""What the two signatures share: the fit with its folds, and the scoring of new samples."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..._numerics.digests import digest
from ..._numerics.folds import Fold
from ..._numerics.ranks.ranking import sample_quantiles
from ..._numerics.ranks.targets import DATA_TARGETS, TARGETS
from ..._numerics.signature.depth import thinned
from ..._numerics.signature.fitting import Training
from ..._numerics.signature.labels import Classes, Events
from ..._numerics.signature.ridge import FEWEST_TO_HOLD_OUT
from ..._numerics.signature.scoring import Rule
from ..._support.errors import DesignError
from ..._support.levels import group_codes
from ..._support.matrix import Matrix
from ..._support.messages import examples, note, progress, require_choice, warn
from ..._support.parallel import serial_blas, thread_map
from ..._support.parameters import Seed, as_seed, require_number
from ..._support.symbols import symbol_texts
from .._base import Model
from .._normalizers.ranking import rank_samples
from .._selector.design import as_codes, as_levels
from .sample_fitness import Scores
from .transfer import describe_training, matched_values, score_samples

NORMALIZATIONS = ("suquan", *TARGETS, "none")


@dataclass(repr=False, eq=False)
class BaseSignature(Model):
    normalization: str = "suquan"
    _: KW_ONLY
    alpha: float | None = None
    cv: bool = True
    rng: Seed = 0

    _stored: ClassVar[tuple[str, ...]] = (
        *("coef_", "intercept_", "target_", "means_", "scales_", "symbols_"),
        *("alpha_", "converged_", "_training"),
    )
    _fewest_genes = 2

    def _checked_matrix(self, X: ArrayLike, normalizations: tuple[str, ...]) -> Matrix:
        require_choice("normalization", self.normalization, normalizations)
        if self.alpha is not None:
            require_number("alpha", self.alpha)
        return self._training_matrix(X).in_memory("Fit on fewer samples or genes.")

    def _fit(
        self,
        matrix: Matrix,
        labels: Classes,
        groups: ArrayLike | None = None,
        study: ArrayLike | None = None,
        batch: ArrayLike | None = None,
        depths: ArrayLike | None = None,
        symbols: ArrayLike | None = None,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Return each sample's held-out margin, each fold's concordance, and their mean."""
        (n, p), seed = matrix.shape, as_seed(self.rng)
        labels = replace(labels, studies=_studies(study, labels), groups=as_codes("groups", groups, n))
        texts = symbol_texts(symbols, p)
        if (batches := as_codes("batch", batch, n)) is not None:
            labels = _within_batches(labels, batches)
        even = matrix if depths is None else _equally_deep(matrix, np.asarray(depths, float), labels, seed)
        if self.normalization == "none":
            ranks, quantiles = None, sample_quantiles(even.values)
        else:
            ranks, quantiles = rank_samples(even, "quantiles")
        folds, margins = _folds(labels, seed) if self.cv else [], np.full(n, np.nan)

        def fit_fold(fold: Fold) -> tuple[Rule, float, bool]:
            fit = training.fit(fold[0], self.alpha, seed)
            if len(fold[1]):
                margins[fold[1]] = training.held_out_margins(fit[0], fold[1])
            return fit

        with serial_blas():
            training = Training(even.values, ranks, quantiles, labels, self.normalization)
            if self.normalization in ("suquan", "none", *DATA_TARGETS) and training.looks_linear:
                warn(
                    "These values look linear, not logged, so a few of the highest genes would decide the signature.",
                    "Run pp.log2 first and pass {layer:log2}; for counts, pp.log_cpm.",
                    run_remedy="Pass {scale:linear}.",
                )
            jobs = [(np.arange(n), np.arange(0)), *folds]
            (rule, alpha, converged), *_ = progress(thread_map(fit_fold, jobs), "Signature", total=len(jobs))
        if not converged:
            warn("The signature has not converged, so its weights may be off. Try a larger alpha.")

        unshared = ~pd.Index(texts).duplicated(keep=False) & (texts != "")
        self._training = describe_training(training, rule)
        self._training["digest"] = digest(matrix.values, rule.means, unshared)
        self.symbols_, self.alpha_, self.converged_ = texts, alpha, converged
        self.target_, self.coef_, self.intercept_ = rule.target, rule.coef, rule.intercept
        self.means_, self.scales_ = rule.means, rule.scales
        self._remember_genes(matrix)
        each = [labels.take(rows).concordance(margins[rows]) for _, rows in folds]
        values = np.array([fold.value for fold in each])
        # Within batches, the folds differ much in how many pairs they have.
        sizes = np.array([fold.n_pairs if labels.batches is not None else fold.n_pairs > 0 for fold in each])
        return margins, values, float(np.nansum(values * sizes) / sizes.sum()) if sizes.any() else np.nan

    def weights(self) -> pd.DataFrame:
        """Each gene's ``symbol``, ``coef`` and ``share`` of the squared weights, the largest first.

        Correlated genes divide a weight between them, so this is no list of associated genes.
        """
        shares = self._rule().weights
        table = pd.DataFrame(
            {"symbol": self.symbols_, "coef": self.coef_, "share": shares},
            index=getattr(self, "feature_names_in_", None),
        )
        return table.sort_values("share", ascending=False, kind="stable")

    def assess(self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None) -> Scores:
        """Score new samples, and check them. Takes what `decision_function` takes.

        The result has each sample's ``margins``, ``probabilities``, ``reasons`` for not being scored and whether
        it was ``trained_on``, and the cohort's ``facts``: the genes and weight that were found, and its shift.
        """
        rule, matrix = self._rule(), self._read(X, 1).in_memory("Score fewer samples at a time.")
        if matrix.genes is None or not hasattr(self, "feature_names_in_"):
            values, by_name = self.matched(matrix).values, len(rule.coef)
            found = np.ones(len(rule.coef), bool)
        else:
            new_symbols = symbol_texts(symbols, matrix.shape[1])
            values, found, by_name = matched_values(
                rule, self.feature_names_in_, self.symbols_, matrix, new_symbols
            )
        return score_samples(rule, self._training, Matrix(values, matrix.samples), found, by_name, align)

    def decision_function(
        self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None
    ) -> np.ndarray:
        """Each sample's log odds or log hazard ratio. One that cannot be scored is named, and gets NaN.

        Parameters
        ----------
        X
            New samples, not normalised. A DataFrame's genes are matched by name or else by symbol, and many may
            be lacking.
        align
            `None` gives a sample the same value alone or in any batch. ``"cohort"`` gives each gene the training
            mean and spread over these samples, which assumes a similar share of cases.
        symbols
            The symbol of each column of `X`.
        """
        return self.assess(X, align=align, symbols=symbols).margins

    def _rule(self) -> Rule:
        check_is_fitted(self)
        return Rule(
            self.target_, self.coef_, self.intercept_, self.means_, self.scales_, self._training["spread"]
        )


def _studies(study: ArrayLike | None, labels: Classes) -> np.ndarray:
    if study is None:
        return labels.studies
    names, is_cox = as_levels("study", study, len(labels.y)), isinstance(labels, Events)
    if absent := np.count_nonzero(names == ""):
        raise DesignError(f"{absent:,} of the samples have no study.", "Give each one, or drop them.")
    needed = {1} if is_cox else {1, -1}
    if poor := [name for name in pd.unique(names) if needed - set(labels.y[names == name])]:
        fault = (
            "have no event" if is_cox else "hold only one class, which cannot be told from the study itself"
        )
        raise DesignError(f"The studies {examples(poor)} {fault}.", "Leave them out.")
    return group_codes(names)


def _within_batches(labels: Classes, batches: np.ndarray) -> Classes:
    if not batches.any():
        return labels
    labels = labels.within(batches)
    if labels.batches is None:
        note(
            "Most batches hold no comparison, so the signature is tested on whole batches that it has not seen."
        )
    else:
        note("The signature is fitted beside the batches, and its held-out samples are compared within them.")
    return labels


def _equally_deep(matrix: Matrix, depths: np.ndarray, labels: Classes, seed: int) -> Matrix:
    if depths.shape != labels.y.shape or not (depths > 0).all():
        raise ValueError(f"depths must be a positive number of reads for each of {len(labels.y):,} samples.")
    if not labels.goes_with(depths):
        return matrix
    values, depth = thinned(matrix.values, depths, seed)
    note(
        "Sequencing depth follows the outcome, and a signature would learn it. So it is fitted and tested on "
        f"libraries that are thinned at random to about {depth:,.0f} reads."
    )
    return Matrix(values, matrix.samples, matrix.genes)


def _folds(labels: Classes, seed: int) -> list[Fold]:
    studies, groups = labels.studies, labels.groups
    if studies.any():
        if groups is not None and len(set(zip(groups, studies, strict=True))) > len(set(groups)):
            raise DesignError(
                "Some groups have samples in several studies, so leaving a study out would not leave them out.",
                "Keep each group in one study. If the studies merely reuse names, make those distinct.",
            )
        return [
            (np.flatnonzero(studies != own), np.flatnonzero(studies == own)) for own in np.unique(studies)
        ]
    if labels.fewest >= FEWEST_TO_HOLD_OUT:
        return labels.folds(seed)
    units = "samples" if groups is None else "groups or batches"
    measure, needed = (
        ("concordance", "with an event, and there are")
        if isinstance(labels, Events)
        else ("AUC", "of each class, and one class has")
    )
    note(
        f"The signature has no cross-validated {measure}: that takes {FEWEST_TO_HOLD_OUT} {units} {needed} "
        f"{labels.fewest}. Its accuracy is unknown."
    )
    return []
