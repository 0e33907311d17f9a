"""The genes' names in var, and the record of what was recognised, in ``uns["gene_names"]``."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._annotation.gene_names import SYMBOLS, GeneNames, find, look_up, name_genes
from .._annotation.species import ABSENT, RELEASE, Species, species_named
from .._support.messages import note
from .._support.symbols import split_symbols, symbol_texts

KEY = "gene_names"


def gene_ids(adata: AnnData) -> list[str]:
    """The ids as the file had them, before any that repeat were made unique."""
    names = [str(name) for name in adata.var_names]
    originals = [str(name) for name in adata.var.get("original_name", names)]
    return [old if new.startswith(f"{old}-") else new for old, new in zip(originals, names, strict=True)]


def given_symbols(adata: AnnData) -> list[str] | None:
    return _texts(adata.var["symbol"]) if "symbol" in adata.var else None


def gene_names(adata: AnnData, species: str | None = None) -> GeneNames:
    """What the shipped tables know of these genes. Nothing is written. Raises `UnknownGenesError`."""
    recorded, symbols = adata.uns.get(KEY, {}), given_symbols(adata)
    told = species_named(name) if (name := recorded.get("species") if species is None else species) else None
    if told is not None and recorded.get("species", told.name) != told.name:  # those were another's symbols
        symbols = _texts(adata.var["symbol_given"]) if "symbol_given" in adata.var else None
    return name_genes(gene_ids(adata), symbols, told)


def stored_symbols(adata: AnnData) -> tuple[Species, np.ndarray] | None:
    """One symbol for each gene, if this release's tables wrote them: only the doubtful few are looked up again."""
    recorded = adata.uns.get(KEY, {})
    if not recorded.get("source", "").endswith(RELEASE) or "symbol" not in adata.var:
        return None
    species, symbols = species_named(recorded["species"]), adata.var["symbol"].to_numpy(object, True, "")
    rows = species.by_exact_symbol(symbols.tolist())
    unknown = np.flatnonzero(rows == ABSENT)
    symbols[unknown] = symbol_texts(symbols[unknown], len(unknown))
    if several := [at for at in unknown if split_symbols(symbols[at])[1:]]:
        rows[several] = look_up(species, SYMBOLS, symbols[several].tolist())[0]
    unknown = np.flatnonzero(rows == ABSENT)
    if recorded["kind"] != SYMBOLS and unknown.size:
        rows[unknown] = find(species, recorded["kind"], np.array(gene_ids(adata), object)[unknown].tolist())
    return species, np.where(rows == ABSENT, symbols, species.column("symbol", rows))


def store_gene_names(adata: AnnData, names: GeneNames) -> None:
    species, before = names.species, given_symbols(adata) or gene_ids(adata)
    columns = {"symbol": names.symbol} | {
        key: species.column(key, names.rows) for key in ("name", "chromosome")
    }
    for key, values in columns.items():
        if key in adata.var and KEY not in adata.uns:
            adata.var[f"{key}_given"] = adata.var[key]
        adata.var[key] = pd.Categorical([value or None for value in values])
    adata.uns[KEY] = {
        "species": species.name,
        "kind": names.kind,
        "matched": names.matched,
        "source": f"{species.authority}, {RELEASE}",
    }
    kind = (
        "FlyBase ids" if species.name == "fly" and "Ensembl" in names.kind else f"{species.name} {names.kind}"
    )
    cause = f"The genes are named by {kind}: {names.matched:,} of {adata.n_vars:,} were matched"
    updated = sum(
        old.upper() != new.upper() for old, new in zip(before, names.symbol, strict=True) if old and new
    )
    if updated and names.kind == "symbols":
        cause += f", and {updated:,} earlier symbol(s) brought up to date"
    note(f"{cause}.", "For another species, pass {species}.")


def forget_gene_names(adata: AnnData) -> None:
    """Before symbols from elsewhere take the place of ours: var is again as it was given."""
    if adata.uns.pop(KEY, None) is not None:
        for key in ("symbol", "name", "chromosome"):
            adata.var = adata.var.drop(columns=key, errors="ignore").rename(columns={f"{key}_given": key})


def _texts(column: pd.Series) -> list[str]:
    return [str(cell).strip() for cell in column.to_numpy(object, na_value="")]
