"""The step that asks which genes differ, by how much, and whether hidden factors could explain it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._numerics.linear.analysis import Analysis, Outcome, analyze
from .._numerics.linear.blocks import Blocks
from .._numerics.linear.model import Clusters
from .._numerics.linear.moderation import margin
from .._store.fingerprints import fingerprint
from .._store.records import Record, find_record, new_record
from .._store.results.gene_tables import BEYOND_FACTORS, DIFFERS, Columns, qvalues, store_gene_table
from .._store.samples.linear_designs import Question, from_formula, two_classes
from .._store.values.expressed_genes import EXPRESSED
from .._store.values.layers import check_key, check_samples
from .._store.values.lineage import read_prepared, testable_genes
from .._store.values.log_layers import library_sizes, require_logged, require_untouched
from .._support.errors import DataWarning, DesignError, Explained, InputError
from .._support.messages import note, warn
from .._support.parallel import serial_blas
from .._support.parameters import as_names, require_count

_NEGATIVE = -0.1  # a correlation of repeats that is more than rounding
_SMALL_CLASS = 10  # samples: a mean of so few is not normal in its tails
_LOPSIDED = 5  # times as many in the other class, which then no longer offsets that


def differential(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    covariates: str | Sequence[str] = (),
    paired: str | None = None,
    groups: str | ArrayLike | None = None,
    design: str | None = None,
    contrast: Any = None,
    n_factors: int | None = None,
    trend: bool = False,
    layer: str | None = None,
    key_added: str = "differential",
    copy: bool = False,
) -> AnnData | None:
    """Test each gene for a difference, with its log2 fold change; then again, allowing for hidden factors.

    Each gene is regressed on the design, and the variances are shrunk together: ``s^2`` on ``d`` degrees of
    freedom becomes ``(d0 s0^2 + d s^2) / (d0 + d)``, as in limma. The second test adds factors found in what
    the design leaves unexplained. Read the result with :func:`genonorm.get.top_genes` and
    :func:`genonorm.get.factors`.

    Parameters
    ----------
    adata
        Samples by genes, in log2, with or without missing values. A Dask array is read in blocks of genes.
    label
        The obs column with two classes; `None` reads the one named in ``uns["label"]``. A sample with a
        missing label is left out.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1.
    covariates
        Numeric or categorical obs columns to adjust for, such as a batch.
    paired
        An obs column, such as the patient, within which the comparison is made.
    groups
        An obs column that marks repeated samples of a patient, for a comparison between patients. They share
        one correlation, pooled over the genes.
    design
        In place of `label`, a formula of obs columns, such as ``"~ genotype * treatment + age"``. A column
        may be wrapped in ``C()`` for categories, ``log()``, ``log2()``, ``log10()`` or ``sqrt()``. It is never
        run as code.
    contrast
        What to test; by default the design's last term. As text: ``"group[B] - group[A]"``; a column, for
        its slope or for any difference between its levels; an interaction, ``"genotype:treatment"``; or
        several joined by commas, for one F test. Also ``["group", "B", "A"]``, a list of texts, or weights
        for the design's coefficients: a vector, a mapping by name, or a matrix with one contrast a row.
    n_factors
        The number of hidden factors. `None` estimates it, and 0 leaves the second test out.
    trend
        Let the variance that genes are shrunk towards depend on their mean expression.
    layer
        The layer to read; `None` is X. One from :func:`genonorm.pp.log_cpm` gets precision weights. One that
        has seen the labels, has been corrected, or is not logged is refused.
    key_added
        Where the result goes.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes the gene table, ``varm[key_added]``: ``log2fc`` with its 95% interval
    ``ci_low`` and ``ci_high``, ``mean``, ``t``, ``pvalue`` and ``qvalue``; and, given the factors,
    ``log2fc_factors``, ``t_factors``, ``pvalue_factors`` and ``qvalue_factors``. An F test adds ``F`` and
    ``F_factors``, and has NaN for fold changes and t. A constant or unexpressed gene has NaN throughout. Also
    writes the factors, ``obsm[key_added + "_factors"]``, and the record, ``uns[key_added]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata, "bcr_abl")
    >>> best = gn.get.top_genes(adata, "differential", step="beyond_factors", n=1)
    >>> best["symbol"].tolist(), best["log2fc"].round(1).tolist()
    (['ABL1'], [1.0])
    >>> gn.tl.differential(adata, design="~ lineage + age", contrast="age", n_factors=0, key_added="by_age")
    >>> adata.uns["by_age"]["contrast"]
    'the change per unit of age'
    """
    check_samples(adata)
    _check_options(adata, key_added, n_factors, trend)
    if design is None and contrast is None:
        question = two_classes(adata, label, positive, covariates, paired, groups)
    elif label is None and positive is None:
        question = from_formula(adata, design, contrast, covariates, paired, groups)
    else:
        raise DesignError(
            "A design and a contrast take the place of the label, and both were given.",
            "Leave out {label} and {positive}, and name that column in {design}.",
        )
    rows = question.rows
    require_untouched(adata, layer)
    require_logged(adata, layer, rows)
    matrix, libraries = read_prepared(adata, layer), library_sizes(adata, layer)
    if not (genes := np.flatnonzero(testable_genes(adata, layer, rows))).size:
        raise InputError(
            "No gene is expressed and varies over these samples.", "Check the layer and the samples."
        )
    with serial_blas():
        result = analyze(
            Blocks(matrix.values, rows, genes),
            question.model,
            groups=question.groups,
            libraries=None if libraries is None else libraries[rows],
            trend=trend,
            n_factors=n_factors,
        )
    _explain(adata, question, result, None if libraries is None else libraries[rows], n_factors)

    params = {"covariates": np.array(as_names(covariates), str), "paired": paired, "n_factors": n_factors}
    record = new_record(
        "tl.differential",
        layer=layer,
        samples=adata.obs_names[rows],
        params=params | {"groups": groups if isinstance(groups, str) else None, "trend": bool(trend)},
        read=fingerprint(adata, [layer], question.columns, rows=rows),
        **question.entries,
        **_summary(result),
    )
    table = _gene_table(result, question.unit).set_axis(genes).reindex(range(adata.n_vars))
    out = store_gene_table(
        adata, key_added, table.set_axis(adata.var_names), record, _steps(result), copy=copy
    )
    _store_factors(adata if out is None else out, f"{key_added}_factors", result, rows)
    return out


def _check_options(adata: AnnData, key: str, n_factors: int | None, trend: bool) -> None:
    check_key(adata, key, slot="varm")
    if f"{key}_factors" in adata.obsm and find_record(adata, key) is None:
        raise InputError(f"obsm['{key}_factors'] holds something else.", "Choose another key_added.")
    if n_factors is not None:
        require_count("n_factors", n_factors, least=0)
    if not isinstance(trend, bool | np.bool_):
        raise InputError(f"trend={trend!r} must be True or False.")


def _explain(
    adata: AnnData, question: Question, result: Analysis, libraries: np.ndarray | None, n_factors: int | None
) -> None:
    if libraries is not None and result.weighted:
        note("The values come from counts, so each is weighted by its precision.")
        scarce = np.mean(result.plain.fit.mean + np.log2(libraries / 1e6).mean() < 1)
        if EXPRESSED not in adata.var and scarce > 0.1:
            warn(
                DataWarning(
                    f"{scarce:.0%} of the genes have under two reads in a typical sample, which distorts the "
                    "weights and the shrinking of variances.",
                    "Run pp.filter_counts before pp.log_cpm.",
                )
            )
    _warn_if_lopsided(question)
    _explain_repeats(question, result)
    if result.factors is not None and n_factors is None:
        found = "No hidden factor was found."
        if count := len(result.factors.shares):
            share = result.factors.label_share
            found = f"{count} hidden factor(s) were found, and explain {share:.0%} of what is tested."
        note(Explained(found, "To set their number, pass {n_factors}."))


def _warn_if_lopsided(question: Question) -> None:
    if (is_positive := question.entries.get("is_positive")) is not None:
        fewer, more = np.sort(np.bincount(is_positive))
        if fewer <= _SMALL_CLASS and more > _LOPSIDED * fewer:
            warn(
                DataWarning(
                    f"One class has {fewer} sample(s) and the other {more:,}. One unusual sample in the small class "
                    "can then put a gene on the list, so expect more false genes than the FDR says.",
                    "Look at the values of each gene that you rely on, with pl.gene.",
                    run_remedy="In the report, look at the values of each gene that you rely on.",
                )
            )


def _explain_repeats(question: Question, result: Analysis) -> None:
    groups = question.groups
    within_groups = groups is not None and replace(question.model, clusters=Clusters(groups)).estimable
    if (result.plain.correlation or 0) < _NEGATIVE and not within_groups:
        warn(
            DataWarning(
                f"Repeated samples have a correlation of {result.plain.correlation:.2f}. That is unlikely to be real, "
                "and allowing for it makes a comparison between their groups less strict.",
                "Check that the groups are patients or batches. If they are few, compare with a run without them.",
            )
        )
    elif result.plain.correlation is not None:
        note(
            f"Repeated samples have a correlation of {result.plain.correlation:.2f}, which the tests allow for."
        )
    elif within_groups:
        note("The design already accounts for the repeated samples, so they need no correlation.")
    elif groups is not None:
        warn(
            DataWarning(
                "Too few groups are compared to measure how groups vary, so each sample counts as independent. "
                "The genes differ between these groups, and may not between others like them.",
                "Check {groups}: it should name the patient or animal, with several in each class.",
            )
        )


def _summary(result: Analysis) -> Record:
    plain, factors, adjusted = result.plain, result.factors, result.adjusted
    summary = {
        "test": "t" if plain.model.n_tested == 1 else "F",
        "tested": plain.model.tested,
        "directions": plain.model.columns[:, -plain.model.n_tested :],
        "n_tested_genes": np.count_nonzero(~np.isnan(plain.pvalue)),
        "residual_df": plain.model.df,
        "prior_df": plain.moderated.prior_df,
        "weighted": result.weighted,
        "correlation": plain.correlation,
    }
    if factors is None or adjusted is None:
        return summary
    return summary | {
        "n_factors": len(factors.shares),
        "label_share": factors.label_share,
        "inflation": adjusted.inflation,
        "factors": {"share": factors.shares, "label_correlation": factors.correlations},
    }


def _gene_table(result: Analysis, unit: float) -> pd.DataFrame:
    plain = result.plain
    columns, half = _columns(plain, unit), unit * margin(plain.fit, plain.moderated)
    change, mean = columns["log2fc"], np.where(np.isnan(plain.pvalue), np.nan, plain.fit.mean)
    columns = {"log2fc": change, "ci_low": change - half, "ci_high": change + half, "mean": mean} | columns
    if result.adjusted is not None:
        columns |= {f"{name}_factors": values for name, values in _columns(result.adjusted, unit).items()}
    return pd.DataFrame(columns)


def _columns(test: Outcome, unit: float) -> dict[str, np.ndarray]:
    significance = {"pvalue": test.pvalue, "qvalue": qvalues(test.pvalue)}
    if test.model.n_tested == 1:
        return {"log2fc": unit * test.fit.coefficient, "t": test.statistic} | significance
    none = np.full(len(test.pvalue), np.nan)
    return {"log2fc": none, "t": none, "F": test.statistic} | significance


def _steps(result: Analysis) -> dict[str, Columns]:
    single = result.plain.model.n_tested == 1
    endings = {DIFFERS: ""} | ({} if result.adjusted is None else {BEYOND_FACTORS: "_factors"})
    return {
        step: Columns(
            ("t" if single else "F") + ending,
            f"pvalue{ending}",
            f"qvalue{ending}",
            effect=f"log2fc{ending}" if single else None,
            mean="mean",
        )
        for step, ending in endings.items()
    }


def _store_factors(adata: AnnData, key: str, result: Analysis, rows: np.ndarray) -> None:
    if result.factors is None:
        adata.obsm.pop(key, None)
        return
    values = np.full((adata.n_obs, len(result.factors.shares)), np.nan)
    values[rows] = result.factors.values
    adata.obsm[key] = values
