"""The step that fits a classifier for use on other cohorts."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._store.fingerprints import fingerprint
from .._store.records import describe, new_record
from .._store.samples.labels import Label, column, find_column, read_groups, read_label
from .._store.samples.phenotypes import users_column
from .._store.studies import gene_symbols, informative_genes
from .._store.values.layers import check_key, store
from .._store.values.leakage import supervision
from .._store.values.lineage import read_prepared
from .._support.errors import InputError
from .._support.levels import level_names
from .._support.matrix import Matrix
from .._support.parameters import Seed, as_seed
from ..models import Signature


def signature(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    normalization: str = "suquan",
    study: str | None = None,
    groups: str | ArrayLike | None = None,
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    key_added: str = "signature",
    copy: bool = False,
) -> AnnData | None:
    """Fit a frozen normalisation and ridge logistic regression on all genes, to score other cohorts with.

    Its AUC is cross-validated with every step fitted inside the fold. Take the model with
    :func:`genonorm.get.model`, for :func:`predict` or :func:`genonorm.evaluate.validate`.

    Parameters
    ----------
    adata
        Samples by genes. Genes that are constant, or false in ``var["expressed"]``, are left out.
        ``var["symbol"]`` lets the signature find its genes on other platforms.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``. A sample with a
        missing label is not fitted on.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1.
    normalization, rng
        See :class:`~genonorm.models.Signature`.
    study
        The obs column that names each sample's study, as :func:`genonorm.pp.merge_studies` writes it. Each study
        is standardised by itself and weighs the same, and the AUC is that of each study left out.
    groups
        An obs column, such as the patient, whose samples stay in one fold.
    train
        A boolean obs column or a mask: fit on these samples only.
    layer
        The layer to read, on a log scale and from before SUQUAN; `None` is X.
    key_added
        Where the result goes.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``uns[key_added]``, with the fitted model and its ``"cv_auc"``, which is NaN if a
    class has fewer than five samples or groups; and ``obsm[key_added]``, whose column ``held_out`` is each
    sample's probability from the fold that left it out.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.signature(adata)
    >>> gn.get.model(adata, "signature").cv_auc_ > 0.85
    True
    """
    matrix = read_prepared(adata, layer)
    check_key(adata, key_added, slot="obsm")
    if key_added in adata.obsm and key_added not in adata.uns:
        raise InputError(
            f"obsm[{key_added!r}] is yours, not an earlier signature.", "Choose another {key_added}."
        )
    phenotype = read_label(adata, label, positive, train)
    rows = phenotype.rows
    if (seen := supervision(adata, layer)) and adata.obs_names[rows].isin(seen["samples"]).any():
        raise InputError(
            f"{describe(layer)} comes from a SUQUAN fit that saw these labels, so a cross-validated AUC would leak.",
            "Pass the layer from before SUQUAN: the signature fits its own normalisation.",
        )
    values = matrix.take(rows).in_memory("Or name fewer samples with train=.").values
    genes = informative_genes(adata, layer, rows, values)
    classes = _classes(adata, phenotype)

    model, held_out = Signature(normalization, rng=as_seed(rng)), np.full(adata.n_obs, np.nan)
    held_out[rows] = model.fit_held_out(
        Matrix(values.compress(genes, axis=1), adata.obs_names[rows], adata.var_names[genes]),
        classes[phenotype.is_positive.astype(int)],
        positive=classes[1],
        groups=read_groups(adata, groups, rows),
        study=None if study is None else column(adata.obs, study).iloc[rows],
        symbols=gene_symbols(adata)[genes],
    )
    model.provenance = {
        "layer": layer,
        "label": users_column(adata, phenotype.column),
        "positive": phenotype.positive,
    }
    study, grouping = find_column(adata.obs, study), find_column(adata.obs, groups)
    record = new_record(
        "tl.signature",
        layer=layer,
        label=phenotype.column,
        positive=phenotype.positive,
        samples=adata.obs_names[rows],
        params={"normalization": normalization, "study": study, "groups": grouping},
        cv_auc=model.cv_auc_,
        read=fingerprint(adata, [layer], [phenotype.column, study, grouping], rows=rows),
        model=model.to_state(),
    )
    table = pd.DataFrame({"held_out": held_out}, index=adata.obs_names)
    return store(adata, "obsm", key_added, table, record, copy=copy)


def _classes(adata: AnnData, phenotype: Label) -> np.ndarray:
    """The control and the case, as the column holds them; as text if scikit-learn would take them for amounts."""
    first = [phenotype.rows[np.argmax(phenotype.is_positive == side)] for side in (False, True)]
    values = adata.obs[phenotype.column].iloc[first]
    classes = np.array(values.tolist())
    usable = classes.dtype.kind in "biu" or (classes.dtype.kind == "f" and not (classes % 1).any())
    return classes if usable else level_names(values)
