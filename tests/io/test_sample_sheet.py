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


TUBES = [f"{number:03}" for number in range(1, 9)]
ORDER = [5, 2, 7, 0, 3, 6, 1, 4]


def shuffled(names, **columns):
    return pd.DataFrame({**columns, "Tube": [names[at] for at in ORDER], "x": [f"v{at}" for at in ORDER]})


@pytest.mark.parametrize(
    ("names", "heading"),
    [(TUBES, "ID"), (TUBES, "sample"), ([f"X{n}" for n in range(1, 9)], "No"), (list("12345678"), "No")],
)
def test_a_running_number_does_not_beat_the_names(join, names, heading):
    sheet = shuffled(names, **{heading: range(1, 9)})
    assert join(sheet.to_csv(index=False), data(names))["x"] == [f"v{at}" for at in range(8)]
    for slip, cause in ((names[0], "duplicate sample name"), ("typo", "'typo' match no sample")):
        sheet.loc[0, "Tube"] = slip
        with pytest.raises(ValueError, match=cause):
            join(sheet.to_csv(index=False), data(names))


def test_columns_that_disagree_are_settled_by_on():
    adata, sheet = data(list("12345678")), shuffled("12345678", ID=range(1, 9), y=list("abcdefgh"))
    with pytest.raises(ValueError, match=r"'ID', 'Tube' all hold sample names.*on="):
        add_samples(adata, sheet)
    assert list(add_samples(adata, sheet, on="tube", copy=True).obs["x"]) == [f"v{at}" for at in range(8)]
    assert columns(adata) == {}
    for on, cause in (("nothing", "no column 'nothing'"), ("y", "does not name the samples")):
        with pytest.raises(ValueError, match=cause):
            add_samples(adata, sheet, on=on)


def test_a_column_of_partners_is_no_rival(join):
    assert join("matched_to,sample\nS1,S2\nS2,S1\nS3,S4\nS4,S3\n") == {"matched_to": ["S2", "S1", "S4", "S3"]}


def test_a_loose_match_is_announced(join, caplog):
    caplog.set_level("INFO", "genonorm")
    join(CLEAN.replace("S", "s"))
    assert "column 'sample', where the names are not exact: 's3' is taken for 'S3'" in caplog.text
    with pytest.warns(UserWarning, match="column 'ID'.*may only number the rows"):
        join(shuffled("abcdefgh", ID=range(1, 9)), data(TUBES))


@pytest.mark.parametrize(
    "spelling",
    [
        "/data/aligned/{}.bam",
        "C:\\runs\\{}.sorted.bam",
        "{}_Aligned.sortedByCoord.out.bam",
        "{}Aligned.out.sam",
        "tophat/{}/accepted_hits.bam",
        "salmon/{}/quant.sf",
        "X.data.aligned.{}.bam",
        "results/{}",
        "{}.genes.results",
        "{}.fastq.gz",
    ],
)
def test_names_join_through_a_path(join, spelling):
    paths = [spelling.format(name) for name in FRAME.index]
    assert join(CLEAN, data(paths)) == EXPECTED
    assert join(FRAME.set_axis(paths)[::-1]) == EXPECTED


@pytest.mark.parametrize("spelling", ["{}fb", "lib_{}"])
def test_a_start_or_an_end_that_all_names_share(join, spelling):
    longer = [spelling.format(name) for name in FRAME.index]
    assert join(CLEAN, data(longer)) == join(FRAME.set_axis(longer)[::-1].to_csv()) == EXPECTED


def test_a_running_number_is_not_the_end_of_a_name_unless_chosen():
    sheet = pd.DataFrame({"ID": [1, 2, 3, 4], "x": list("abcd")})
    with pytest.raises(ValueError, match="No column"):
        add_samples(data(), sheet)
    assert columns(add_samples(data(), sheet, on="ID", copy=True)) == {"x": list("abcd")}


def test_a_plus_is_not_a_minus(join):
    with pytest.raises(ValueError, match="No column"):
        join("id,x\nCD4-,1\n", data(["CD4+"]))


@pytest.mark.parametrize("heading", ["patient", "x"])
def test_codes_stay_text(join, heading):
    codes = ["1.1", "1.10", "1e1", "10"]
    assert join(pd.DataFrame({heading: codes}, FRAME.index).to_csv()) == {heading: codes}


def test_measures_stay_numbers(join):
    assert join("id,weight,x\nS1,2.5,1.50\nS2,2.50,1.25\nS3,3,2\nS4,3.0,2.0\n") == {
        "weight": [2.5, 2.5, 3, 3],
        "x": [1.5, 1.25, 2, 2],
    }


def test_a_frame_keeps_its_types(join):
    frame = pd.DataFrame(
        {
            "batch": pd.Categorical([1, 2, 1, 2]),
            "stage": pd.Categorical(["low", "high", "low", "high"], ["low", "high"], ordered=True),
            "region": pd.Categorical(["EU", "NA", "none", "NA"]),
            "n": pd.array([1, None, 3, 4], "Int64"),
            "small": np.float32([1, 2, 3, 4]),
            "case": [True, False, True, False],
        },
        FRAME.index,
    )
    adata = data()
    join(frame[::-1], adata)
    pd.testing.assert_frame_equal(adata.obs, frame)
    odd = {
        "dose": ["none", "10", "20", "NA"],
        "mixed": [1, "a", 2.5, None],
        "bin": pd.cut([1, 2, 3, 4], [0, 2, 4]),
    }
    with pytest.warns(UserWarning, match="no row for 'S4'"):
        joined = join(frame.assign(**odd)[:3])
    assert joined["case"] == [True, False, True, None]
    assert [joined[name][0] for name in odd] == ["none", "1", "(0, 2]"]


def test_a_view_leaves_its_parent_alone():
    parent = data()
    view = parent[:2]
    add_samples(view, FRAME)
    assert (list(view.obs), list(parent.obs)) == (list(FRAME), [])


def test_sdrf_with_a_row_for_each_file(join):
    header = "Source Name\tCharacteristics[disease]\tProtocol REF\tProtocol REF\tComment[FASTQ_URI]\n"
    rows = "".join(f"{name}\td{name}\tP1\tP2\t{name}_{end}.fq\n" for name in FRAME.index for end in "12")
    joined = join(header + rows)
    assert joined["Characteristics[disease]"] == ["dS1", "dS2", "dS3", "dS4"]
    assert joined["Comment[FASTQ_URI]"][0] == "S1_1.fq; S1_2.fq"
    with pytest.raises(ValueError, match="duplicate sample name 'S1'"):
        join(header + rows.replace("dS1", "other", 1))


def test_cbioportal_samples_and_then_patients(join):
    above = "#Patient\tOther\n#Who\tWhat\n#STRING\tSTRING\n#1\t1\n"
    adata = data(list("1234"))
    join(above + "PATIENT_ID\tSAMPLE_ID\nP2\t4\nP1\t1\nP1\t2\nP2\t3\n", adata)
    patients = above + "PATIENT_ID\tOS_STATUS\nP2\t[Not Available]\nP1\t1:DECEASED\nP3\t0:LIVING\n"
    assert join(patients, adata)["OS_STATUS"] == ["1:DECEASED", "1:DECEASED", None, None]
    barcodes = data(["TCGA-A1-0001-01A-11R", "TCGA.A1.0002.01A.11R", "TCGA-A1-0001-11A-11R"])
    assert join("PATIENT_ID,x\nTCGA-A1-0002,2\nTCGA-A1-0001,1\n", barcodes) == {"x": [1, 2, 1]}


def test_cls(join):
    for labels in ("0 1 1 0", "ALL\tAML\tAML\tALL", "1 2\n2 1"):
        assert join(f"4 2 1\n# ALL AML\n{labels}\n") == {"class": ["ALL", "AML", "AML", "ALL"]}
    assert join("#numeric\n#time\n0 30 60 90\n") == {"time": [0, 30, 60, 90]}
    for sheet, cause in (
        ("4 2 1\n# ALL AML\n1 1 0 0\n", "GSEA reads that as 'ALL'"),
        ("4 2 1\n# ALL AML\n0 0 1\n", "declares 4 samples"),
        ("3 2 1\n# ALL AML\n0 0 1\n", "3 labels, and there are 4 samples"),
    ):
        with pytest.raises(ValueError, match=cause):
            join(sheet)


def test_a_series_matrix_by_accession_or_title(join):
    matrix = (
        '!Sample_title\t"b"\t"a"\n!Sample_geo_accession\t"GSM2"\t"GSM1"\n'
        '!Sample_characteristics_ch1\t"arm: y"\t"arm: x"\n!series_matrix_table_begin\n!series_matrix_table_end\n'
    )
    assert join(matrix, data(["a", "b"]))["arm"] == join(matrix, data(["GSM1", "GSM2"]))["arm"] == ["x", "y"]
