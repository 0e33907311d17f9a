"""The step that asks which genes go with the time to an event."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.covariates import rows_with_covariates
from .._design.survival_designs import survival_design
from .._numerics.auc import Z95
from .._numerics.linear.analysis import Analysis
from .._numerics.linear.least_squares import fit
from .._numerics.linear.moderation import margin
from .._numerics.pvalues import qvalues, two_sided
from .._numerics.survival.cox import CoxFits
from .._store.results.gene_tables import BEYOND_FACTORS, DIFFERS, Columns, estimate_columns
from .._store.results.linear_fits import check_fit_keys, store_findings
from .._store.samples.labels import read_follow_up, read_groups
from .._store.samples.repeats import groups_to_use
from .._store.values.layers import check_samples
from .._support.columns import column_names, find_column
from .._support.messages import examples, note
from .._support.parallel import serial_blas
from ._linear_tests import linear_tests

_STEPS = {
    DIFFERS: Columns("z", effect="log2hr", mean="mean"),
    BEYOND_FACTORS: Columns("t_factors", "pvalue_factors", "qvalue_factors", "log2hr_factors", "mean"),
}


def survival(
    adata: AnnData,
    time: str,
    event: str,
    *,
    event_value: Any = None,
    covariates: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    strata: str | Sequence[str] | None = None,
    groups: str | ArrayLike | None = None,
    n_factors: int | None = None,
    layer: str | None = None,
    key_added: str = "survival",
    copy: bool = False,
) -> AnnData | None:
    """Test each gene in a Cox model, with its hazard ratio; then again, allowing for hidden factors.

    The first test is the likelihood ratio, with Efron's rule for ties, as in R's ``coxph``. That ratio runs large
    when events are few, so for the q-values it is first divided by ``1 + terms / events``. The second test takes the
    martingale residuals of the model without genes as a number, and tests them as :func:`differential` does.
    Read the result with :func:`genonorm.get.top_genes`, and draw a gene with :func:`genonorm.pl.kaplan_meier`.

    Parameters
    ----------
    adata
        Samples by genes, in log2, with or without missing values. For counts, use :func:`genonorm.pp.log_cpm`.
    time
        The obs column with the length of follow-up, in any unit. A sample without a time or an event is left out.
    event
        The obs column that says whether follow-up ended in the event: 0/1, 1/2, no/yes, alive/dead or
        ``1:DECEASED``. The value that is taken for the event is stated, and one that is unclear is an error.
    event_value
        The value of `event`, or a list of them, that means the event. All others are censored.
    covariates
        Numeric or categorical obs columns to adjust for.
    numeric
        Covariates that are named like a batch, but whose numbers are a quantity.
    strata
        Obs columns, such as the hospital, each of whose combinations has a baseline hazard of its own. A recorded
        batch that is tied to survival is one too. ``"none"`` takes none.
    groups
        An obs column that marks the repeated samples of a patient, which are averaged. `None` looks for repeats,
        and ``"none"`` averages nothing.
    n_factors, layer, key_added, copy
        See :func:`differential`.

    Returns
    -------
    `None`, or the copy. Writes the gene table, ``varm[key_added]``: ``log2hr``, the log2 hazard ratio for a doubling
    of expression, with ``se``, ``ci_low`` and ``ci_high``; ``log2hr_sd``, that for one standard deviation;
    ``mean``; ``z``, the signed root of the likelihood ratio statistic, ``pvalue`` and ``qvalue``. A gene that orders
    the events perfectly has a p-value but no hazard ratio. Given the factors there are ``t_factors``,
    ``pvalue_factors`` and ``qvalue_factors``, and the approximate ``log2hr_factors`` that goes with them, with its
    standard error and interval. Also writes ``obsm[key_added + "_factors"]`` and the record, ``uns[key_added]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> import numpy as np
    >>> adata = gn.datasets.leukemia()
    >>> abl1 = adata.to_df()["1636_g_at"]
    >>> adata.obs["months"] = np.random.default_rng(0).exponential(4 ** (12 - abl1))  # made up
    >>> adata.obs["died"] = True
    >>> gn.tl.survival(adata, "months", "died")
    >>> gn.get.top_genes(adata, "survival", n=1)["symbol"].tolist()
    ['ABL1']
    """
    check_samples(adata)
    check_fit_keys(adata, key_added, 0)
    follow_up, names = read_follow_up(adata, time, event, event_value), column_names(adata.obs, covariates)
    rows, outcome = rows_with_covariates(adata.obs, names, follow_up.rows), follow_up.outcome
    groups = groups_to_use(adata, groups, [outcome.time, outcome.event], layer)
    repeats, numbers = read_groups(adata, groups, rows), column_names(adata.obs, numeric)
    design = survival_design(adata.obs, follow_up.among(rows), names, strata, repeats, numbers)
    params = {
        "covariates": np.array(names, str),
        "strata": np.array(design.batches["fitted"], str),
        "groups": find_column(adata.obs, groups),
        "n_factors": n_factors,
    }
    analysis, (linear,) = linear_tests(adata, "tl.survival", design, layer, params)
    fits, genes = CoxFits(*analysis.blocks.join(design.cox.fit)), analysis.blocks.genes
    if (endless := genes[np.isnan(fits.coefficient) & ~np.isnan(fits.z)]).size:
        note(
            f"{len(endless):,} gene(s) part the events from the rest perfectly, so they have a p-value but no finite "
            f"hazard ratio: {examples(adata.var_names[endless])}."
        )
    table = _cox_columns(fits, 1 + design.n_terms / design.n_events)
    if BEYOND_FACTORS in linear.steps:
        table |= _given_factors(linear.table, table, _unexplained_share(analysis))
    record = linear.record | {"contrast": f"the time to {outcome.event}", "n_events": design.n_events}
    record |= {"n_tested_genes": int(np.sum(~np.isnan(fits.z))), "guarded": False}
    steps = {step: _STEPS[step] for step in linear.steps}
    findings = replace(linear, table=pd.DataFrame(table, genes), steps=steps, record=record)
    return store_findings(adata, key_added, [findings], rows, copy=copy)


def _cox_columns(fits: CoxFits, excess: float) -> dict[str, np.ndarray]:
    """With few events the likelihood ratio runs large by about `excess`, which the list allows for."""
    effect, se = fits.coefficient / np.log(2), fits.se / np.log(2)
    columns = estimate_columns("log2hr", effect, se, Z95 * se)
    columns |= {"log2hr_sd": effect * fits.sd, "mean": fits.mean, "z": fits.z}
    return columns | {"pvalue": two_sided(fits.z), "qvalue": qvalues(two_sided(fits.z / np.sqrt(excess)))}


def _unexplained_share(analysis: Analysis) -> np.ndarray:
    """Of each gene's variance given the covariates, what the factors leave."""
    with serial_blas():
        fits = [fit(analysis.blocks, model or analysis.model) for model in (None, analysis.adjusted_model)]
    before, after = (each.variance * each.df + each.scores[0] ** 2 for each in fits)
    return np.asarray(after / np.where(before > 0, before, np.nan))


def _given_factors(
    linear: pd.DataFrame, cox: dict[str, np.ndarray], left: np.ndarray
) -> dict[str, np.ndarray]:
    """A Cox model's information on a gene is proportional to the variance that the other terms leave it."""
    tested = np.where(np.isnan(cox["z"]), np.nan, 1.0)
    t, pvalue = (tested * linear[name].to_numpy() for name in ("t_factors", "pvalue_factors"))
    se = cox["se"] / np.sqrt(np.where(left > 0, left, np.nan))
    effect = se * (linear["log2fc_factors"] / linear["se_factors"]).to_numpy()
    columns = estimate_columns("log2hr", effect, se, margin(se, linear["df_factors"].to_numpy()))
    columns |= {"t": t, "pvalue": pvalue, "qvalue": qvalues(pvalue)}
    return {f"{name}_factors": values for name, values in columns.items()}
