"""Finding the same gene under another platform's names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_SEVERAL = re.compile(r"\s*(?:///|[;,|])\s*")
_VERSIONED = re.compile(r"(ENS[A-Z]+\d+)\.\d+")
_BESIDE_ID = re.compile(r"(\S+) \(\d+\)|ENS[A-Z]*G\d{11}(?:\.\d+)?_(?!PAR_Y)(\S+)")  # DepMap, RSEM
_PLACEHOLDERS = {"", "-", "--", "---", ".", "?", "NA", "N/A", "NAN", "NONE", "NULL"}


def symbol_texts(symbols: Any, n_genes: int) -> np.ndarray:
    """One string for each gene, which is empty where it has no symbol."""
    if symbols is None:
        return np.full(n_genes, "", object)
    values = np.asarray(symbols, object)
    if values.shape != (n_genes,):
        raise ValueError(f"symbols has shape {values.shape}, but there are {n_genes:,} genes.")
    texts = (str(value).strip() for value in np.where(pd.isna(values), "", values))
    return np.array(["" if text.upper() in _PLACEHOLDERS else text for text in texts], object)


def unversioned(name: str) -> str:
    return match[1] if (match := _VERSIONED.fullmatch(name)) else name


def gene_key(name: str) -> str:
    """The same in any letter case, and for any Ensembl version."""
    return unversioned(name.upper()) if "." in name else name.upper()


def split_symbols(text: str) -> list[str]:
    """The genes of a cell such as ``"DDR1 /// MIR4640"``."""
    if beside_id := _BESIDE_ID.fullmatch(text):
        return [beside_id[1] or beside_id[2]]
    parts = dict.fromkeys(map(unversioned, _SEVERAL.split(text)))
    return [part for part in parts if part.upper() not in _PLACEHOLDERS]


def columns_by_symbol(symbols: Iterable[str]) -> dict[str, list[int]]:
    """Each gene's probes. One that measures several genes counts only for those with no probe of their own."""
    own: dict[str, list[int]] = defaultdict(list)
    shared: dict[str, list[int]] = defaultdict(list)
    for column, text in enumerate(symbols):
        genes = split_symbols(text)
        for gene in genes:
            (own if len(genes) == 1 else shared)[gene].append(column)
    return dict(own) | {gene: columns for gene, columns in shared.items() if gene not in own}


def combined(values: np.ndarray, columns: Sequence[Sequence[int]], *, mean: bool = True) -> np.ndarray:
    """The mean, or else the sum, of each list of columns, leaving out missing values. NaN if all are."""
    sizes = np.array([len(group) for group in columns])
    out = values[:, [group[0] if group else 0 for group in columns]]
    out[:, sizes == 0] = np.nan
    if (several := np.flatnonzero(sizes > 1)).size:
        members = np.concatenate([columns[gene] for gene in several.tolist()])
        groups = sparse.csr_array(
            (np.ones(len(members)), np.arange(len(members)), np.r_[0, np.cumsum(sizes[several])])
        )
        block = values[:, members].T
        totals, counts = groups @ np.nan_to_num(block), groups @ ~np.isnan(block)
        out[:, several] = np.where(counts > 0, totals / np.maximum(counts, 1) if mean else totals, np.nan).T
    return np.ascontiguousarray(out)


def match_names(
    wanted: Sequence[str], wanted_symbols: np.ndarray, names: Sequence[str], symbols: np.ndarray
) -> list[list[int]]:
    """For each wanted gene, the columns of that name, whatever its Ensembl version."""
    by_name: dict[str, list[int]] = defaultdict(list)
    for column, name in enumerate(names):
        by_name[unversioned(name)].append(column)
    columns = [by_name.get(unversioned(name), []) for name in wanted]
    return [[] for _ in wanted] if _names_collide(columns, wanted_symbols, symbols) else columns


def match_symbols(
    wanted: Sequence[str], wanted_symbols: np.ndarray, names: Sequence[str], symbols: np.ndarray
) -> list[list[int]]:
    """For each wanted gene, the columns of that symbol in any letter case. A name stands in for a missing one."""
    columns = columns_by_symbol((symbol or name).upper() for name, symbol in zip(names, symbols, strict=True))
    candidates = (
        split_symbols((own or name).upper()) for name, own in zip(wanted, wanted_symbols, strict=True)
    )
    return [next((columns[gene] for gene in genes if gene in columns), []) for genes in candidates]


def _names_collide(columns: Sequence[Sequence[int]], wanted_symbols: np.ndarray, symbols: np.ndarray) -> bool:
    """Two platforms may both number their probes from 1. Their symbols then show that the names mean nothing."""
    pairs = [(own, symbols[group[0]]) for own, group in zip(wanted_symbols, columns, strict=True) if group]
    pairs = [pair for pair in pairs if all(pair)]
    agreed = [
        bool(set(split_symbols(one.upper())) & set(split_symbols(other.upper())))
        for one, other in pairs[:: max(1, len(pairs) // 500)]
    ]
    return bool(agreed) and sum(agreed) < len(agreed) / 4
