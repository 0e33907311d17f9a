"""The ROC and Kaplan-Meier curves of a validation, and the Kaplan-Meier curves of a gene."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._store.records import read_record
from .._store.results.gene_tables import tested_samples
from .._store.samples.labels import read_follow_up, stored_follow_up
from .._store.values.layers import check_samples
from .._support.errors import InputError
from ..evaluate import Validation
from ..evaluate._survival import Survival
from ..evaluate._survival import survival as by_score
from ._expression import gene_values
from ._style import BLUE, GUIDE, LITERAL, PALETTE, VERMILION, figure, labelled_axes, legend, short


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
    names = {}
    for (name, one), color in zip(several.items(), cycle(PALETTE)):
        curve, (low, high) = one.roc(), one.auc_interval
        (line,) = ax.plot(1 - curve["specificity"].to_numpy(), curve["sensitivity"].to_numpy(), color=color)
        ax.plot(1 - one.specificity, one.sensitivity, "o", color=color, markeredgecolor="white", markersize=8)
        names[line] = f"{short(name) + ': ' if name else ''}AUC {one.auc:.2f} ({low:.2f} to {high:.2f})"
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    below = {"loc": "upper left", "bbox_to_anchor": (0, -0.14), "borderaxespad": 0}
    place = below if len(several) > 1 else {"loc": "lower right"}
    legend(ax, names, title="Dot: the calls, at probability 0.5", **place)
    return ax


@figure
def survival(validation: Validation, *, ax: Axes | None = None) -> Axes:
    """Draw the share of samples still without the event over time, for those who score low and high.

    A tick marks a sample whose follow-up ended without the event.

    Parameters
    ----------
    validation
        The result of :func:`genonorm.evaluate.validate` with `time` and `event`.

    Examples
    --------
    >>> import genonorm as gn
    >>> import numpy as np
    >>> adata = gn.datasets.leukemia()
    >>> old, new = adata[::2].copy(), adata[1::2].copy()
    >>> new.obs["months"], new.obs["died"] = np.random.default_rng(0).exponential(30, new.n_obs), True  # made up
    >>> gn.tl.signature(old)
    >>> validation = gn.evaluate.validate(gn.get.model(old, "signature"), new, time="months", event="died")
    >>> gn.pl.survival(validation).get_xlabel()
    'months'
    """
    if not isinstance(validation, Validation):
        raise InputError(f"Expected the result of evaluate.validate, not {type(validation).__name__}.")
    if (result := validation.survival) is None:
        raise InputError("This validation has no survival times.", "Validate with {time} and {event}.")
    return _draw(result, ax)


@figure
def kaplan_meier(
    adata: AnnData,
    gene: str,
    time: str | None = None,
    event: str | None = None,
    *,
    event_value: Any = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the survival of the samples with a gene above its median, and of the others.

    The hazard ratio and p-value in the key are those of these two halves, without covariates. The test of
    :func:`genonorm.tl.survival` uses the gene's values themselves.

    Parameters
    ----------
    adata, gene, layer
        See :func:`genonorm.pl.gene`.
    time, event, event_value
        See :func:`genonorm.tl.survival`. By default, those of ``uns["survival"]``, with its samples and layer.

    Examples
    --------
    >>> import genonorm as gn
    >>> import numpy as np
    >>> adata = gn.datasets.leukemia()
    >>> adata.obs["months"], adata.obs["died"] = np.random.default_rng(0).exponential(30, 128), True  # made up
    >>> gn.pl.kaplan_meier(adata, "ABL1", "months", "died").get_xlabel()
    'months'
    """
    check_samples(adata)
    if time is None and event is None:
        record = read_record(adata, "survival", "tl.survival")
        follow_up, layer = stored_follow_up(adata, record["outcome"]), layer or record.get("layer")
        follow_up = follow_up.among(tested_samples(adata, record, "survival")[0])
    else:
        follow_up = read_follow_up(adata, time, event, event_value)
    values, title = gene_values(adata, gene, layer)
    ax = _draw(by_score(follow_up, values), ax)
    ax.set_title(title, loc="right", **LITERAL)
    return ax


def _draw(result: Survival, ax: Axes | None) -> Axes:
    which = "" if result.event.casefold() == "event" else f" ({short(result.event)})"
    ax = labelled_axes(ax, short(result.time, 50), f"Share without the event{which}")
    names = {}
    for group, curve in result.curves.groupby("group", sort=False):
        color = VERMILION if group == result.groups[1] else BLUE
        times, shares, censored = curve[["time", "survival", "censored"]].to_numpy(float).T
        (line,) = ax.step(np.r_[0, times], np.r_[1, shares], where="post", color=color)
        left = censored > 0
        ax.plot(times[left], shares[left], "|", color=color, markersize=5, markeredgewidth=0.7)
        names[line] = f"{short(group)}: {curve['events'].sum():,} events in {curve['at_risk'].iloc[0]:,}"
    low, high = result.hazard_ratio_interval
    ratio = f"Hazard ratio {result.hazard_ratio:.2f} ({low:.2f} to {high:.2f}); " if np.isfinite(high) else ""
    ax.set(xlim=(0, None), ylim=(0, 1.03))
    title = f"{ratio}log-rank p = {result.logrank_pvalue:.2g}"
    legend(ax, names, loc="lower left", title=title, bbox_to_anchor=(0, 1), borderaxespad=0)
    return ax
