"""Reading a layer, and writing a step's result so that the input never changes."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._support.errors import InputError, NotFoundError
from ..._support.matrix import Matrix, as_floats, is_lazy
from ..._support.messages import examples
from ..fingerprints import stamp, warn_if_stale
from ..records import STEP, is_record

_USED_BY_DATA_SETS = ("label", "positive", "citation")


def layer_names(adata: AnnData) -> list[str]:
    return [name for name in adata.layers if name is not None]


def has_values(adata: AnnData, layer: str | None) -> bool:
    return layer in layer_names(adata) if layer else adata.X is not None


def is_copy(values: Any, other: Any) -> bool:
    """Told by the first samples, or of Dask arrays by their names."""
    if is_lazy(values) or is_lazy(other):
        return is_lazy(values) and is_lazy(other) and values.name == other.name
    return np.allclose(as_floats(values[:2]), as_floats(other[:2]), rtol=1e-6, atol=0, equal_nan=True)


def check_samples(adata: AnnData) -> None:
    if not isinstance(adata, AnnData):
        raise ValueError(f"Expected an AnnData, not {type(adata).__name__}. For arrays, use genonorm.models.")
    if 0 in adata.shape:
        raise ValueError(f"The data have {adata.n_obs} samples and {adata.n_vars} genes. Check your filters.")
    if not adata.obs_names.is_unique:
        raise InputError(
            f"The sample names {examples(adata.obs_names[adata.obs_names.duplicated()].unique())} are duplicated.",
            "Drop the repeats, or call obs_names_make_unique().",
            run_remedy="Drop the repeats, or rename them.",
        )


def refuse_empty(samples: pd.Index, lacking: str) -> None:
    if samples.size:
        cause = f"The samples {examples(samples)} have no {lacking}."
        raise InputError(cause, "Drop them.", run_remedy="Pass {exclude:{name}}.", name=samples[0])


def stored_values(adata: AnnData, layer: str | None) -> Any:
    names = layer_names(adata)
    if layer is not None and layer not in names:
        choices = f"The layers are {examples(names, 20)}" if names else "There are no layers"
        raise NotFoundError(
            f"There is no layer {layer!r}.",
            "{choices}; layer=None reads X.",
            run_remedy="{choices}; without {layer}, X is read.",
            choices=choices,
        )
    values = adata.X if layer is None else adata.layers[layer]
    if values is None:
        raise InputError(
            "X is empty.",
            "Name a layer with {layer}; there are {names}.",
            names=examples(names, 20) or "none",
        )
    return values


def read_layer(adata: AnnData, layer: str | None) -> Matrix:
    check_samples(adata)
    matrix = Matrix(as_floats(stored_values(adata, layer)), adata.obs_names, adata.var_names).finite()
    warn_if_stale(adata, layer)
    return matrix


def check_key(adata: AnnData, key: str, *, source: str | None = None, slot: str = "layers") -> None:
    """Refuse, before any work, a `key_added` that could not be saved or that would destroy something."""
    if not isinstance(key, str) or key in ("", ".", "_index") or "/" in key or "\0" in key:
        raise ValueError(f"key_added={key!r} cannot be saved in h5ad. Use a name without '/'.")
    if key == source:
        raise ValueError(f"key_added={key!r} is the input layer, which never changes. Choose another key.")
    if key in _USED_BY_DATA_SETS or (key in adata.uns and not is_record(adata.uns[key])):
        raise ValueError(
            f"uns[{key!r}] is kept for something other than this result. Choose another key_added."
        )
    earlier = adata.uns.get(key)
    if earlier is not None and earlier["slot"] != slot and key in getattr(adata, earlier["slot"]):
        raise ValueError(f"key_added={key!r} already names a result of {earlier[STEP]}. Choose another.")


def store(
    adata: AnnData, slot: str, key: str, values: Any, record: dict[str, Any], *, copy: bool
) -> AnnData | None:
    """Write `values` to ``adata.<slot>[key]`` and their record to ``uns[key]``: the last act of a step."""
    out = writable(adata, copy=copy)
    getattr(out, slot)[key] = values
    out.uns[key] = record | {"slot": slot} | ({"stamp": stamp(record)} if slot == "layers" else {})
    return out if copy else None


def writable(adata: AnnData, *, copy: bool) -> AnnData:
    if copy:
        return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if adata.is_view:
        # As scanpy does: a view becomes data of its own, so that its parent stays as it was.
        adata._init_as_actual(writable(adata, copy=True))
    return adata


def take_genes(values: Any, positions: np.ndarray) -> Any:
    """The columns at these positions, and NaN where the position is -1."""
    if np.array_equal(positions, np.arange(values.shape[1])):
        return values
    chosen = values[:, np.maximum(positions, 0)]
    chosen += np.where(positions < 0, np.nan, 0).astype(values.dtype)
    return chosen


def placed(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """The values in these of `count` rows, and NaN in the others."""
    whole = np.full((count, *values.shape[1:]), np.nan)
    whole[rows] = values
    return whole


def places_of(names: pd.Index, wanted: Any) -> np.ndarray:
    """Where each is among the names, or -1, as all are if the names repeat."""
    return names.get_indexer(wanted) if names.is_unique else np.full(len(wanted), -1)
