"""Folders and sheets whose plain reading would be a silent mistake."""

import anndata as ad
import numpy as np
import openpyxl
import pandas as pd
import pytest

import genonorm as gn
from genonorm._support.symbols import match_symbols
from genonorm.errors import DataWarning

SAMPLES = ["S1", "S2", "S3", "S4"]
GENES = [f"ENSG{number:011d}.1" for number in range(30)]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(200, (30, 4)), pd.Index(GENES, name="id"), SAMPLES)
SYMBOLS = [f"GENE{number}" for number in range(30)]


def test_counts_and_fpkm_are_not_merged(tmp_path):
    for sample in SAMPLES:
        values = COUNTS[sample].rename("count") if sample < "S3" else (COUNTS[sample] / 7).rename("FPKM")
        values.to_csv(tmp_path / f"{sample}.txt", sep="\t")
    with pytest.raises(ValueError, match=r"holds 'count' and S3\.txt holds 'FPKM'"):
        gn.io.read_table(tmp_path)


def test_one_patient_s_htseq_file_is_a_sample(tmp_path):
    COUNTS["S1"].to_csv(tmp_path / "S1.counts", sep="\t", header=False)
    assert gn.io.read_table(tmp_path / "S1.counts").to_df().T.to_dict() == COUNTS[["S1"]].to_dict()


def test_of_two_files_a_sample_the_counts_are_read(tmp_path):
    for sample in SAMPLES:
        COUNTS[sample].to_csv(tmp_path / f"{sample}.counts.txt", sep="\t", header=False)
        (COUNTS[sample] / 7).to_csv(tmp_path / f"{sample}.FPKM.txt", sep="\t", header=False)
    assert gn.io.read_table(tmp_path).to_df().T.to_dict() == COUNTS.to_dict()


@pytest.mark.parametrize("others", [["length"], ["fpkm"], ["length", "fpkm"]])
def test_several_unnamed_columns_of_numbers_must_be_chosen_from(tmp_path, others):
    for sample in SAMPLES:
        table = COUNTS[[sample]].assign(length=np.arange(30) * 7 + 500, fpkm=COUNTS[sample] / 7.3)
        table[[sample, *others]].to_csv(tmp_path / f"{sample}.txt", sep="\t", header=False)
    with pytest.raises(ValueError, match="'column_2', 'column_3'"):
        gn.io.read_table(tmp_path)
    assert gn.io.read_table(tmp_path, sample_columns=["column_2"]).to_df().T.to_dict() == COUNTS.to_dict()


@pytest.mark.parametrize(
    "heading", ["Description", "Name", "Approved symbol", "Associated Gene Name", "HGNC"]
)
def test_symbols_beside_ensembl_ids_are_found_under_any_usual_heading(tmp_path, heading):
    COUNTS.assign(**{heading: SYMBOLS})[[heading, *SAMPLES]].to_csv(tmp_path / "counts.csv")
    assert gn.io.read_table(tmp_path / "counts.csv").var["symbol"].tolist() == SYMBOLS


def test_a_description_in_words_is_no_symbol(tmp_path):
    COUNTS.assign(Description=[f"kinase number {n}" for n in range(30)]).to_csv(tmp_path / "counts.csv")
    assert "symbol" not in gn.io.read_table(tmp_path / "counts.csv").var


def test_a_symbol_is_found_beside_its_id():
    names, none = ["ENSG00000141510.17_TP53", "EGFR (1956)"], np.array(["", ""], object)
    assert match_symbols(["EGFR", "TP53"], none, names, none) == [[1], [0]]


def test_dates_among_the_symbols_warn(tmp_path):
    COUNTS.assign(gene_name=["2-Sep", *SYMBOLS[1:]])[["gene_name", *SAMPLES]].to_csv(tmp_path / "counts.csv")
    with pytest.warns(DataWarning, match="'2-Sep' look like dates"):
        gn.io.read_table(tmp_path / "counts.csv")


def joined(sheet):
    adata = ad.AnnData(COUNTS.T)
    gn.io.add_samples(adata, sheet)
    return adata.obs["group"].astype(object).fillna("").tolist()


@pytest.mark.parametrize(("other", "read"), [("WT", "null"), ("treated", "")])
def test_null_is_a_class_beside_other_genotypes(tmp_path, other, read):
    pd.DataFrame({"sample": SAMPLES, "group": ["null", "null", other, other]}).to_csv(tmp_path / "s.csv")
    assert joined(tmp_path / "s.csv") == [read, read, other, other]


def test_a_merged_cell_labels_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["My study"], ["sample", "group"], ["S1", "case"], ["S2"], ["S3", "control"], ["S4"]]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4", "B5:B6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "s.xlsx")
    assert joined(tmp_path / "s.xlsx") == ["case", "case", "control", "control"]


@pytest.mark.parametrize("width", [2, 3])
def test_a_table_that_lacks_its_header_is_not_one_sample(tmp_path, width):
    COUNTS.iloc[:, :width].to_csv(tmp_path / "liver.counts.txt", sep="\t", header=False)
    with pytest.raises(ValueError, match="has no header"):
        gn.io.read_table(tmp_path / "liver.counts.txt")
