"""The step that finds the genes associated with the phenotype."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._store.fingerprints import fingerprint
from .._store.gene_tables import BEYOND_KINSHIP, Columns, qvalues, store_gene_table
from .._store.kinships import DEFAULT_KEY, selector_recipes
from .._store.labels import Label, read_groups, read_label, training_rows
from .._store.layers import check_key, read_layer, store
from .._store.leakage import supervision
from .._store.records import describe, new_record
from .._store.selectors import input_checksums, read_inputs
from .._support.messages import examples, warn
from .._support.parameters import Seed, as_names, as_seed
from ..models import CorrelatedProbit
from ._kinship import compute


def correlated_probit(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    kinship: str | Sequence[str] | None = DEFAULT_KEY,
    lambda0: float = 1.0,
    lambda1: float | Sequence[float | None] | None = None,
    structure: bool = True,
    covariates: str | Sequence[str] = (),
    alpha: float | None = None,
    n_genes: int | None = None,
    solver: str = "newton",
    groups: str | ArrayLike | None = None,
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    key_added: str = "correlated_probit",
    copy: bool = False,
) -> AnnData | None:
    """Test each gene against the phenotype once the kinship is accounted for, and fit a sparse predictor.

    The model is ``y = sign(Z b + X w + e)`` with ``e ~ N(0, lambda0 I + sum lambda1 K)``. Read the result with
    :func:`genonorm.get.top_genes`.

    Parameters
    ----------
    adata
        Samples by genes, normalised and on a log scale. A Dask array is read in blocks of genes.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``. A sample with a
        missing label is not fitted on.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1.
    kinship
        A key of obsp, several, or `None` for plain sparse probit. A missing ``"kinship"`` is computed first.
    lambda1
        One weight per kinship; `None` estimates it.
    lambda0, structure, alpha, n_genes, solver, rng
        See :class:`~genonorm.models.CorrelatedProbit`.
    covariates
        Numeric or categorical obs columns, fitted without a penalty.
    groups
        An obs column, such as the patient, whose samples stay in one fold. It does not change the tests:
        for that, add a kinship with ``kind="group"``.
    train
        A boolean obs column or a mask: fit on these samples only.
    layer
        The layer to read; `None` is X.
    key_added
        Where the result goes.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes the gene table, ``varm[key_added]``, and ``uns[key_added]``, which holds the
    fitted model; also ``obsp["kinship"]`` and ``uns["kinship"]`` if they were computed here.

    Warns
    -----
    ConfoundingWarning
        When the phenotype cannot be told from a main axis of the kinship.
    """
    matrix = read_layer(adata, layer)
    check_key(adata, key_added, slot="varm")
    phenotype, keys, names = (
        read_label(adata, label, positive, train),
        as_names(kinship),
        as_names(covariates),
    )
    if len(set(keys)) < len(keys) or key_added in keys:
        raise ValueError(f"The kinships {examples(keys)} and key_added={key_added!r} must all differ.")
    if lambda1 is not None and len(keys) > 1 and np.isscalar(lambda1):
        raise ValueError(
            f"lambda1 has 1 weight for {len(keys)} kinships. Give one for each; None estimates it."
        )
    rows, codes = phenotype.rows, read_groups(adata, groups, phenotype.rows)
    model = CorrelatedProbit(
        lambda0=lambda0, lambda1=lambda1, structure=structure, alpha=alpha, n_genes=n_genes, solver=solver
    ).set_params(rng=as_seed(rng))
    model._settings()

    recipes = selector_recipes(adata, keys, layer)
    computed = None
    if DEFAULT_KEY in keys and DEFAULT_KEY not in adata.obsp:
        check_key(adata, DEFAULT_KEY, slot="obsp")
        computed = compute(adata, recipes[keys.index(DEFAULT_KEY)], training_rows(adata, train))
    inputs = read_inputs(adata, matrix, layer, rows, recipes, names)
    _warn_if_labels_reused(adata, layer, phenotype)
    model.set_params(linear_kinship=any(entry["own"] for entry in inputs.stored))
    model._fit(
        matrix, inputs.genes, phenotype.is_positive, inputs.kinships, inputs.stored, inputs.covariates, codes
    )

    record = new_record(
        "tl.correlated_probit",
        layer=layer,
        label=phenotype.column,
        positive=phenotype.positive,
        samples=adata.obs_names[rows],
        is_positive=phenotype.is_positive,
        groups=codes,
        params={"kinship": np.array(keys, str), "covariates": np.array(names, str), "groups": _name(groups)},
        checksums=input_checksums(inputs, model),
        read=fingerprint(adata, [layer], [phenotype.column, *names], rows=rows),
        model=model._state(),
    )
    steps = {BEYOND_KINSHIP: Columns("z", unadjusted="z_unadjusted")}
    out = store_gene_table(adata, key_added, _gene_table(model, adata.var_names), record, steps, copy=copy)
    if computed is not None:
        store(adata if out is None else out, "obsp", DEFAULT_KEY, *computed, copy=False)
    return out


def _name(groups: object) -> str | None:
    return groups if isinstance(groups, str) else None


def _warn_if_labels_reused(adata: AnnData, layer: str | None, phenotype: Label) -> None:
    seen = supervision(adata, layer)
    if seen is None or not adata.obs_names[phenotype.rows].isin(seen["samples"]).any():
        return
    if seen["method"] == "svd":
        warn(
            f"{describe(layer)} comes from SUQUAN's {seen['method']!r} method, fitted on these samples' labels. "
            "With permuted labels, p-values from such a layer are not calibrated, so do not trust this list. "
            "Use method='anchored' with one pass, or pp.quantile_normalize."
        )


def _gene_table(model: CorrelatedProbit, genes: pd.Index) -> pd.DataFrame:
    pvalues = 2 * ndtr(-np.abs(model.z_))
    columns = {"z": model.z_, "pvalue": pvalues, "qvalue": qvalues(pvalues), "coef": model.coef_}
    columns |= {"z_unadjusted": model.z_unadjusted_, "confounding": model.confounding_}
    return pd.DataFrame(columns, index=genes).assign(stability=np.nan)
