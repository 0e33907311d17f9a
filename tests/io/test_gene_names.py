"""Gene names from the shipped tables."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._annotation.species import species_named
from genonorm._store.gene_names import gene_names


def as_human(adata):
    names = gene_names(adata)
    return np.array(names.species.to_human(names.current), object)


def named(ids, species=None, **columns):
    adata = ad.AnnData(np.zeros((1, len(ids))), var=pd.DataFrame(columns, index=list(ids)))
    gn.io.add_symbols(adata, species=species)
    assert adata.var_names.tolist() == list(ids)
    return adata


@pytest.mark.parametrize(
    ("ids", "species", "symbols"),
    [
        (["ENSG00000141510.18", "ENSG00000229807", "ensg00000169429"], "human", ["TP53", "XIST", "CXCL8"]),
        (["ENSMUSG00000059552", "ENSMUSG00000086503.5"], "mouse", ["Trp53", "Xist"]),
        (["ENSRNOG00000010756"], "rat", ["Tp53"]),
        (["FBgn0039044", "FBgn0036414"], "fly", ["p53", "nan"]),
        (["TP53", "IL8", "SEPT2", "GAPDH"], "human", ["TP53", "CXCL8", "SEPTIN2", "GAPDH"]),
        (["Trp53", "Xist", "Sept2", "H2-K1"], "mouse", ["Trp53", "Xist", "Septin2", "H2-K1"]),
        (["tp53", "gapdh", "cxcl8"], "human", ["TP53", "GAPDH", "CXCL8"]),
        (["dl", "Act5C", "Su(var)205"], "fly", ["dl", "Act5C", "Su(var)205"]),
    ],
)
def test_ids_and_symbols_are_recognised(ids, species, symbols):
    adata = named(ids)
    assert adata.var["symbol"].tolist() == symbols
    assert adata.uns["gene_names"]["species"] == species


@pytest.mark.parametrize("species", ["human", "mouse", "rat", "fly"])
@pytest.mark.parametrize("kind", ["entrez", "ensembl", "symbol"])
def test_any_genes_of_a_species_give_that_species(species, kind):
    table = species_named(species).table.query("entrez != '' and ensembl != ''")
    genes = table.drop_duplicates("symbol").drop_duplicates("ensembl").sample(500, random_state=0)
    adata = named(genes[kind])
    assert adata.uns["gene_names"]["species"] == species
    assert np.mean(adata.var["symbol"].to_numpy() == genes["symbol"].to_numpy()) > 0.98


@pytest.mark.parametrize("ids", [range(1, 60), range(1, 9000), range(11300, 22000), range(1, 9000, 3)])
def test_row_numbers_are_not_entrez_ids(ids):
    with pytest.raises(ValueError, match="are not human, mouse, rat or fly"):
        named(list(map(str, ids)))


def test_what_was_given_is_kept(tmp_path):
    given = {"symbol": ["IL8", "MIR4640 /// DDR1", None, "MY-GENE", "XIST", "TP53"], "name": list("abcdef")}
    adata = named([f"probe{at}" for at in range(6)], **given)
    gn.io.add_symbols(adata)
    adata.write_h5ad(tmp_path / "named.h5ad")
    var = ad.read_h5ad(tmp_path / "named.h5ad").var.astype(object).replace({np.nan: None})
    assert var["symbol"].tolist() == ["CXCL8", "MIR4640 /// DDR1", None, "MY-GENE", "XIST", "TP53"]
    assert var["symbol_given"].tolist() == given["symbol"]
    assert var["name_given"].tolist() == given["name"]
    assert var["chromosome"].tolist() == ["4", "6", None, None, "X", "17"]
    assert var["name"].iloc[-1] == "tumor protein p53"
    assert as_human(adata).tolist() == ["CXCL8", "DDR1", "", "", "XIST", "TP53"]


def test_a_symbol_that_two_genes_once_had_is_left():
    table = species_named("human").table
    earlier = table["previous"].str.split("|").explode()
    shared = next(name for name in earlier[earlier.duplicated()] if name and name not in set(table["symbol"]))
    assert named(["TP53", "GAPDH", shared]).var["symbol"].iloc[-1] == shared


def test_orthologs_give_human_symbols():
    assert as_human(named(["Trp53", "Ifit1", "Actb"]))[[0, 2]].tolist() == ["TP53", "ACTB"]
    assert as_human(named(["FBgn0003205"]))[0] in ("HRAS", "KRAS", "NRAS")


def test_species_overrides_the_guess():
    adata = named(["TP53", "GAPDH"])
    gn.io.add_symbols(adata, species="Rattus norvegicus")
    assert adata.var["symbol"].tolist() == ["Tp53", "Gapdh"]
    with pytest.raises(ValueError, match="human, mouse, rat and fly"):
        named(["TP53"], "yeast")
    with pytest.raises(ValueError, match="are not mouse"):
        named(["ENSG00000141510"], "mouse")


def test_a_table_replaces_our_names_and_matches_in_any_letter_case():
    adata = named(["ENSG00000141510", "ENSG00000229807"])
    gn.io.add_symbols(adata, {"ensg00000141510": "mine", "ensg00000229807.2": "other"})
    assert adata.var.to_dict("list") == {"symbol": ["mine", "other"]}
