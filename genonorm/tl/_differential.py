"""The step that asks which genes differ, by how much, and whether hidden factors could explain it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.linear_designs import linear_design
from .._design.plans import Plan
from .._design.repeats import are_blocks
from .._store.results.linear_fits import check_fit_keys, store_findings
from .._store.samples.labels import read_groups, read_plan, require_one_column
from .._store.samples.repeats import groups_to_use
from .._store.values.layers import check_samples
from .._store.values.log_layers import has_fold_changes
from .._support.columns import column, column_names, find_column, is_none
from .._support.errors import InputError
from .._support.messages import note
from .._support.parameters import require_number
from ._linear_tests import linear_tests


def differential(
    adata: AnnData,
    label: str | Sequence[str] | None = None,
    *,
    positive: Any = None,
    negative: Any = None,
    numeric: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
    batch: str | Sequence[str] = (),
    paired: str | None = None,
    groups: str | ArrayLike | None = None,
    design: str | None = None,
    contrast: Any = None,
    min_log2fc: float | None = None,
    n_factors: int | None = None,
    trend: bool | None = None,
    layer: str | None = None,
    key_added: str = "differential",
    copy: bool = False,
) -> AnnData | None:
    """Test each gene for a difference, with its log2 fold change; then again, allowing for hidden factors.

    Each gene is regressed on the design, and the variances are shrunk together: ``s^2`` on ``d`` degrees of
    freedom becomes ``(d0 s0^2 + d s^2) / (d0 + d)``, as in limma. The second test adds factors found in what
    the design leaves unexplained. Where a few samples carry a comparison, or noisier ones, both tests also allow
    for the spread of those very samples. Read the result with :func:`genonorm.get.top_genes`,
    :func:`genonorm.get.comparisons` and :func:`genonorm.get.factors`.

    Parameters
    ----------
    adata
        Samples by genes, in log2, with or without missing values. A Dask array is read in blocks of genes.
    label
        The obs column with the classes or the number; `None` reads the one named in ``uns["label"]``. Several
        classes are fitted once, for the test of any difference and for every pair; beyond six, for each against
        the rest. Two columns are crossed, for the classes that differ in one of them, and the interaction. A
        sample with a missing label is left out, and so is a class of one among several.
    positive, negative
        The class of the cases and of the controls, or a list of classes to pool. Two classes need one of them,
        unless the column is boolean, 0/1 or -1/+1. `negative` alone compares each other class with that one.
    numeric
        Columns to fit as a straight line, though they hold a few whole numbers. Otherwise such a label is taken
        as classes, and such a column that is named like a batch as categories.
    covariates
        Numeric or categorical obs columns to adjust for. A few samples that lack one are left out.
    batch
        Obs columns of batches, whose values are always categories. Any other recorded batch or scan date is
        fitted too, if it is tied to the outcome and most samples can be compared within it. ``"none"`` fits none.
    paired
        An obs column, such as the patient, within which the comparison is made.
    groups
        An obs column that marks the repeated samples of a patient. Those of one condition are averaged, as
        they are within a pair, and a patient's conditions are then compared with each other. Where patients
        are compared too, they share one correlation, pooled over the genes. `None` looks for repeats, as
        :func:`genonorm.pp.merge_replicates` does, and ``"none"`` averages nothing.
    design
        In place of `label`, a formula of obs columns, such as ``"~ genotype * treatment + age"``. A column
        may be wrapped in ``C()`` for categories, ``log()``, ``log2()``, ``log10()`` or ``sqrt()``. It is never
        run as code.
    contrast
        What to test; by default the design's last term. As text: ``"group[B] - group[A]"``; a column, for
        its slope or for any difference between its levels; an interaction, ``"genotype:treatment"``; or
        several joined by commas, for one F test. Also ``["group", "B", "A"]``, or weights for the design's
        coefficients: a vector, a mapping by name, or a matrix with one contrast a row. Each entry of a list is a
        comparison of its own; beside `label`, one more.
    min_log2fc
        Test whether a gene changes by more than this, as limma's ``treat`` does. An F test takes no threshold.
    n_factors
        The number of hidden factors. `None` estimates it, and 0 leaves the second test out.
    trend
        Let the variance that genes are shrunk towards depend on their mean expression. `None` does so
        for RNA-seq that is not counts, such as TPM.
    layer
        The layer to read; `None` is X. One from :func:`genonorm.pp.log_cpm` gets precision weights. One that
        has seen the labels, has been corrected, or is not logged is refused.
    key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes the gene table, ``varm[key_added]``: ``mean``, ``log2fc`` (for a number, the slope)
    with ``se`` and its 95% interval ``ci_low`` and ``ci_high``, the moderated ``t``, ``df``, ``pvalue`` and
    ``qvalue``; and the same given the factors, as ``log2fc_factors`` and so on. An F test adds ``F`` and
    ``F_factors``, and has NaN for fold changes and t. A constant or unexpressed gene has NaN throughout. Also
    writes the factors, ``obsm[key_added + "_factors"]``, and the record, ``uns[key_added]``. With several
    comparisons this is their joint test, and each has all three under a key of its own.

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
    require_one_column(paired)
    require_number("min_log2fc", 0 if min_log2fc is None else min_log2fc, zero=True)
    if not isinstance(trend, bool | np.bool_ | None):
        raise InputError(f"trend={trend!r} must be True or False.")
    plan = read_plan(
        adata,
        label,
        positive=positive,
        negative=negative,
        design=design,
        contrast=contrast,
        numeric=numeric,
        covariates=covariates,
    )
    check_fit_keys(adata, key_added, len(plan.parts))
    if min_log2fc:
        _check_threshold(plan, min_log2fc, has_fold_changes(adata, layer))
    names, numbers = column_names(adata.obs, covariates), column_names(adata.obs, numeric)
    merge, groups = not is_none(adata.obs, groups), groups_to_use(adata, groups, plan.compared, layer, paired)
    merge &= groups is not None or paired is None or not are_blocks(column(adata.obs, paired))
    repeats = read_groups(adata, groups, plan.rows)
    linear = linear_design(adata.obs, plan, names, batch, paired, repeats, numeric=numbers, merge=merge)
    params = {
        "covariates": np.array(names, str),
        "batch": np.array(linear.batches["fitted"], str),
        "paired": paired,
        "groups": find_column(adata.obs, groups),
        "min_log2fc": min_log2fc,
        "n_factors": n_factors,
        "trend": trend,
    }
    findings = linear_tests(adata, "tl.differential", linear, layer, params)[1]
    return store_findings(adata, key_added, findings, plan.rows, copy=copy)


def _check_threshold(plan: Plan, min_log2fc: float, is_log2: bool) -> None:
    if not is_log2:
        raise InputError(
            "The values are not on a log2 scale, so they have no fold change.", "Leave out {min_log2fc}."
        )
    if not any(each.outcome.is_signed for each in plan.comparisons):
        raise InputError(
            f"The test of {plan.main.description} has no fold change.",
            "Leave out {min_log2fc}, or give {contrast} two groups to compare.",
        )
    joint = " The joint test of all comparisons has no threshold." if plan.parts else ""
    note(f"Genes are tested for a log2 change of more than {min_log2fc:g}.{joint}")
