"""The steps that take read counts to log2 values."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.formulas import read_formula
from .._numerics.blocks import Blocks
from .._numerics.linear import counts
from .._numerics.linear.model import orthonormal
from .._store.fingerprints import fingerprint, warn_if_stale
from .._store.records import describe, find_record, new_record
from .._store.values.genes import EXPRESSED, expressed_genes
from .._store.values.layers import check_key, read_layer, refuse_empty, store, writable
from .._store.values.lineage import store_layer
from .._store.values.log_layers import library_column
from .._store.values.scale import read_scale
from .._support.columns import column
from .._support.errors import DesignError, InputError, LabelError
from .._support.levels import level_names
from .._support.matrix import Matrix
from .._support.messages import examples, note, warn

_UNUSUAL_FACTOR = 4
_MOST_BLANK = 0.2  # of the genes


def filter_counts(
    adata: AnnData,
    label: str | None = None,
    *,
    design: str | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Mark the genes with enough reads to be tested, by the rule of edgeR's ``filterByExpr``.

    A gene needs 15 reads in all, and 10 reads at the median depth in as many samples as the smallest class
    has; past ten samples, 70% of the rest will do. Which samples have the reads is not looked at, so the filter
    does not bias a test. No gene is removed: later steps leave out those that are not marked. A gene
    with a missing count is set aside, and named.

    Parameters
    ----------
    adata
        Read counts, samples by genes.
    label
        The obs column with the classes, of which there may be any number, or a numeric phenotype. `None`
        reads the one named in ``uns["label"]``; without that, all samples are one class. A sample with a
        missing label is left out.
    design
        In place of `label`, the formula that :func:`genonorm.tl.differential` will get. The smallest class is
        then its smallest cell, so that a gene which only one combination of levels expresses is kept.
    layer, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``var["expressed"]`` and its record, ``uns["expressed"]``.

    Examples
    --------
    >>> import anndata as ad, numpy as np, genonorm as gn
    >>> reads = np.array([[900, 0, 40], [700, 1, 55], [800, 0, 0], [950, 2, 1]])
    >>> adata = ad.AnnData(reads, obs={"treated": [True, True, False, False]})
    >>> gn.pp.filter_counts(adata, "treated")
    >>> adata.var["expressed"].tolist()
    [True, False, True]
    """
    matrix, libraries = _read_counts(adata, layer, expressed_only=False)
    check_key(adata, EXPRESSED, slot="var")
    if label is not None and design is not None:
        raise DesignError("A design takes the place of the label.", "Leave out {label} or {design}.")
    label = adata.uns.get("label") if label is None and design is None else label
    name = None if label is None else str(column(adata.obs, label).name)
    if design is None:
        rows, smallest = _smallest_class(adata, name)
    else:
        formula = read_formula(adata.obs, design)
        rows, smallest = formula.rows, _size_by_leverage(formula.matrix())
    kept = counts.expressed(Blocks(matrix.values, rows, np.arange(adata.n_vars)), libraries[rows], smallest)
    kept = _without_blanks(matrix, kept)
    if not kept.any():
        raise InputError(
            f"No gene of {describe(layer)} has ten reads in {np.ceil(smallest):.0f} samples.",
            "Check that these are read counts of bulk samples.",
        )
    note(f"{kept.sum():,} of the {len(kept):,} genes have enough reads to be tested.")
    read = fingerprint(adata, [layer]) | {"expressed": None}  # the mask that this one replaces was not read
    record = new_record(
        "pp.filter_counts", layer=layer, label=name, design=design, smallest_class=smallest, read=read
    )
    return store(adata, "var", EXPRESSED, kept, record, copy=copy)


def log_cpm(
    adata: AnnData, *, layer: str | None = None, key_added: str = "log_cpm", copy: bool = False
) -> AnnData | None:
    """Take read counts to log2 counts per million: ``log2((count + 0.5) / (library + 1) * 1e6)``.

    A sample's library is its reads in the expressed genes, times its TMM factor, which keeps a few abundant
    genes from making all others look lower. Run :func:`filter_counts` first. Genes that it did not mark get
    values too, and later steps leave them out. :func:`genonorm.tl.differential` weights this layer's values by
    their precision.

    Parameters
    ----------
    adata
        Read counts, samples by genes: whole, estimated, or logged as log2(count + 1). A Dask array gives a lazy layer.
    layer, key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]``, the libraries in ``obs[key_added + "_library_size"]``,
    and ``uns[key_added]``, which holds the ``reads`` and ``tmm_factors`` that they are the product of.

    Examples
    --------
    >>> import anndata as ad, numpy as np, genonorm as gn
    >>> reads = np.array([[100, 200, 300, 400], [200, 400, 600, 800]])
    >>> adata = ad.AnnData(reads)
    >>> gn.pp.log_cpm(adata)
    >>> adata.layers["log_cpm"][:, 0].round(1).tolist()
    [16.6, 16.6]
    """
    matrix, _ = _read_counts(adata, layer, expressed_only=True)
    if (find_record(adata, EXPRESSED) or {}).get("layer") == layer:
        warn_if_stale(adata, EXPRESSED)
    check_key(adata, key_added, source=layer)
    kept = expressed_genes(adata) & np.asarray(matrix.values.max(axis=0) > 0)
    reads, factors = counts.tmm(matrix.values, np.flatnonzero(kept))
    if (odd := np.abs(np.log(factors)) > np.log(_UNUSUAL_FACTOR)).any():
        warn(
            f"The reads of {examples(adata.obs_names[odd])} are spread over the genes very unlike the other "
            f"samples': their TMM factors are more than {_UNUSUAL_FACTOR} times from 1.",
            "Check that they are the same tissue, and that their libraries did not fail.",
        )
    out, values = writable(adata, copy=copy), counts.log_cpm(matrix.values, reads * factors)
    entries = {"samples": adata.obs_names, "reads": reads, "tmm_factors": factors}
    store_layer(out, key_added, values, "pp.log_cpm", layer, **entries, copy=False)
    out.obs[library_column(key_added)] = reads * factors
    return out if copy else None


def _read_counts(adata: AnnData, layer: str | None, *, expressed_only: bool) -> tuple[Matrix, np.ndarray]:
    """The checked counts, and each sample's reads."""
    matrix, scale = read_layer(adata, layer), read_scale(adata, layer)
    if scale.fault:
        raise scale.fault
    matrix = replace(matrix, values=scale.to_counts(matrix.values))
    genes = 1.0 * expressed_genes(adata) if expressed_only else np.ones(adata.n_vars)
    libraries, least, whole = counts.by_sample(partial(_survey, genes), matrix.values).T
    if (bad := adata.obs_names[least < 0]).size:
        raise InputError(
            f"{describe(layer)} holds negative values, in {examples(bad)}, so these are not read counts.",
            "If they are logged already, test them as they are.",
            run_remedy="If they are logged already, pass {scale:log}.",
        )
    if (bad := adata.obs_names[whole == 0]).size and not scale.is_counts:
        raise InputError(
            f"{describe(layer)} holds fractions, in {examples(bad)}, and does not look like estimated counts.",
            "TPM, FPKM and intensities need pp.log2. If they are counts, put them in X and call pp.set_scale with "
            "{scale:counts}.",
        )
    refuse_empty(adata.obs_names[libraries == 0], "reads")
    return matrix, libraries


def _survey(genes: np.ndarray, block: np.ndarray) -> np.ndarray:
    if np.isnan(least := block.min(axis=1)).any():
        least = (block := np.nan_to_num(block)).min(axis=1)
    whole = (block == np.rint(block)).all(axis=1)
    return np.column_stack([np.einsum("ij,j->i", block, genes), least, whole])


def _without_blanks(matrix: Matrix, kept: np.ndarray) -> np.ndarray:
    """A library is the sum of its genes, so each must have a count in every sample."""
    blank = np.isnan(np.asarray(matrix.values.max(axis=0)))
    if not blank.any():
        return kept
    assert matrix.genes is not None
    per_sample = np.asarray(np.isnan(matrix.values).sum(axis=1))
    worst = examples(matrix.sample_names(np.argsort(-per_sample)[: np.count_nonzero(per_sample)]), 3)
    if blank.mean() > _MOST_BLANK:
        raise InputError(
            f"{blank.mean():.0%} of the genes have a missing count, most of all in {worst}.",
            "Fill in 0 where no read was seen, or drop those samples.",
            run_remedy="Fill in 0 where no read was seen, leave those samples out with {exclude}, or for intensities "
            "pass {scale:linear}.",
        )
    warn(
        f"{blank.sum():,} gene(s) have a missing count, in {worst}, and are set aside: "
        f"{examples(matrix.genes[blank], 10)}.",
        "If no read was seen there, fill in 0.",
    )
    return kept & ~blank


def _size_by_leverage(columns: np.ndarray) -> float:
    """A sample's leverage is 1 / the size of its class."""
    basis = orthonormal(columns / np.maximum(np.abs(columns).max(axis=0), 1e-300))
    return float(1 / np.sum(basis**2, axis=1).max())


def _smallest_class(adata: AnnData, name: str | None) -> tuple[np.ndarray, float]:
    if name is None:
        note(
            "No label was given, so a gene must have reads in most samples.",
            "To keep the genes that only one class expresses, pass {label}.",
        )
        return np.arange(adata.n_obs), adata.n_obs
    names = level_names(adata.obs[name])
    if not (rows := np.flatnonzero(names != "")).size:
        raise LabelError(f"The label {name!r} is missing for every sample.")
    sizes = np.unique(names[rows], return_counts=True)[1]
    if sizes.min() == 1 and len(sizes) > 2 and pd.api.types.is_numeric_dtype(adata.obs[name]):
        numbers = adata.obs[name].iloc[rows].to_numpy(float)
        return rows, _size_by_leverage(np.column_stack([np.ones(len(rows)), numbers - numbers.mean()]))
    return rows, int(sizes.min())
