"""The ROC curve of a validation."""

from collections.abc import Mapping
from itertools import cycle

from matplotlib.axes import Axes

from .._support.errors import InputError
from ..evaluate import Validation
from ._style import GUIDE, PALETTE, figure, labelled_axes, legend, short


@figure
def roc(validation: Validation | Mapping[str, Validation], *, ax: Axes | None = None) -> Axes:
    """Draw sensitivity against the false positive rate, over every threshold.

    The dot is where the calls are made, at a probability of 0.5. A dot in a corner of a good curve shows a cohort
    that is shifted from the training one.

    Parameters
    ----------
    validation
        The result of :func:`genonorm.evaluate.validate`, or several by name.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> old, new = adata[::2].copy(), adata[1::2].copy()
    >>> gn.tl.signature(old)
    >>> gn.pl.roc(gn.evaluate.validate(gn.get.model(old, "signature"), new)).get_ylabel()
    'Sensitivity'
    """
    several = validation if isinstance(validation, Mapping) else {"": validation}
    if not several or not all(isinstance(one, Validation) for one in several.values()):
        raise InputError(
            f"Expected the result of evaluate.validate, or a dict of them, not {type(validation).__name__}."
        )
    ax = labelled_axes(ax, "False positive rate (1 - specificity)", "Sensitivity", (4.8, 4.6))
    ax.plot([0, 1], [0, 1], **GUIDE)
    handles, names = [], []
    for (name, one), color in zip(several.items(), cycle(PALETTE)):
        curve, (low, high) = one.roc(), one.auc_interval
        handles += ax.plot(1 - curve["specificity"].to_numpy(), curve["sensitivity"].to_numpy(), color=color)
        ax.plot(1 - one.specificity, one.sensitivity, "o", color=color, markeredgecolor="white", markersize=8)
        names.append(f"{short(name) + ': ' if name else ''}AUC {one.auc:.2f} ({low:.2f} to {high:.2f})")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    below = {"loc": "upper left", "bbox_to_anchor": (0, -0.14), "borderaxespad": 0}
    place = below if len(several) > 1 else {"loc": "lower right"}
    legend(ax, handles, names, title="Dot: the calls, at probability 0.5", **place)
    return ax
