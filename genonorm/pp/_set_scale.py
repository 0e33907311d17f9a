"""Settling what the values are."""

import numpy as np
from anndata import AnnData

from .._numerics.scales import Scale
from .._store.values.layers import read_layer, refuse_empty, writable
from .._store.values.scale import SCALE, has_own_scale, read_scale, settle_scale, settled_scale
from .._support.messages import note, warn

_TAKEN_AS = {
    "counts": ("RNA-seq counts", "and are filtered, and scaled by TMM to log2 CPM"),
    "log_counts": ("logged RNA-seq counts", "so they are unlogged, filtered, and scaled by TMM to log2 CPM"),
    "linear": ("linear", "so log2 is taken, with a floor of {floor:g}"),
    "log": ("logged", "and fold changes assume base 2"),
    "log10": ("log10", "and are converted to log2"),
    "ln": ("natural logs", "and are converted to log2"),
    "zscores": ("z-scores", "so they are tested as they are. Effects are in sd, and are no fold changes"),
    "plain": (
        "no logarithms",
        "and are tested as they are. Effects are plain differences, and no fold changes",
    ),
}
_OTHERWISE = {
    "counts": "If they are intensities, TPM or FPKM, pass {scale:linear}.",
    "log_counts": "To use them as they are, pass {scale:log}.",
    "linear": "If they are read counts, pass {scale:counts}; if they are logged, {scale:log}.",
    "log": "For another base, pass {scale:log10} or {scale:ln}; if they are not logged, {scale:linear}.",
    "plain": "To compare them as ratios, pass {scale:linear}.",
}


def set_scale(
    adata: AnnData, scale: str = "auto", *, missing: float | str | None = None, copy: bool = False
) -> AnnData | None:
    """Settle what the values in X are, and say so. Later steps follow it, and X stays as it is.

    Without this, each step comes to the same decision by itself. Use it to see that decision, or to overrule it.

    Parameters
    ----------
    adata
        Samples by genes.
    scale
        ``"counts"``, whole or estimated, and ``"log_counts"``, which is log2(count + 1), go to
        :func:`filter_counts` and :func:`log_cpm`. ``"linear"`` (intensities, TPM, ratios), ``"log10"`` and
        ``"ln"`` go to :func:`log2`. ``"log"`` or ``"log2"`` is ready to test. So are ``"zscores"`` and
        ``"plain"``, whose differences are no fold changes. ``"auto"`` decides from the values and from what
        their source says, and raises an error where two readings are likely.
    missing
        A number that stands for a missing value, such as -999, or ``"none"``. By default, zeros far below all
        other intensities are missing, and any other such code is an error that names it.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``uns["genonorm_scale"]``, whose ``kind`` is the scale.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> adata.X = 2**adata.X
    >>> gn.pp.set_scale(adata)
    >>> adata.uns["genonorm_scale"]["kind"]
    'linear'
    """
    if has_own_scale(adata, scale):
        return writable(adata, copy=True) if copy else None
    if not (matrix := read_layer(adata, None)).lazy and adata.n_vars > 1:
        counts = np.array([np.count_nonzero(~np.isnan(row)) for row in matrix.values])
        refuse_empty(adata.obs_names[counts < 2], "values")
    given = scale != "auto" or bool(settled_scale(adata) and adata.uns[SCALE]["was_given"])
    found = read_scale(adata, None, scale, missing)
    if problem := found.fault or found.doubt:
        raise problem
    _say(found, given=given)
    if found.missing is not None:
        cause = f"The value {found.missing:g} is taken as missing."
        note(cause, "If it is a measurement, pass {missing:none}." if missing is None else "")
    if found.seems_otherwise:
        looks = "logged already" if found.is_linear else "linear"
        warn(f"The values look {looks}.", "Check their source, or leave out {scale}.")
    out = writable(adata, copy=copy)
    settle_scale(out, found, was_given=given)
    return out if copy else None


def _say(scale: Scale, *, given: bool) -> None:
    what, how = _TAKEN_AS[scale.kind]
    if scale.kind == "counts" and scale.has_fractions:
        what = f"estimated {what}"
    elif not scale.has_levels:
        what = {"linear": "ratios", "log": "log ratios or centred logs"}.get(scale.kind, what)
    why = ", as you said" if given else ", as their source says" if scale.is_stated else ""
    cause = f"The values are taken as {what}{why}, {how.format(floor=scale.floor)}."
    remedy = "" if given else _OTHERWISE.get(scale.kind, "If they are log2, pass {scale:log}.")
    if scale.kind == "plain" and not given:
        warn(cause, remedy)
    else:
        note(cause, remedy)
