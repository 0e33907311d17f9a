import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest

import genonorm as gn
from tests.geo_site import series_matrix, write

CLEAN = "gene,S1,S2,S3\nTP53,7.25,1234.5,-0.125\nNA,8,,0.001\n007,2.5,3,4.75\n"
EXPECTED = pd.DataFrame(
    [[7.25, 1234.5, -0.125], [8, np.nan, 0.001], [2.5, 3, 4.75]],
    index=["TP53", "NA", "007"],
    columns=["S1", "S2", "S3"],
)
TABS = CLEAN.replace(",", "\t")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    return lambda content, name="table.csv", **options: gn.io.read_table(
        write(tmp_path, name, content), **options
    )


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAME = {
    "clean": CLEAN,
    "tabs": TABS,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": TABS.replace(".", ","),
    "quoted decimal commas": "".join(f'"{line}"\n' for line in EUROPEAN.replace(";", '","').splitlines()),
    "thousands": TABS.replace("1234.5", "1,234.5"),
    "european thousands": EUROPEAN.replace("1234,5", "1.234,5"),
    "spaced thousands": EUROPEAN.replace("1234,5", "1\xa0234,5"),
    "byte-order mark and windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "excel's unicode text": TABS.replace("\n", "\r\n").encode("utf-16"),
    "excel's separator line": "sep=;\n" + EUROPEAN,
    "title": "Study 4, March 2024\n\n" + CLEAN,
    "padded title": "Study 4;;;\nExported;2024;;\n;;;\n" + EUROPEAN,
    "comments": "# made by a script, version 2\n" + CLEAN + "# end\n",
    "empty rows and a footnote": CLEAN.replace("\nNA", "\n\n,,,\nNA") + ",,,\nValues are log2,,,\n",
    "total": CLEAN + "Total,17.75,1237.5,4.626\n",
    "empty columns around": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "padded cells": CLEAN.replace(",", " , "),
    "empty corner": CLEAN.removeprefix("gene"),
    "r's short header": TABS.removeprefix("gene\t"),
    "r's short header below a title": "Study 4\n" + TABS.removeprefix("gene\t"),
    "r's write.table": '"S1" "S2" "S3"\n"TP53" 7.25 1234.5 -0.125\n"NA" 8 NA 1e-03\n"007" 2.5 3 4.75\n',
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "other spellings": CLEAN.replace(",,", ",#N/A,").replace("-", "\u2212").replace("2.5", "\uff12.5"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_however_it_is_saved(read, content):
    adata = read(content)
    assert adata.to_df().T.equals(EXPECTED)
    assert (list(adata.obs), list(adata.var)) == ([], [])


@pytest.mark.slow
def test_many_rows_are_read_exactly_in_both_directions(read):
    frame = (
        pd.DataFrame(np.random.default_rng(0).lognormal(size=(700, 400)))
        .add_prefix("S")
        .add_prefix("g", axis=0)
    )
    assert read(frame.to_csv(), "table.csv.gz").to_df().T.equals(frame)
    assert read(frame.T.to_csv(sep=";", decimal=","), genes_in="columns").to_df().T.equals(frame)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("gene,1,2\na,5,6\nb,7,8\n", {"a": {"1": 5, "2": 6}, "b": {"1": 7, "2": 8}}),
        ("Study 4\n1\t2\na\t5\t6\nb\t7\t8\n", {"a": {"1": 5, "2": 6}, "b": {"1": 7, "2": 8}}),
        ("gene,1,2,pool\na,5,6,7\n", {"a": {"1": 5, "2": 6, "pool": 7}}),
        ("gene,2,pool,ref\na,5,6,7\n", {"a": {"2": 5, "pool": 6, "ref": 7}}),
        ("gene;S1\na;5,5\nb;7\n", {"a": {"S1": 5.5}, "b": {"S1": 7}}),
        ("Study 4\nS1\na\t5.5\nb\t7\n", {"a": {"S1": 5.5}, "b": {"S1": 7}}),
        ("gene;S1;S2\na;5,125;6,250\n", {"a": {"S1": 5.125, "S2": 6.25}}),
        ("gene,S1,S2\na,NA,NA\nb,1,2\n", {"b": {"S1": 1, "S2": 2}}),
    ],
)
def test_small_and_numerically_named_tables(read, content, expected):
    adata = read(content)
    assert adata.to_df().dropna(axis=1).to_dict() == expected
    assert adata.n_vars == content.count("\na") + content.count("\nb")


def test_workbook(tmp_path):
    rows = [["Study 4"], [], [None, "S1", "S2", "S3"], *([gene, *row] for gene, row in EXPECTED.iterrows())]
    rows[4][2] = None
    path = workbook(tmp_path / "book.xlsx", Notes=[["Read me first"]], Values=rows)
    assert gn.io.read_table(path).to_df().T.equals(EXPECTED)
    with pytest.warns(UserWarning, match="'Values' is read, and not 'Again'"):
        gn.io.read_table(workbook(path, Values=rows, Again=rows))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="not a whole xlsx workbook"):
        gn.io.read_table(path)


def test_one_workbook_can_hold_the_values_and_the_samples(tmp_path):
    values, samples = [["gene", "a", "b"], ["TP53", 1, 2]], [["id", "group"], ["b", "case"], ["a", "control"]]
    path = workbook(tmp_path / "book.xlsx", Values=values, Samples=samples)
    assert list(gn.io.read_table(path, samples=path).obs["group"]) == ["control", "case"]


def test_columns_that_describe_the_rows(read, tmp_path):
    genes = read("Geneid,Gene Symbol,Chr,Length,a/b,S1,S2\ng1,TP53,17,2500,x,1,2\ng2,,X,900,y,3,4\n")
    assert genes.to_df().to_dict("list") == {"g1": [1, 2], "g2": [3, 4]}
    assert genes.var.to_csv().split() == [",symbol,Chr,Length,a_b", "g1,TP53,17,2500,x", "g2,,X,900,y"]
    samples = read("id,g1,g2,tissue,label\nA,1,2,Tumor,1\nB,3,4,tumor ,0\n", genes_in="columns")
    assert samples.obs.to_dict("list") == {"tissue": ["Tumor", "Tumor"], "label": [1, 0]}
    assert list(samples.var_names) == ["g1", "g2"]
    genes.write_h5ad(tmp_path / "saved.h5ad")
    assert anndata.read_h5ad(tmp_path / "saved.h5ad").var.to_csv() == genes.var.to_csv()


def test_duplicate_gene_names(read):
    with pytest.warns(UserWarning, match="duplicate gene names: 'TP53'"):
        adata = read(CLEAN.replace("007", "TP53"))
    assert adata.var["original_name"].to_dict() == {"TP53": "TP53", "NA": "NA", "TP53-1": "TP53"}


def test_gene_names_that_became_dates(read):
    with pytest.warns(UserWarning, match="'2-Sep' look like dates"):
        read(CLEAN.replace("007", "2-Sep"))


REFUSED = {
    "text": (CLEAN.replace("1234.5", "about 5"), r"line 2 \('TP53'\), column 'S2' holds 'about 5'"),
    "underscore": (CLEAN.replace("4.75", "4_75"), "column 'S3' holds '4_75'"),
    "spreadsheet error": (CLEAN.replace("4.75", "#DIV/0!"), r"line 4 \('007'\), column 'S3' holds '#DIV/0!'"),
    "infinite": (CLEAN.replace("4.75", "-Inf"), "infinite.*gene '007' in sample 'S3'"),
    "decimals or thousands": ("g\ta\tb\nx\t12\t1,234\n", "column 'b' holds '1,234'.*decimals or thousands"),
    "one odd mark": (TABS.replace("1234.5", "1,234"), "column 'S2' holds '1,234'.*decimals or thousands"),
    "both marks": (TABS.replace("2.5", "2,5"), "mixed.*'2,5'.*'7.25'"),
    "short row": (CLEAN.replace(",4.75", ""), r"line 4 \('007'\) has 3 cells, but the header has 4"),
    "long row": (CLEAN.replace("4.75", "4,75"), "line 4.* has 5 cells"),
    "unnamed row": (CLEAN.replace("007", ""), "line 4 has values but no name"),
    "unnamed column": (CLEAN.replace("S2", ""), "column 3, which has no name"),
    "no names": ("S1,S2\n1.5,2\n3,4\n", "first column, 'S1', holds values"),
    "duplicate samples": (CLEAN.replace("S3", "S1"), "duplicate sample names: 'S1'"),
    "no header": (CLEAN.partition("\n")[2], "has no header"),
    "header only": ("gene,S1,S2\n", "no rows of numbers"),
    "empty": ("\n\n", "is empty"),
    "open quote": (CLEAN.replace("NA", '"NA'), "line 3 cannot be split.*quotation mark"),
    "legacy encoding": (
        CLEAN.replace("S2", "Müller").encode("cp1252"),
        "line 1 holds .*M\ufffdller.*CSV UTF-8",
    ),
    "cut unicode text": (TABS.encode("utf-16")[:-1], "cut short|UTF-8"),
    "binary": (bytes(range(200)), "binary data"),
    "xls": (b"\xd0\xcf\x11\xe0" + bytes(50), "Save it as xlsx"),
    "geo": (series_matrix(EXPECTED), "read_geo"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cell_or_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        read(content)
    assert "table.csv" in str(caught.value)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(ValueError, match="genes_in='cols'"):
        read(CLEAN, genes_in="cols")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        gn.io.read_table(tmp_path)
    with pytest.raises(ValueError, match="other value of genes_in"):
        read(CLEAN, genes_in="columns", samples=write(tmp_path, "sheet.csv", "id,group\nS1,a\nS2,b\n"))
