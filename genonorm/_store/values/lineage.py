"""The steps that led to a layer, what they mean for the step that reads it, and whose labels they saw."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._numerics.genes import Genes
from ..._support.matrix import Matrix, as_floats, is_lazy
from ..._support.messages import warn
from ...models import Suquan
from ..fingerprints import fingerprint
from ..records import STEP, Record, describe, find_record, new_record
from .genes import expressed_genes
from .layers import has_values, is_copy, layer_names, read_layer, store, stored_values
from .scale import read_scale

TAKE_LOGS = ("pp.log2", "pp.log_cpm", "pp.rma")

# A record's "supervision" holds the "samples" whose labels were seen, and the "method" that saw them.
Supervision = dict[str, Any]


def ancestry(adata: AnnData, layer: str | None) -> dict[str, Record]:
    """The recorded layers that lead to `layer`, earliest first, with `layer` itself last."""
    steps: dict[str, Record] = {}
    while layer is not None and layer not in steps and (record := find_record(adata, layer, "layers")):
        steps, layer = {layer: record} | steps, record.get("layer")
    return steps


def first_source(adata: AnnData, layer: str | None) -> str | None:
    """The layer that `layer` was first made from, if that is still here."""
    source = next((record.get("layer") for record in ancestry(adata, layer).values()), layer)
    return source if has_values(adata, source) else layer


def made_by(record: Record) -> str:
    """The step, where for `pp.apply` that is the one which fitted the model."""
    fitters = {"RMA": "pp.rma", "Suquan": "pp.suquan", "QuantileNormalizer": "pp.quantile_normalize"}
    return fitters[record["model"]["estimator"]] if record[STEP] == "pp.apply" else record[STEP]


def named_target(record: Record) -> str | None:
    """Of a quantile normalisation, unless its target was an array."""
    target = record.get("model", {}).get("params", {}).get("target")
    return target if isinstance(target, str) else None


def testable_genes(adata: AnnData, layer: str | None, rows: np.ndarray) -> np.ndarray:
    """A mask of the expressed genes that vary over `rows` in every layer that `layer` was made from.

    A normaliser gives a gene of zeros another value in each sample, which then measures the sample's depth.
    """
    testable = expressed_genes(adata).copy()
    for record in ancestry(adata, layer).values():
        source = record.get("layer")
        if has_values(adata, source) and made_by(record) != "pp.rma":
            testable &= Genes.standardize(as_floats(stored_values(adata, source)), rows).scales > 0
    return testable


def read_prepared(adata: AnnData, layer: str | None) -> Matrix:
    """`read_layer` for a step that wants log values. It warns if X is unfit and a layer was made from it."""
    matrix = read_layer(adata, layer)
    for name, step in logged_from(adata, None).items() if layer is None and not matrix.lazy else ():
        if is_lazy(adata.layers[name]) or is_copy(matrix.values, adata.layers[name]):
            continue
        if step == "pp.rma":
            problem = "the arrays before background correction and normalisation"
        elif (scale := read_scale(adata)).is_counts or scale.is_linear or scale.needs_converting:
            problem = "counts" if scale.is_counts else "values that are not yet in log2"
        else:
            continue
        cause = (
            f"This step reads X, which holds {problem}, and not the layer {name!r} that was prepared from it."
        )
        warn(cause, "Pass {layer:{prepared}}.", prepared=name)
        break
    return matrix


def logged_from(adata: AnnData, layer: str | None) -> dict[str, str]:
    """Each layer that holds the logarithms of this one, with the step that made it."""
    records = {name: record for name in layer_names(adata) if (record := find_record(adata, name, "layers"))}
    steps = {name: made_by(record) for name, record in records.items() if record.get("layer") == layer}
    return {name: step for name, step in steps.items() if step in TAKE_LOGS}


def supervision(adata: AnnData, layer: str | None) -> Supervision | None:
    """What the layer has seen. A supervised layer that was copied or moved, also to X, has seen the same."""
    for name in (layer, *adata.uns):
        record = find_record(adata, name, "layers")
        if record and "supervision" in record and (name == layer or _came_from(adata, layer, name, record)):
            return dict(record["supervision"])
    return None


def note_if_untraced(adata: AnnData, layer: str | None) -> None:
    """anndata.concat drops the records, but SUQUAN's values still show: one target, of mean 0 and variance 1."""
    values = stored_values(adata, layer)
    if is_lazy(values) or find_record(adata, layer, "layers"):
        return
    first, second = np.sort(as_floats(values[:2]))
    if abs(first.mean()) < 1e-4 and abs(first.var() - 1) < 1e-4 and np.median(np.abs(first - second)) == 0:
        warn(
            f"{describe(layer)} looks like SUQUAN's output, and has no record of the labels that it saw. If they "
            "include these samples', the scores are too good: use the values from before SUQUAN."
        )


def seen_by(model: Suquan, samples: pd.Index) -> Supervision | None:
    return {"samples": samples, "method": model.method} if len(samples) else None


def _merged(earlier: Supervision | None, latest: Supervision | None) -> Supervision | None:
    if earlier is None or latest is None:
        return latest or earlier
    method = "svd" if earlier["method"] == "svd" else latest["method"]  # no later step undoes its harm
    return {"samples": np.union1d(earlier["samples"], latest["samples"]), "method": method}


def _came_from(adata: AnnData, layer: str | None, source: Any, record: Record) -> bool:
    values = stored_values(adata, layer)
    if source in layer_names(adata):
        return is_copy(values, adata.layers[source])
    if is_lazy(values) or "model" not in record:
        return False
    target = record["model"]["fitted"]["target_"].astype(np.float32)
    return bool(np.isin(as_floats(values[:2]).astype(np.float32), target).mean() > 0.5)


def store_layer(
    adata: AnnData, key: str, values: Any, step: str, layer: str | None, *, copy: bool, **entries: Any
) -> AnnData | None:
    """Store what `step` made from `layer`. It has seen whatever labels that layer has, beside its own `supervision`."""
    entries["supervision"] = _merged(supervision(adata, layer), entries.get("supervision"))
    if "read" not in entries:
        entries["read"] = fingerprint(adata, [layer])
    return store(adata, "layers", key, values, new_record(step, layer=layer, **entries), copy=copy)
