from datetime import datetime

import anndata
import numpy as np
import pandas as pd
import pytest

from genonorm.io import add_samples
from tests.geo_site import write

CLEAN = (
    "sample,status,weight,scanned\n"
    "S3,Tumor,70.5,2024-03-14\nS1,Normal,82,2024-01-02\nS4,,64.25,2024-03-14\nS2,Tumor,,2024-01-02\n"
)
EXPECTED = {
    "status": ["Normal", "Tumor", "Tumor", None],
    "weight": [82, None, 70.5, 64.25],
    "scanned": ["2024-01-02", "2024-01-02", "2024-03-14", "2024-03-14"],
}
FRAME = pd.DataFrame(EXPECTED, index=["S1", "S2", "S3", "S4"])


def data(names=FRAME.index, **obs):
    return anndata.AnnData(np.zeros((len(names), 1)), obs=pd.DataFrame(obs, index=names))


def columns(adata):
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in adata.obs.items()}


@pytest.fixture
def join(tmp_path):
    def join(sheet, adata=None):
        adata = data() if adata is None else adata
        add_samples(adata, sheet if isinstance(sheet, pd.DataFrame) else write(tmp_path, "sheet.csv", sheet))
        adata.copy().write_h5ad(tmp_path / "saved.h5ad")
        assert columns(anndata.read_h5ad(tmp_path / "saved.h5ad")) == columns(adata)
        return columns(adata)

    return join


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark and windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "excel's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title and empty rows": "Samples of study 4\nExported,Monday,today\n\n"
    + CLEAN.replace("\nS1", "\n,,,\n\nS1"),
    "footnote": CLEAN + "\nWeights are in kg\n",
    "r's short header": CLEAN.removeprefix("sample,"),
    "r's row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "names last": "".join("{2},{0}\n".format(*line.partition(",")) for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " , "),
    "label in another case": CLEAN.replace("S2,Tumor", "S2,TUMOR ").replace("S1,Normal", "s1,Normal"),
    "label with a full stop": CLEAN.replace("S2,Tumor", "S2,tumor."),
    "NA": CLEAN.replace("S4,,", "S4,NA,").replace(",,", ",n/a,"),
    "day first": CLEAN.replace("2024-03-14", "14.03.2024").replace("2024-01-02", "02/01/2024"),
    "month first": CLEAN.replace("2024-03-14", "3/14/2024").replace("2024-01-02", "2 Jan 2024", 1),
    "a row twice and a row too many": CLEAN + "S1,Normal,82,2024-01-02\nS9,Other,1,2020-01-01\n",
    "frame with an index": FRAME[::-1],
    "frame with a column": FRAME.reset_index(names="id").astype({"status": "category", "weight": "Float64"}),
    "frame with dates": FRAME.assign(scanned=pd.to_datetime(FRAME["scanned"])),
}


@pytest.mark.parametrize("sheet", SAME.values(), ids=SAME)
def test_however_it_is_saved(join, sheet):
    assert join(sheet) == EXPECTED


def test_workbook_with_dates_and_numbers_as_names(tmp_path):
    sheet = {"id": [12, 7], "scanned": [datetime(2024, 3, 14), datetime(2024, 1, 2)], "case": [True, False]}
    pd.DataFrame(sheet).to_excel(tmp_path / "sheet.xlsx", index=False)
    adata = data(["007", "12"])
    add_samples(adata, tmp_path / "sheet.xlsx")
    assert columns(adata) == {"scanned": ["2024-01-02", "2024-03-14"], "case": [False, True]}
    assert adata.obs["case"].dtype == bool


@pytest.mark.parametrize(
    "typed",
    [
        ["AA", "Aa", "aa", "Aa"],
        ["001", "1", "01", "2"],
        ["+", "-", "-", "None"],
        ["01/02/2024", "03/02/2024"] * 2,
    ],
    ids=["genotypes", "ids", "signs", "dates that read two ways"],
)
def test_what_only_looks_alike_is_kept_as_typed(join, typed):
    assert join(pd.DataFrame({"x": typed}, index=FRAME.index)) == {"x": typed}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (["1,250", "900", "2", "3"], "'1,250'.*decimals or thousands"),
        (["61", "45", "52", "ca. 70"], "'ca. 70' among"),
    ],
)
def test_doubtful_numbers_stay_text_with_a_warning(join, typed, cause):
    with pytest.warns(UserWarning, match=f"column 'x' holds {cause}"):
        assert join(pd.DataFrame({"x": typed}, index=FRAME.index)) == {"x": typed}


@pytest.mark.parametrize(
    "names",
    [("GSM1", "b-1"), ("GSM1_a.CEL.gz", "b-1.cel"), ("GSM1_a", "B-1.CEL"), ("cels/GSM1_a.CEL", "b.1")],
)
def test_cel_files_by_any_of_their_names(join, names):
    adata = data(["GSM1", "b-1"], file=["GSM1_a.CEL.gz", "b-1.cel"])
    joined = join(f"file,group\n{names[1]},second\n{names[0]},first\n", adata)
    assert joined == {"file": ["GSM1_a.CEL.gz", "b-1.cel"], "group": ["first", "second"]}


def test_names_that_differ_only_in_case_are_not_confused(join):
    assert join("id,x\na1,1\nA1,2\n", data(["A1", "a1"])) == {"x": [2, 1]}


def test_row_numbers_are_not_taken_for_numeric_sample_names(join):
    assert join(",patient no,x\n1,2,b\n2,1,a\n", data(["1", "2"])) == {"x": ["a", "b"]}


def test_a_replaced_column_is_kept(join):
    joined = join(CLEAN, data(status=list("abcd")))
    assert (joined["status"], joined["status_original"]) == (EXPECTED["status"], list("abcd"))
    adata = data()
    assert join(CLEAN, adata) == join(CLEAN, adata) == EXPECTED


def test_samples_without_a_row_are_named(join):
    with pytest.warns(UserWarning, match="no row for 'S2', 'S4'"):
        assert join("id,a/b\nS1,1\nS3,0\n") == {"a_b": [1, None, 0, None]}


REFUSED = {
    "misspelt": (CLEAN.replace("S4", "S44"), "no row for 'S4'.*'S44' match no sample"),
    "conflict": (CLEAN + "S1,Tumor,82,2024-01-02\n", "duplicate sample name 'S1' is on lines 3 and 6"),
    "no names": (CLEAN.replace("\nS", "\nT"), "No column.*'S1'.*'T3'"),
    "no header": (CLEAN.partition("\n")[2], "has no header"),
    "same heading": (CLEAN.replace("weight", "status"), "several columns are named 'status'"),
    "unquoted comma": (CLEAN.replace("70.5", "70,5"), "line 2.* has 5 cells, but the header has 4"),
    "two columns of names": ("a,b\nS1,S2\nS2,S1\nS3,S4\nS4,S3\n", "'a', 'b' all hold sample names"),
    "empty frame": (pd.DataFrame(), "No column"),
}


@pytest.mark.parametrize(("sheet", "cause"), REFUSED.values(), ids=REFUSED)
def test_an_error_names_the_cause_and_changes_nothing(join, sheet, cause):
    adata = data(status=list("abcd"))
    with pytest.raises(ValueError, match=cause):
        join(sheet, adata)
    assert columns(adata) == {"status": list("abcd")}
