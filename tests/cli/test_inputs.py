"""From the files and accessions that people have to a gene table, through the command."""

import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.affymetrix_files import raw_tar
from tests.geo_site import matrix_path, series_folder, serve, write, write_rna_seq

pytestmark = pytest.mark.usefixtures("no_figures")

SUPPL = f"{series_folder('GSE7')}/suppl"
TITLES = [f"donor {chr(65 + n)}{n}" for n in range(12)]
QUESTION = ("--label", "status", "--positive", "case", "--tests-only", "--out", "out")


@pytest.fixture
def site(httpserver, tmp_path, monkeypatch):
    return serve(httpserver, tmp_path / "site", monkeypatch)


@pytest.fixture
def counts(tmp_path):
    """Genes x samples, whose sheet is sheet.csv. The first three genes are higher in the cases."""
    values = write_rna_seq(tmp_path / "unused").rename(index="G{}".format).rename_axis("gene")
    sheet = pd.DataFrame({"sample": values.columns, "status": ["case", "control"] * 6})
    sheet[::-1].to_csv(tmp_path / "sheet.csv", index=False)
    return values


def assert_finds_the_truth(outcome, values):
    assert outcome.status == 0, outcome.err
    genes = pd.read_csv("out/genes.tsv", sep="\t", dtype={"gene": str})
    assert set(genes["gene"][:3]) == set(values.index[:3])
    adata = anndata.read_h5ad("out/result.h5ad")
    assert_array_equal(adata.X, values.T)
    assert list(adata.obs["status"]) == ["case", "control"] * 6
    return genes


def deposit(site, files, **options):
    return write_rna_seq(site, files=files, counts=False, **options).rename(index="G{}".format)


def test_ncbis_counts_with_symbols(genonorm, site):
    values = write_rna_seq(site)
    genes = assert_finds_the_truth(genonorm("run", "GSE7", *QUESTION), values)
    assert set(genes["symbol"][:3]) == {"GENE0", "GENE1", "GENE2"}


def test_the_only_supplementary_table_joined_by_title(genonorm, site):
    values = deposit(site, ["GSE7_counts.csv.gz"])
    write(site, f"{SUPPL}/GSE7_counts.csv.gz", values.set_axis(TITLES, axis=1).iloc[:, ::-1].to_csv())
    assert_finds_the_truth(genonorm("run", "GSE7", *QUESTION), values)


def test_one_of_several_supplementary_tables(genonorm, site):
    values = deposit(site, ["GSE7_a.csv.gz", "GSE7_b.csv.gz"])
    write(site, f"{SUPPL}/GSE7_b.csv.gz", values.to_csv())
    assert "--supplementary" in genonorm("run", "GSE7", *QUESTION).error
    assert_finds_the_truth(genonorm("run", "GSE7", "--supplementary", "GSE7_b.csv.gz", *QUESTION), values)


def test_a_supplementary_table_joined_by_a_named_field(genonorm, site):
    tubes = [f"tube{n}" for n in range(12)]
    values = deposit(site, ["GSE7_a.csv.gz"], rows=[("characteristics_ch1", [f"vial: {t}" for t in tubes])])
    write(site, f"{SUPPL}/GSE7_a.csv.gz", values.set_axis(tubes, axis=1).to_csv())
    assert "--on" in genonorm("run", "GSE7", *QUESTION).error
    assert_finds_the_truth(genonorm("run", "GSE7", "--on", "vial", *QUESTION), values)


def test_an_archive_with_a_file_for_each_sample(genonorm, site):
    names = [f"GSM{700 + n}_counts.txt" for n in range(12)]
    rows = [("supplementary_file_1", [f"ftp://ftp.example.invalid/{name}" for name in names])]
    values = deposit(site, ["GSE7_RAW.tar"], rows=rows)
    members = {name: values[name[:6]].to_csv(sep="\t", header=False).encode() for name in names}
    write(site, f"{SUPPL}/GSE7_RAW.tar", raw_tar(members))
    assert_finds_the_truth(genonorm("run", "GSE7", *QUESTION), values)


def test_a_series_matrix_as_the_sheet_of_a_table(genonorm, counts):
    counts.set_axis(TITLES, axis=1).to_csv("counts.csv")
    sheet = Path("unused", matrix_path("GSE7"))
    assert_finds_the_truth(genonorm("run", "counts.csv", "--samples", sheet, *QUESTION), counts)


def test_featurecounts_with_symbols_from_a_file(genonorm, counts):
    table = counts.rename(columns="/data/{}.sorted.bam".format).assign(Chr="chr1", Length=np.arange(60) * 31)
    Path("counts.txt").write_text("# Program:featureCounts\n" + table.to_csv(sep="\t"))
    pd.DataFrame({"id": counts.index, "symbol": "S" + counts.index}).to_csv("symbols.csv", index=False)
    outcome = genonorm("run", "counts.txt", "--samples", "sheet.csv", "--annotate", "symbols.csv", *QUESTION)
    genes = assert_finds_the_truth(outcome, counts)
    assert (genes["symbol"] == "S" + genes["gene"]).all()
    assert "'Length'" in outcome.err
    assert "--sample-columns" in outcome.err


def test_a_zip_of_htseq_files(genonorm, counts):
    for name, column in counts.items():
        write("htseq", f"{name}.htseq", column.to_csv(sep="\t", header=False) + "__no_feature\t9000\n")
    archive = shutil.make_archive("counts", "zip", "htseq")
    assert_finds_the_truth(genonorm("run", archive, "--samples", "sheet.csv", *QUESTION), counts)


def test_flags_for_how_the_file_is_saved(genonorm, counts):
    values = (counts / 8).rename(index={"G7000": "é"})
    values.T.to_csv("table.txt", sep=":", decimal=",", encoding="cp1252")
    words = ("run", "table.txt", "--samples", "sheet.csv", "--sep", ":", "--decimal", ",", *QUESTION)
    assert "--encoding cp1252" in genonorm(*words).error
    assert "--genes-in" in genonorm(*words, "--encoding", "cp1252").error
    assert_finds_the_truth(genonorm(*words, "--encoding", "cp1252", "--genes-in", "columns"), values)


def test_flags_for_what_to_read(genonorm, counts):
    values = counts.rename(index={"G7003": "Total"})
    with pd.ExcelWriter("book.xlsx") as book:
        (values + 1).to_excel(book, sheet_name="old")
        table = values.assign(GSM1=5, code=values.index).rename(index=str.lower)
        table.to_excel(book, sheet_name="new", startrow=2)
    flags = ("--sheet", "new", "--gene-column", "code", "--sample-columns", "GSM7*", "--keep-rows", "Total")
    assert_finds_the_truth(genonorm("run", "book.xlsx", "--samples", "sheet.csv", *flags, *QUESTION), values)


def test_estimated_counts_are_analysed_as_counts(genonorm, counts):
    values = counts + 0.25
    for name, column in values.items():
        quant = pd.DataFrame({"Length": 900, "TPM": column / 7, "NumReads": column}).rename_axis("Name")
        write("salmon", f"{name}/quant.genes.sf", quant.to_csv(sep="\t"))
    values.to_csv("merged.csv")
    assert_finds_the_truth(genonorm("run", "salmon", "--samples", "sheet.csv", *QUESTION), values)
    assert "log_cpm" in anndata.read_h5ad("out/result.h5ad").layers
    merged = genonorm("run", "merged.csv", "--scale", "counts", "--samples", "sheet.csv", *QUESTION)
    assert "estimated RNA-seq counts, as you said" in merged.err
