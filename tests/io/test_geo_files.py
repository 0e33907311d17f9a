import gzip

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import genonorm as gn
from genonorm._formats.geo.detection import geo_format
from genonorm.io._geo import is_accession
from tests.geo_site import annotation, series_matrix, write

VALUES = pd.DataFrame(
    [[1.5, 2.25, -3.0], [4.0, np.nan, 6e-5]], index=["a_at", "b_at"], columns=["GSM1", "GSM2", "GSM3"]
)
MATRIX = series_matrix(VALUES, [("title", ["one", "two", "three"])])


def soft_sample(name, platform, rows, fields=""):
    return (
        f"^SAMPLE = {name}\n!Sample_title = about {name}\n{fields}!Sample_platform_id = {platform}\n"
        f"!Sample_data_row_count = 2\n#ID_REF = \n#VALUE = signal\n#CALL = call\n"
        f"!sample_table_begin\nID_REF\tVALUE\tCALL\n{rows}!sample_table_end\n"
    )


FAMILY = (
    "^DATABASE = GeoMiame\n!Database_name = GEO\n^SERIES = GSE1\n!Series_title = A study\n"
    "!Series_geo_accession = GSE1\n!Series_sample_id = GSM1\n!Series_sample_id = GSM2\n!Series_sample_id = GSM3\n"
    "^PLATFORM = GPL1\n!Platform_title = A chip\n#ID = id\n#Gene Symbol = symbol\n"
    "!platform_table_begin\nID\tGene Symbol\na\tTP53\nb\tEGFR\nc\n!platform_table_end\n"
    + soft_sample("GSM1", "GPL1", "a\t1\tP\nb\tnull\tA\n", "!Sample_characteristics_ch1 = age: 40\n")
    + soft_sample("GSM2", "GPL1", "c\t5\tP\na\t3\tP\n", "!Sample_characteristics_ch1 = sex: F\n")
    + soft_sample("GSM3", "GPL2", "x\t7\tP\ny\t8\tP\n")
)
DATASET = (
    "^DATABASE = Geo\n!Database_name = GEO\n^DATASET = GDS1\n!dataset_title = Kidney\n!dataset_platform = GPL1\n"
    "^SUBSET = GDS1_1\n!subset_description = RCC\n!subset_sample_id = GSM2\n!subset_type = disease state\n"
    "^SUBSET = GDS1_2\n!subset_description = normal\n!subset_sample_id = GSM1\n!subset_type = disease state\n"
    "^DATASET = GDS1\n#GSM1 = first\n#GSM2 = second\n!dataset_table_begin\nID_REF\tIDENTIFIER\tGSM1\tGSM2\n"
    "a\tTP53\t1.5\tnull\nb\t--Control\t3\t4\n!dataset_table_end\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="study.txt", **options):
        adata = gn.io.read_geo(write(tmp_path, name, content), **options)
        adata.copy().write_h5ad(tmp_path / "saved.h5ad")
        saved = anndata.read_h5ad(tmp_path / "saved.h5ad")
        assert saved.obs.to_csv() == adata.obs.to_csv()
        return adata

    return read


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def characteristics(*rows, channel=1):
    return [(f"characteristics_ch{channel}", row) for row in rows]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (MATRIX, "study.txt"),
        (MATRIX, "study.txt.gz"),
        (gzip.compress(MATRIX.encode()), "study.txt"),
        ("\ufeff" + MATRIX.replace("\n", "\r\n"), "study.txt"),
        (MATRIX.replace('"', "").replace("\n", "\t\t\n"), "study.txt"),
        (MATRIX.replace("null", "").replace('\n"b_at', '\n\n"b_at').rstrip(), "study.txt"),
    ],
    ids=["plain", "gzip", "gzip by another name", "windows", "through a spreadsheet", "empty cell and line"],
)
def test_series_matrix(read, content, name):
    adata = read(content, name)
    assert adata.to_df().T.equals(VALUES)
    assert list(adata.obs["title"]) == ["one", "two", "three"]
    assert (adata.uns["geo"]["accession"], adata.uns["geo"]["platform"]) == ("GSE1", "GPL96")


@pytest.mark.slow
def test_a_table_of_many_blocks_keeps_its_order(read):
    values = np.random.default_rng(0).normal(size=(9000, 40)).round(6)
    frame = pd.DataFrame(values).add_prefix("GSM").add_prefix("p", axis=0)
    adata = read(series_matrix(frame))
    assert adata.to_df().T.equals(frame)
    assert adata.X.flags.c_contiguous


def test_each_characteristic_goes_to_the_column_of_its_own_key(read):
    rows = characteristics(
        ["illness: PTB", "healthy control: yes", "illness: Latent"],
        ["age: 40", "illness: none", "age:51.5"],
        ["drug: a", "drug: b", ""],
        ["drug: c: 5 mg", "", ""],
        ["tumour tissue", "see http://example.org", "taken at 10:30"],
        ["genotype/variation: wt", "title: Dr", "donor: 007"],
    )
    obs = read(
        series_matrix(VALUES, [("title", "xyz"), *rows, *characteristics(["age: 1"] * 3, channel=2)])
    ).obs
    assert {name: cells(obs[name]) for name in obs.columns.drop(["geo_accession", "platform_id"])} == {
        "title": ["x", "y", "z"],
        "illness": ["PTB", "none", "Latent"],
        "healthy control": [None, "yes", None],
        "age": [40, None, 51.5],
        "drug": ["a", "b", None],
        "drug.1": ["c: 5 mg", None, None],
        "characteristics_ch1": ["tumour tissue", "see http://example.org", "taken at 10:30"],
        "genotype_variation": ["wt", None, None],
        "title_ch1": [None, "Dr", None],
        "donor": [None, None, "007"],
        "age_ch2": [1, 1, 1],
    }
    assert (obs["age"].dtype, obs["age_ch2"].dtype) == (np.float64, np.int64)


def test_line_breaks_quotes_and_tabs_inside_metadata(read):
    notes = ["first line\n\nID_REF\tsecond line", 'a 3" disc', "!not a field\n!nor this"]
    adata = read(series_matrix(VALUES, [("description", notes)]))
    assert list(adata.obs["description"]) == notes
    assert adata.to_df().T.equals(VALUES)


def test_columns_in_another_order_than_the_fields_are_matched_by_name(read):
    adata = read(MATRIX.replace('"ID_REF"\t"GSM1"\t"GSM2"', '"ID_REF"\t"GSM2"\t"GSM1"'))
    assert (adata.obs["title"]["GSM2"], adata["GSM2", "a_at"].X.item()) == ("two", 1.5)


@pytest.mark.parametrize("content", [MATRIX, FAMILY.replace("about GSM2", "two")], ids=["matrix", "soft"])
def test_a_byte_that_is_not_utf8_is_marked(read, content):
    stored = content.encode().replace(b"two", "42°C ".encode() + "95°C".encode("latin-1"))
    adata = read(stored, platform="GPL96" if content is MATRIX else "GPL1")
    assert adata.obs["title"]["GSM2"] == "42°C 95\ufffdC"


def test_probe_ids_stay_text_and_one_sample_works(read):
    ids = ["007", "7", "NA", "18446744073709551615", "1e3"]
    frame = pd.DataFrame({"GSM1": [1.0, 2, 3, 4, np.nan]}, index=ids)
    rows = "".join(f"{probe}\t{value}\tP\n" for probe, value in frame["GSM1"].items())
    for content in (series_matrix(frame).replace('"007"', "007"), soft_sample("GSM1", "GPL1", rows)):
        assert read(content).to_df().T.equals(frame)


def test_duplicate_probes_are_made_unique(read):
    with pytest.warns(UserWarning, match="duplicate gene names: 'a_at'"):
        adata = read(MATRIX.replace("b_at", "a_at"))
    assert (list(adata.var_names), list(adata.var["original_name"])) == (["a_at", "a_at-1"], ["a_at", "a_at"])


EMPTY = '!Series_supplementary_file\t"ftp://x/GSE1_counts.csv.gz"\n' + series_matrix(VALUES[:0])
REFUSED = {
    "no end": (MATRIX.replace("!series_matrix_table_end\n", ""), "cut short"),
    "cut in a row": (MATRIX[:-32], "cut short"),
    "cut in the fields": (MATRIX[:100], "cut short"),
    "no gzip trailer": (gzip.compress(MATRIX.encode())[:-6], "cut short"),
    "no values": (EMPTY, r"no expression values.*GSE1_counts\.csv\.gz"),
    "web page": ("<!DOCTYPE html><html>Try later</html>", "web page"),
    "empty": ("", "is empty"),
    "plain table": ("gene,a,b\nx,1,2\n", "read_table"),
    "short row": (MATRIX.replace("\t2.25", ""), "'a_at' has 3 cells, but the header has 4"),
    "long row": (MATRIX.replace("\t2.25", "\t2\t2"), "'a_at' has 5 cells"),
    "short field": (MATRIX.replace('\t"two"', ""), "Sample_title has 2 cells for 3"),
    "text": (MATRIX.replace("2.25", "True"), "probe 'a_at' of sample 'GSM2' holds 'True'"),
    "nul": (MATRIX.replace("2.25", "2\x0025"), "probe 'a_at' of sample 'GSM2'"),
    "infinite": (MATRIX.replace("2.25", "-Inf"), "infinite.*'a_at' in sample 'GSM2'"),
    "other samples": (MATRIX.replace("GSM3", "GSM4", 1), "disagree about 'GSM3', 'GSM4'"),
    "same sample twice": (MATRIX.replace("GSM3", "GSM1"), "duplicate sample names: 'GSM1'"),
    "several platforms": (FAMILY, "several platforms: GPL1, GPL2"),
    "soft without end": (FAMILY.removesuffix("!sample_table_end\n"), "cut short"),
    "soft cut between samples": (FAMILY[: FAMILY.index("^SAMPLE = GSM3")], "cut short.*GSM3"),
    "soft cut before a table": (FAMILY[: FAMILY.rindex("#ID_REF")], "cut short.*GSM3"),
    "dataset without end": (DATASET.replace("!dataset_table_end\n", ""), "cut short"),
    "dataset without table": (DATASET[: DATASET.index("#GSM1")], "cut short"),
    "platform": (annotation("GPL1", {"a": "TP53"}), "describes a platform.*annotate="),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=rf"study\.txt.*{cause}"):
        read(content)


def test_family_matches_probes_by_id_on_the_chosen_platform(read):
    adata = read(FAMILY, platform="gpl1")
    assert_array_equal(adata.X, [[1, np.nan, np.nan], [3, np.nan, 5]])
    assert dict(zip(adata.var_names, cells(adata.var["symbol"]), strict=True)) == {
        "a": "TP53",
        "b": "EGFR",
        "c": None,
    }
    assert (cells(adata.obs["age"]), cells(adata.obs["sex"])) == ([40, None], [None, "F"])
    assert read(FAMILY, platform="GPL2").to_df().to_dict("index") == {"GSM3": {"x": 7, "y": 8}}
    with pytest.raises(ValueError, match=r"no samples on platform GPL3\. It has GPL1, GPL2"):
        read(FAMILY, platform="GPL3")


@pytest.mark.parametrize("full", [False, True])
def test_dataset(read, full):
    with_annotation = DATASET.replace("GSM2\na", "GSM2\tGene title\na").replace("null", "null\tp53")
    adata = read(with_annotation.replace("\t4\n", "\t4\t\n") if full else DATASET)
    assert_array_equal(adata.X, [[1.5, 3], [np.nan, 4]])
    assert (list(adata.obs["disease state"]), cells(adata.var["symbol"])) == (
        ["normal", "RCC"],
        ["TP53", None],
    )


def test_from_geoparse_equals_read_geo(read, tmp_path):
    import GEOparse

    expected = read(FAMILY, "GSE1_family.soft", platform="GPL1")
    gse = GEOparse.get_GEO(filepath=str(tmp_path / "GSE1_family.soft"), silent=True)
    adata = gn.io.from_geoparse(gse, platform="GPL1")
    assert adata.to_df().equals(expected.to_df())
    assert adata.obs.equals(expected.obs)
    assert (adata.var.equals(expected.var), adata.uns) == (True, expected.uns)
    with pytest.raises(ValueError, match="GPL1, GPL2"):
        gn.io.from_geoparse(gse)
    with pytest.raises(ValueError, match="needs a GEOparse GSE, not a str"):
        gn.io.from_geoparse("GSE1")


@pytest.mark.parametrize(
    "content",
    [
        annotation("GPL96", {"z_at": "ZZZ", "b_at": "EGFR", "a_at": ""}),
        "#ID = probe set\n#Gene Symbol = symbol\nID\tGene Symbol\nb_at\tEGFR\na_at\t---\n",
        "ID,gene_assignment\nb_at,NM_1 // EGFR // receptor /// NM_2 // EGFR // receptor\na_at,---\n",
    ],
    ids=["annotation", "table from the platform's page", "gene_assignment"],
)
def test_symbols_from_a_file(read, tmp_path, content):
    assert cells(read(MATRIX, annotate=write(tmp_path, "symbols", content)).var["symbol"]) == [None, "EGFR"]


def test_annotation_of_another_platform_is_refused(read, tmp_path):
    with pytest.raises(ValueError, match="annotates GPL97, but the study is on GPL96"):
        read(MATRIX, annotate=write(tmp_path, "symbols", annotation("GPL97", {"z_at": "ZZZ"})))


def test_telling_inputs_apart(tmp_path):
    contents = {"a.gz": MATRIX, "b": FAMILY, "c.gz": DATASET, "d.csv": "gene,a\n", "e": b"\x89HDF\r\n"}
    formats = [geo_format(write(tmp_path, *item)) for item in contents.items()]
    assert formats == ["series matrix", "soft", "soft", None, None]
    assert [is_accession(text) for text in ("GSE2034", " gds507", "GSE", "GSE1.txt")] == [
        True,
        True,
        False,
        False,
    ]
    with pytest.raises(FileNotFoundError, match=r"absent\.txt does not exist"):
        gn.io.read_geo(tmp_path / "absent.txt")
