"""Sheets with a row for each lane, on their side, or with names that are not quite the table's."""

from unicodedata import normalize

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn

NAMES, STATUS = ["MCL1.A", "MCL1.B", "MCL1.B2", "MCL1.C"], ["case", "case", "control", "control"]
SHEET = pd.DataFrame({"sample": NAMES, "status": STATUS, "age": [31, 42, 53, 64]})


def joined(sheet, names=NAMES):
    adata = ad.AnnData(np.ones((len(names), 2)), obs=pd.DataFrame(index=names))
    return gn.io.add_samples(adata, sheet, copy=True).obs


def saved(tmp_path, frame, **options):
    frame.to_csv(tmp_path / "sheet.csv", **{"index": False} | options)
    return tmp_path / "sheet.csv"


def test_a_row_for_each_lane(tmp_path):
    lanes = pd.concat(SHEET.assign(fastq_1=SHEET["sample"] + f"_L{n}.fq.gz", lane=n) for n in (1, 2))
    for sheet in (saved(tmp_path, lanes), lanes.reset_index(drop=True)):
        assert joined(sheet)[["status", "age"]].to_dict("list") == SHEET[["status", "age"]].to_dict("list")
    lanes.iloc[-1, 1] = "case"
    with pytest.raises(ValueError, match=r"'MCL1.C'.*different values under 'status'"):
        joined(saved(tmp_path, lanes))


@pytest.mark.parametrize("corner", ["sample", "", False])
def test_a_sheet_on_its_side(tmp_path, corner):
    turned = SHEET.set_index("sample").T.iloc[:, ::-1]
    expected = joined(SHEET)
    for sheet in (saved(tmp_path, turned, index=True, index_label=corner), turned, turned.reset_index()):
        assert joined(sheet).to_dict("list") == expected.to_dict("list")


def test_names_that_begin_the_tables(tmp_path):
    names = [
        f"{name.replace('.', '-')}_{tag}_L002"
        for name, tag in zip(NAMES, ["AC", "GT", "CA", "TG"], strict=True)
    ]
    assert list(joined(saved(tmp_path, SHEET[::-1]), names)["status"]) == STATUS
    ambiguous = SHEET.replace("MCL1.B2", "MCL1.B.GT")
    with pytest.raises(ValueError, match="names the samples"):
        joined(saved(tmp_path, ambiguous), names)


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_in_either_form(tmp_path, forms):
    names, cells = ([normalize(form, name) for name in ("Zoé", "Zoë", "Zoe", "Åsa")] for form in forms)
    assert list(joined(saved(tmp_path, SHEET.assign(sample=cells)), names)["age"]) == [31, 42, 53, 64]


def test_gse60450_with_its_own_sheet(shared_data):
    folder = shared_data / "designs" / "GSE60450"
    adata = gn.io.read_table(folder / "GSE60450_Lactation-GenewiseCounts.txt", samples=folder / "targets.txt")
    expected = pd.read_table(folder / "targets.txt").loc[
        [name[:7].replace("-", ".") for name in adata.obs_names]
    ]
    assert adata.shape == (12, 27179)
    assert adata.obs.to_dict("list") == expected.to_dict("list")
