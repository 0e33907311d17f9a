"""The posterior's signals as they are kept in the selector's record, and as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._numerics.mixed.posterior.signals import Signal, interval
from ..._support.errors import NotFoundError
from ..fingerprints import present_names
from .gene_tables import GeneTable, read_gene_table

POSTERIOR = "posterior"


def signal_entries(signals: Sequence[Signal], names: pd.Index, unit: float) -> dict[str, dict[str, Any]]:
    """By number, from 1. Genes that tie are put in the order of their names, so that var's order is of no account."""
    entries = {}
    for number, signal in enumerate(signals, 1):
        genes = names[signal.genes].to_numpy(str)
        order = np.lexsort((genes, -signal.shares.round(7)))
        entries[str(number)] = {
            "genes": genes[order],
            "shares": signal.shares[order],
            "probability": signal.probability,
            "credible": signal.credible,
            "effect": unit * signal.means[order[0]],
            "interval": unit * interval(signal.means[order[0]], signal.variances[order[0]]),
        }
    return entries


def read_signals(adata: AnnData, key: str) -> tuple[GeneTable, list[Mapping[str, Any]]]:
    table = read_gene_table(adata, key)
    if POSTERIOR not in table.record:
        raise NotFoundError(
            f"{key!r} has no posterior.", "Run tl.posterior(adata, key={name!r}) first.", name=key
        )
    entries = table.record[POSTERIOR]["signals"]
    return table, [
        {**entries[number], "genes": present_names(adata, table.record, "genes", entries[number]["genes"])}
        for number in sorted(entries, key=int)
    ]


def gene_symbols(adata: AnnData, genes: Sequence[str]) -> list[str]:
    """Each gene's symbol, or its name where it has none or is no longer in var."""
    known = adata.var["symbol"][adata.var_names.isin(genes)] if "symbol" in adata.var else pd.Series()
    symbols = {gene: symbol for gene, symbol in known.dropna().items() if str(symbol).strip()}
    return [str(symbols.get(gene, gene)) for gene in genes]


def signal_name(symbols: Sequence[str]) -> str:
    """Such as "ABL1 (3 probes)", or "GBP5, GBP4 or PSME2"."""
    counts = pd.Series(symbols, dtype=object).value_counts(sort=False)
    names = [symbol if count == 1 else f"{symbol} ({count} probes)" for symbol, count in counts.items()]
    if len(names) > 4:
        return f"{', '.join(names[:3])} or one of {len(names) - 3:,} others"
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
