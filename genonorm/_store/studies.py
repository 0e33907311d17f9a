"""Genes by symbol, within one study and across several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._support.columns import column, find_column
from .._support.errors import InputError, MissingGenesError
from .._support.messages import examples, note, warn
from .._support.symbols import columns_by_symbol, combined, match_names, match_symbols, symbol_texts
from .records import describe
from .values.genes import expressed_genes
from .values.layers import check_samples
from .values.lineage import read_prepared, supervision

SYMBOL = "symbol"

Layers = str | Mapping[str, str | None] | None


def gene_symbols(adata: AnnData, by: str = SYMBOL) -> np.ndarray:
    """A string for each gene, which is empty where it has no symbol."""
    return symbol_texts(column(adata.var, by, "var") if find_column(adata.var, by) else None, adata.n_vars)


def any_expressed(adata: AnnData, columns: Sequence[Sequence[int]]) -> np.ndarray:
    expressed = expressed_genes(adata).tolist()
    return np.array([any(expressed[probe] for probe in group) for group in columns])


def carried_values(adata: AnnData, layer: str | None) -> np.ndarray:
    """A layer's values, for a new AnnData that will not hold its record."""
    values = read_prepared(adata, layer).in_memory("Use fewer samples.").values
    if supervision(adata, layer):
        warn(
            f"{describe(layer)} comes from a SUQUAN fit that saw the labels, and the result keeps no record of "
            "that, so accuracy that is measured on it would be too good.",
            "Pass the layer from before SUQUAN.",
        )
    return values


def check_studies(studies: Mapping[str, AnnData]) -> None:
    names = list(studies) if isinstance(studies, Mapping) else []
    if len(names) < 2 or not all(isinstance(name, str) for name in names):
        raise InputError("At least two studies are needed, each with a name.", "Pass {{name: adata, ...}}.")
    for adata in studies.values():
        check_samples(adata)


def layer_of(layers: Layers, study: str, studies: Mapping[str, Any]) -> str | None:
    if not isinstance(layers, Mapping):
        return layers
    if unknown := [name for name in layers if name not in studies]:
        raise InputError(
            f"A layer is given for {examples(unknown)}, but the studies are {examples(studies, 20)}.",
            "Correct {layer}.",
        )
    return layers.get(study)


@dataclass(frozen=True)
class SharedGenes:
    var: pd.DataFrame
    columns: dict[str, list[list[int]]]  # in each study, those that measure each gene

    def values(self, study: str, values: np.ndarray) -> np.ndarray:
        return combined(values, self.columns[study])


def shared_genes(studies: Mapping[str, AnnData]) -> SharedGenes:
    """By name if the studies are of one platform, and otherwise by symbol."""
    first = next(iter(studies.values()))
    names, symbols = list(first.var_names), gene_symbols(first)
    sides = {study: (list(adata.var_names), gene_symbols(adata)) for study, adata in studies.items()}
    columns = {study: match_names(names, symbols, *side) for study, side in sides.items()}
    shares = [sum(map(bool, columns[name])) / min(first.n_vars, studies[name].n_vars) for name in studies]
    if not (one_platform := min(shares) > 0.5):
        names = list(columns_by_symbol(symbol or name for name, symbol in zip(names, symbols, strict=True)))
        symbols = np.array(names, object)
        columns = {study: match_symbols(names, symbols, *side) for study, side in sides.items()}
    kept = [gene for gene in range(len(names)) if all(found[gene] for found in columns.values())]
    if len(kept) < 2:
        shown = "; ".join(f"{name!r} has {examples(studies[name].var_names[:2])}" for name in studies)
        raise MissingGenesError(
            f"The studies share {len(kept) or 'no'} gene(s): {shown}.",
            "Give each its gene symbols in var['symbol'], with io.add_symbols.",
        )
    note(f"The studies share {len(kept):,} genes, matched by {'name' if one_platform else 'symbol'}.")
    columns = {study: [found[gene] for gene in kept] for study, found in columns.items()}
    var = pd.DataFrame(index=[names[gene] for gene in kept])
    if any(symbols):
        var[SYMBOL] = pd.Categorical([symbols[gene] or None for gene in kept])
    expressed = np.all([any_expressed(studies[study], found) for study, found in columns.items()], axis=0)
    return SharedGenes(var if expressed.all() else var.assign(expressed=expressed), columns)
