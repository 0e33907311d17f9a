"""The steps that led to a layer, and what they mean for the step that reads it."""

import numpy as np
from anndata import AnnData

from ..._numerics.genes import Genes
from ..._support.matrix import Matrix, as_floats, is_lazy
from ..._support.messages import warn
from ..records import STEP, Record, find_record
from .expressed_genes import expressed_genes
from .layers import has_values, layer_names, read_layer, stored_values
from .scale import read_scale

TAKE_LOGS = ("pp.log2", "pp.log_cpm", "pp.rma")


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
    if layer is None and (prepared := _prepared_layer(adata, matrix)):
        name, problem = prepared
        warn(
            f"This step reads X, which holds {problem}, and not the layer {name!r} that was prepared from it.",
            "Pass {layer:{prepared}}.",
            prepared=name,
        )
    return matrix


def _prepared_layer(adata: AnnData, X: Matrix) -> tuple[str, str] | None:
    for name in layer_names(adata):
        record = find_record(adata, name, "layers")
        if record is None or "layer" in record or is_lazy(X.values) or is_lazy(adata.layers[name]):
            continue
        if np.allclose(X.values[:2], as_floats(adata.layers[name][:2]), equal_nan=True):
            continue  # it was copied to X
        if made_by(record) == "pp.rma":
            return name, "the arrays before background correction and normalisation"
        if made_by(record) in ("pp.log_cpm", "pp.log2"):
            scale = read_scale(adata)
            if scale.is_counts or scale.is_linear or scale.needs_converting:
                return name, "counts" if scale.is_counts else "values that are not yet in log2"
    return None
