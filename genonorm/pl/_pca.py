"""The samples on their principal components."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from sklearn.decomposition import PCA

from .._numerics.genes import Genes
from .._store.values.genes import expressed_genes
from .._store.values.lineage import read_prepared
from .._support.errors import InputError
from .._support.matrix import Matrix
from .._support.messages import examples
from .._support.parallel import serial_blas
from .._support.parameters import require_count
from ._coloring import color_samples, or_label
from ._flags import flag_labels, ring_and_name
from ._scales import in_log2
from ._style import DARK_GREY, LITERAL, abridged, figure, labelled_axes, short

_ALL_NAMED = 12


@figure
def pca(
    adata: AnnData,
    *,
    layer: str | None = None,
    color: str | None = None,
    components: tuple[int, int] = (1, 2),
    n_genes: int = 2_000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the samples on two principal components: the directions in which they differ most.

    Samples that lie together are alike. Colour them by a batch or a date, to see whether it explains the groups.

    The samples that :func:`genonorm.tl.sample_qc` flagged are named, the worst twelve if there are more. If it
    has not been run, its checks of the values are made here. In a study of up to twelve samples, all are named.
    The other figures of samples name the same ones, but for those flagged only for their sex.

    Parameters
    ----------
    adata
        Samples by genes. Linear values are logged first. A missing value counts as its gene's mean.
    layer
        The layer to read; `None` is X.
    color
        An obs column to colour the samples by; `None` is the one named in ``uns["label"]``, if any.
    components
        The two to draw, counted from 1.
    n_genes
        How many of the most variable genes to use. They are centred, and not scaled.

    Examples
    --------
    >>> import genonorm as gn
    >>> ax = gn.pl.pca(gn.datasets.leukemia(), color="lineage")
    """
    if np.shape(components) != (2,):
        raise InputError(f"components={components!r} must be two numbers, such as (1, 2).")
    for name, count in (("components", components[0]), ("components", components[1]), ("n_genes", n_genes)):
        require_count(name, count)
    matrix, coloring = read_prepared(adata, layer), color_samples(adata, or_label(adata, color))
    values = _most_variable(in_log2(adata, layer, matrix.values), expressed_genes(adata), n_genes)
    if max(components) > min(values.shape):
        raise InputError(
            f"There is no component {max(components)} of {len(values):,} samples and {values.shape[1]:,} "
            "genes that vary."
        )
    scores, shares = _components(values, max(components))
    empty = np.isnan(values).all(axis=1)
    scores[empty] = np.nan
    x, y = (scores[:, number - 1] for number in components)
    labels = flag_labels(adata, layer, with_sex=True)

    titles = [f"Component {number} ({shares[number - 1]:.0%} of the variance)" for number in components]
    ax = labelled_axes(ax, titles[0], titles[1], (6.0, 4.0))
    order = np.random.default_rng(0).permutation(adata.n_obs)  # so that no class hides another
    size = float(np.clip(300 / np.sqrt(adata.n_obs), 6, 45))
    ax.scatter(x[order], y[order], size, coloring.colors[order], linewidths=0, rasterized=adata.n_obs > 500)
    ax.margins(0.1)
    coloring.add_key(ax)
    if empty.any():
        absent = short(f"Not drawn, having no values: {examples(adata.obs_names[empty], 3)}", 60)
        ax.set_title(absent, loc="left", fontsize="small", color=DARK_GREY, **LITERAL)
    plain = dict(enumerate(abridged(adata.obs_names))) if adata.n_obs <= _ALL_NAMED else {}
    ring_and_name(ax, x, y, labels, plain)
    return ax


def _most_variable(values: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    scales = Genes.standardize(values).scales
    varying = np.flatnonzero((scales > 0) & allowed)
    chosen = np.sort(varying[np.argsort(scales[varying], kind="stable")[:count]])
    return np.asarray(Matrix(values[:, chosen]).in_memory("Lower n_genes.").values, np.float64)


def _components(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples' scores, and each component's share of the variance."""
    model = PCA(count, svd_solver="arpack" if count < min(values.shape) else "full", random_state=0)
    with serial_blas():
        scores = model.fit_transform(np.nan_to_num(values - np.nanmean(values, axis=0), copy=False))
    farthest = scores[np.abs(scores).argmax(axis=0), np.arange(count)]
    return scores * np.where(farthest < 0, -1, 1), model.explained_variance_ratio_
