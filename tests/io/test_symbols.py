import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import genonorm as gn
from tests.geo_site import annotation, annotation_path, serve, write


def data(*ids):
    return AnnData(
        np.ones((2, len(ids))), obs=pd.DataFrame(index=["x", "y"]), var=pd.DataFrame(index=list(ids))
    )


def symbols(source, *ids):
    return gn.io.add_symbols(data(*ids), source, copy=True).var["symbol"].astype(object).fillna("").tolist()


@pytest.mark.parametrize(
    "content",
    [
        annotation("GPL1", {"2": "EGFR", "7": "TP53", "9": "---"}),
        "ID,Gene Symbol\n7,TP53\n2,EGFR\n9,NA\n",
        "SYMBOL;PROBEID\nTP53;7\nEGFR;2\n",
        '"PROBEID"\t"SYMBOL"\n"1"\t"7"\t"TP53"\n"2"\t"2"\t"EGFR"\n',
        '"","PROBEID","SYMBOL"\n"1","7","TP53"\n"2","2","EGFR"\n',
        "Symbols of our chip\n\nID\tGENE_NAME\tGENE_SYMBOL\n7\ttumour protein\tTP53\n2\ta receptor\tEGFR\n",
        "ID\tSymbol\tGene name\n7\t\tTP53\n2\t\tEGFR\n",
        "ID\tSPOT_ID\tSPOT_ID\n7\tCoding\tNM_1 // RefSeq // Homo sapiens tumor (Li-F), protein (TP53), mRNA. // chr17"
        " /// BC1 // GenBank // a clone (MGC:1), complete // chr17\n"
        "2\tCoding\tNM_2 // RefSeq // Homo sapiens receptor (EGFR), transcript variant 1, mRNA. // chr7\n",
    ],
    ids=["GEO", "csv", "ids last", "write.table", "write.csv", "title", "empty first choice", "Clariom"],
)
def test_files(tmp_path, content):
    assert symbols(write(tmp_path, "file", content), "2", "7", "9") == ["EGFR", "TP53", ""]


def test_frames_series_and_dicts():
    frame = pd.DataFrame({"id": [1, 0], "symbol": ["TP53", "EGFR"]})
    for source in (frame, frame.set_index("id"), frame.set_index("id")["symbol"], {"0": "EGFR", 1: "TP53"}):
        assert symbols(source, "0", "1") == ["EGFR", "TP53"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("A1, B2", "A1 /// B2"),
        ("A1|B2;A1", "A1 /// B2"),
        ("A1///B2", "A1///B2"),
        ("A1 /// a long name", "A1"),
        ("PIP1;2", "PIP1;2"),
        ("tumour protein, p53", ""),
    ],
)
def test_lists_and_descriptions_in_a_cell(cell, expected):
    assert symbols({"a": cell, "b": "EGFR"}, "a", "b") == [expected, "EGFR"]


def test_a_probe_on_several_rows_and_ensembl_versions():
    frame = pd.DataFrame({"id": ["ENSG01.3", "ENSG01.3", "ENSG02"], "hgnc_symbol": ["A1", "B2", "C3"]})
    assert symbols(frame, "ENSG01", "ENSG02.9") == ["A1 /// B2", "C3"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"z": "TP53"}, "annotates 'z', but the data have ids such as 'a'"),
        (pd.DataFrame({"ID": ["a", "b"], "GENE_NAME": ["ESTs", "tumour protein"]}), "no gene symbols"),
        (pd.DataFrame(), "no gene symbols"),
    ],
)
def test_a_source_that_does_not_fit_changes_nothing(source, cause):
    adata = data("a", "b")
    with pytest.raises(ValueError, match=cause):
        gn.io.add_symbols(adata, source)
    assert adata.var.columns.empty


def test_a_view_leaves_its_parent_alone():
    parent = data("a", "b")
    view = parent[:, :1]
    assert gn.io.add_symbols(view, {"a": "TP53"}) is None
    assert (list(view.var["symbol"]), "symbol" in parent.var) == (["TP53"], False)


def test_a_platform_is_downloaded(httpserver, tmp_path, monkeypatch):
    site = serve(httpserver, tmp_path, monkeypatch)
    write(site, annotation_path("GPL96"), annotation("GPL96", {"a": "TP53"}))
    family = "^PLATFORM = GPL5\n!platform_table_begin\nID\tSymbol\na\tEGFR\n!platform_table_end\n"
    write(site, "platforms/GPLnnn/GPL5/soft/GPL5_family.soft.gz", family)
    assert (symbols("gpl96", "a"), symbols("GPL5", "a")) == (["TP53"], ["EGFR"])
    with pytest.raises(ValueError, match="no gene symbols in GPL6"):
        symbols("GPL6", "a")
