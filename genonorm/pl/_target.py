"""The target distribution that a normaliser uses."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._store.records import read_record
from ..models import RMA, Suquan
from ..models._base import restore
from ._style import BLUE, DARK_GREY, figure, labelled_axes, legend


@figure
def target(adata: AnnData, key: str = "suquan", *, ax: Axes | None = None) -> Axes:
    """Draw the value that each rank is given. For SUQUAN, the target that it started from is drawn too.

    Parameters
    ----------
    adata
        Data that have been normalised.
    key
        The key of a result of :func:`genonorm.pp.suquan`, :func:`~genonorm.pp.quantile_normalize`,
        :func:`~genonorm.pp.rma` or :func:`~genonorm.pp.apply`. RMA's target is that of the probes, in log2.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.quantile_normalize(adata, key_added="normalized")
    >>> ax = gn.pl.target(adata, "normalized")
    """
    record = read_record(adata, key, "pp.suquan", "pp.quantile_normalize", "pp.rma", "pp.apply")
    model = restore(record["model"], f"uns[{key!r}]")
    of_probes = isinstance(model, RMA)
    values = np.log2(model.target_) if of_probes else model.target_
    ranks = np.arange(1, len(values) + 1) / (len(values) + 1)

    ax = labelled_axes(
        ax, "Rank within a sample, as a quantile", f"Target value{' (log2)' if of_probes else ''}"
    )
    (learned,) = ax.plot(ranks, values, color=BLUE, linewidth=1.6)
    if isinstance(model, Suquan):
        names, lines = [f"Learned ({model.method})"], [learned]
        if model.method != "svd":  # it takes one step, from no start
            lines += ax.plot(ranks, model.start_, color=DARK_GREY, linewidth=1.0, linestyle="--")
            names.append(f"Start ({model.start})" if isinstance(model.start, str) else "Start")
        legend(ax, lines, names, "upper left")
    return ax
