"""What an AnnData's values are: the one place that every step and the run ask."""

from dataclasses import fields
from typing import Any

import numpy as np
from anndata import AnnData

from ..._numerics.scale_decision import decide
from ..._numerics.scales import ABOVE_ANY_LOG, KINDS, Scale
from ..._support.errors import InputError
from ..._support.matrix import Matrix, as_floats
from ..._support.messages import require_choice
from ...models._state import plain
from .genes import ESTIMATED, is_genotypes
from .layers import stored_values
from .probes import has_probes

SCALES = ("auto", "log2", *KINDS)
SCALE = "genonorm_scale"

_NOTES = ("scale", "units")  # where an h5ad file says what X holds
_KEPT = [entry.name for entry in fields(Scale) if entry.compare]


def has_own_scale(adata: AnnData, scale: str) -> bool:
    """Whether these are genotypes or raw probes, about which `scale` can say nothing."""
    require_choice("scale", scale, SCALES)
    if is_genotypes(adata) and scale != "auto":
        raise InputError("Genotypes are never logged.", "Leave out {scale}.")
    if has_probes(adata) and scale != "auto":
        raise InputError("CEL files always give log2 values.", "Leave out {scale}.")
    return is_genotypes(adata) or has_probes(adata)


def read_scale(adata: AnnData, layer: str | None = None, scale: str = "auto", missing: Any = None) -> Scale:
    """What is given, or else what was settled for X, or else what the values show. A doubt is returned, not raised."""
    require_choice("scale", scale, SCALES)
    if layer is None and scale == "auto" and (settled := settled_scale(adata)):
        if missing is None:
            return settled
        scale = settled.kind if adata.uns[SCALE]["was_given"] else scale
    return decide(
        Matrix(as_floats(stored_values(adata, layer)), adata.obs_names, adata.var_names),
        "log" if scale == "log2" else scale,
        _missing_code(missing),
        described=_description(adata) if layer is None else "",
        counted=layer is None and bool(adata.uns.get(ESTIMATED)),
    )


def _missing_code(missing: Any) -> float | str | None:
    if missing is None or str(missing).lower() == "none":
        return None if missing is None else "none"
    try:
        return float(missing)
    except (TypeError, ValueError):
        cause = f"{missing!r} is not a number."
        raise InputError(
            cause, "Give the value that stands for none, or {missing:none}.", about="missing"
        ) from None


def settle_scale(adata: AnnData, scale: Scale, *, was_given: bool) -> None:
    kept = {name: getattr(scale, name) for name in _KEPT}
    adata.uns[SCALE] = plain(kept | {"was_given": was_given, "top": _top(adata, scale)})


def forget_scale(adata: AnnData) -> None:
    """Once X is replaced, nothing that was known of it holds."""
    for key in (SCALE, ESTIMATED, *_NOTES):
        adata.uns.pop(key, None)


def settled_scale(adata: AnnData) -> Scale | None:
    """It outlasts dropping or merging samples, but not an X that has since been logged or unlogged."""
    if (entry := adata.uns.get(SCALE)) is None or adata.X is None:
        return None
    scale = Scale(**plain({name: entry[name] for name in _KEPT if name in entry}))
    then, now = entry["top"], _top(adata, scale)
    has_changed = now < ABOVE_ANY_LOG < then if scale.is_linear else now > then + 0.1 * abs(then)
    return None if has_changed else scale


def _top(adata: AnnData, scale: Scale) -> float:
    if not isinstance(adata.X, np.ndarray):
        return float(np.nanmax(np.asarray(scale.masked(as_floats(adata.X[:8])))))
    return float(np.fmax.reduce(scale.masked(as_floats(adata.X)), axis=None))


def _description(adata: AnnData) -> str:
    """What GEO's fields, or an h5ad file's own note, say of the values."""
    columns = (values for name, values in adata.obs.items() if "data_processing" in str(name))
    texts = [str(text) for values in columns for text in values.unique()[:3]]
    return " ".join([*texts, *(adata.uns[key] for key in _NOTES if isinstance(adata.uns.get(key), str))])
