"""The step that takes batches and hidden factors out of a layer, for plots and export."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from .._design.batches import indicators
from .._design.covariates import covariate_table
from .._design.formulas import quoted, read_formula
from .._numerics.blocks import Blocks
from .._numerics.linear.least_squares import coefficients, fit
from .._numerics.linear.model import Model
from .._numerics.quality.ties import tie
from .._store.fingerprints import fingerprint, require_current
from .._store.records import Record
from .._store.results.linear_fits import read_factors
from .._store.values.layers import check_key, placed
from .._store.values.lineage import read_prepared, store_layer
from .._store.values.log_layers import require_logged
from .._support.columns import column_names, find_column
from .._support.errors import DesignError
from .._support.levels import level_names
from .._support.matrix import is_lazy
from .._support.messages import examples, note, warn
from .._support.parallel import serial_blas, spans
from .._support.parameters import as_names

_TIED = 0.2  # the share of a label that the batches explain, beyond chance, from which it is worth a warning


def remove_batch(
    adata: AnnData,
    batch: str | Sequence[str] | None = None,
    *,
    factors: str | bool | None = None,
    keep: str | Sequence[str] | None = None,
    layer: str | None = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Subtract each gene's batch effects and hidden factors, for plots and export. Never test the result.

    Each gene is regressed on what is removed together with what is kept, as in limma's ``removeBatchEffect``.
    The layer looks cleaner than the data are, so :func:`genonorm.tl.differential` refuses it: give that the
    batch as a covariate.

    Parameters
    ----------
    adata
        Samples by genes, in log2. A Dask array gives a lazy layer.
    batch
        One or more obs columns. Each is taken as categories, unless it holds numbers that are fractions or
        that mostly occur once, which are removed as a straight line.
    factors
        The key of a result of :func:`genonorm.tl.differential`, or `True` for ``"differential"``, whose hidden
        factors are removed. What it tested is kept.
    keep
        The obs columns, or a formula, whose effects must survive: usually the label. A sample that lacks
        one is corrected but not fitted on.
    layer, key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]`` and its record, ``uns[key_added]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.remove_batch(adata, "lineage", keep="bcr_abl")
    >>> adata.layers["corrected"].shape
    (128, 12625)
    """
    matrix = read_prepared(adata, layer)
    check_key(adata, key_added, source=layer)
    if not isinstance(factors, str | bool | None):
        raise DesignError(
            f"The factors must be named by the key of a result, not given as {type(factors).__name__}.",
            "Put other numbers in obs, and name them in {batch}.",
        )
    names, key = column_names(adata.obs, batch), "differential" if factors is True else factors or None
    if not names and key is None:
        raise DesignError(
            "There is nothing to remove.", "Pass {batch}, or {factors:True} after tl.differential."
        )
    require_logged(adata, layer)
    kept, read = _kept(adata, keep)
    removed = np.hstack([np.empty((adata.n_obs, 0)), *(_batch_columns(adata, name) for name in names)])
    hidden = np.empty((adata.n_obs, 0))
    if key is not None:
        require_current(adata, key)
        stored = read_factors(adata, key)
        hidden = placed(stored.values - stored.values.mean(axis=0), stored.rows, adata.n_obs)
        # The factors are orthogonal to the test's covariates, so beside `directions` those need no columns.
        tested = stored.tested if names else stored.directions
        kept = np.hstack([kept, placed(tested, stored.rows, adata.n_obs)])
    rows = np.flatnonzero(~np.isnan(kept).any(axis=1))
    removed = np.hstack([_independent(removed), hidden])
    model = Model(kept[rows], removed[rows])
    if not model.estimable or model.df < 1:
        raise DesignError(
            f"What is removed ({examples([*names, *as_names(key)])}) cannot be told from what is kept: it tells "
            "the same, or one of its batches has no labelled sample, or it leaves no degrees of freedom.",
            "Remove less, or keep less.",
        )
    if keep is None and key is None:
        _warn_if_label_is_lost(adata, removed)
    with serial_blas():
        values = _corrected(matrix.values, rows, model, removed) if removed.size else matrix.values.copy()

    entries: Record = {
        "params": {"batch": np.array(names, str), "factors": key, "keep": np.array(read, str)},
        "n_removed": removed.shape[1],
        "read": fingerprint(adata, [layer], [*names, *read]),
    }
    if removed.size and (read or key):
        entries["supervision"] = {"samples": adata.obs_names[rows], "method": "remove_batch"}
    return store_layer(adata, key_added, values, "pp.remove_batch", layer, **entries, copy=copy)


def _kept(adata: AnnData, keep: Any) -> tuple[np.ndarray, list[str]]:
    ones = np.ones((adata.n_obs, 1))
    if not (names := as_names(keep)):
        return ones, []
    if not isinstance(keep, str) or find_column(adata.obs, keep):
        keep = " + ".join(map(quoted, column_names(adata.obs, names)))
    formula = read_formula(adata.obs, keep)
    design = formula.matrix()
    design /= np.maximum(np.abs(design).max(axis=0), 1e-300)
    return np.hstack([ones, placed(design, formula.rows, adata.n_obs)]), formula.columns


def _batch_columns(adata: AnnData, name: str) -> np.ndarray:
    """Columns that sum to zero over the batches, so that each gene ends at the mean of its batches."""
    values = covariate_table(adata.obs, [name])[name]
    names = level_names(values)
    if (missing := adata.obs_names[names == ""]).size:
        raise DesignError(
            f"The batch {name!r} is missing for {examples(missing)}.", "Fill it in, or drop them."
        )
    levels = np.unique(names)
    if len(levels) > 2 and values.dtype.kind in "iuf":
        numbers = values.to_numpy(float)[:, None]
        if (numbers % 1).any() or len(levels) > len(names) / 2:
            note(f"{name!r} is taken as a quantity, and its straight-line effect is removed.")
            return (numbers - numbers.mean()) / numbers.std()
        note(f"The {len(levels)} whole numbers of {name!r} are taken as codes of batches.")
    return 1.0 * (names[:, None] == levels[:-1]) - (names[:, None] == levels[-1])


def _independent(columns: np.ndarray) -> np.ndarray:
    """Without the columns that add nothing, as a site does not to the batches that lie within it."""
    kept = np.ones((len(columns), 1))
    for values in columns.T[:, :, None]:
        if Model(kept, values).estimable:
            kept = np.hstack([kept, values])
    return kept[:, 1:]


def _warn_if_label_is_lost(adata: AnnData, removed: np.ndarray) -> None:
    if (label := find_column(adata.obs, adata.uns.get("label"))) is None:
        return
    rows = (names := level_names(adata.obs[label])) != ""
    classes = indicators(names[rows])
    if classes.shape[1] == 2 and tie(classes, removed[rows], np.ones((len(classes), 1))).share > _TIED:
        cause = f"The batches hold unequal shares of the classes of {label!r}, so part of its effect goes with them."
        warn(cause, "Pass {keep:{label}} to protect it.", label=label)


def _corrected(values: Any, rows: np.ndarray, model: Model, removed: np.ndarray) -> Any:
    genes = np.arange(values.shape[1])
    effects = np.nan_to_num(coefficients(Blocks(values, rows, genes), model))
    if np.isnan(removed).any():
        removed = _with_all_factors(values, rows, model, removed, effects)
    if is_lazy(values):
        import dask.array

        left = dask.array.from_array(removed, (values.chunks[0], -1))
        return (values - left @ dask.array.from_array(effects, (-1, values.chunks[1]))).astype(values.dtype)
    out = np.empty(values.shape, values.dtype)
    for part in spans(len(out), 32):
        out[part] = values[part] - removed[part] @ effects
    return out


def _with_all_factors(
    values: Any, rows: np.ndarray, model: Model, removed: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    """A sample that the factors were not found on gets its own by regression across the genes."""
    genes, unknown = np.arange(values.shape[1]), np.isnan(removed).any(axis=0)
    others, blocks = np.flatnonzero(np.isnan(removed).any(axis=1)), Blocks(values, rows, genes)
    variances = fit(blocks, model).variance
    weights = np.nan_to_num(1 / (variances + np.nanmedian(variances) / 10))
    left, sizes, _ = np.linalg.svd(model.nuisance - model.nuisance.mean(axis=0), full_matrices=False)
    free = np.column_stack([np.ones(len(rows)), left[:, sizes > 1e-8]])
    kept = np.nan_to_num(coefficients(blocks, Model(model.tested, free)))
    loadings = np.vstack([effects[unknown], kept[1:]])
    known = removed[np.ix_(others, ~unknown)]
    products = Blocks(values, others, genes).total(
        partial(_projected, known), kept[0], effects[~unknown], loadings * weights
    )
    scores = np.linalg.lstsq(loadings * weights @ loadings.T, products.T)[0]
    removed = removed.copy()
    removed[np.ix_(others, unknown)] = scores[: unknown.sum()].T
    return removed


def _projected(
    known: np.ndarray, block: np.ndarray, means: np.ndarray, effects: np.ndarray, loadings: np.ndarray
) -> np.ndarray:
    return np.nan_to_num(block - means - known @ effects) @ loadings.T
