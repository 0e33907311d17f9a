import gzip
import io
import os
import random
import warnings
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import genonorm as gn
from genonorm._support.downloads import cache_dir
from genonorm._support.errors import DownloadError, InputError
from genonorm.cli import main
from tests.affymetrix_files import raw_tar
from tests.cohorts import through_h5ad
from tests.geo_site import (
    HUMAN_GENES,
    counts_path,
    matrix_path,
    series_folder,
    series_matrix,
    serve,
    write,
    write_rna_seq,
)

SUPPL = f"{series_folder('GSE7')}/suppl"
TABLE = "GSE7_counts.tsv.gz"
TITLES = [f"donor {chr(65 + n)}{n}" for n in range(12)]
CAPTCHA = b"<!doctype html><html>Checking your browser</html>"


@pytest.fixture
def site(httpserver, tmp_path, monkeypatch):
    return serve(httpserver, tmp_path / "site", monkeypatch)


def assert_holds(adata, values):
    assert list(adata.obs_names) == list(values.columns)
    assert_array_equal(adata.X, values.T)
    assert list(adata.obs["status"]) == ["control" if int(name[3:]) % 2 else "case" for name in values]


def cached():
    return sorted(path.name for path in cache_dir().rglob("*") if path.is_file() and path.suffix != ".lock")


def with_table(site, columns=TITLES, **options):
    values = write_rna_seq(site, **{"files": [TABLE], "counts": False} | options)
    table = values.set_axis(columns, axis=1).rename(index=lambda gene: f"G{gene}").rename_axis("gene")
    write(site, f"{SUPPL}/{TABLE}", table.iloc[:, ::-1].to_csv(sep="\t"))
    return values


def test_ncbis_counts_get_the_sample_fields_and_symbols(site, httpserver, tmp_path):
    values = write_rna_seq(site, files=[TABLE])
    write(site, counts_path("GSE7"), values.assign(GSM1=1).iloc[:, ::-1].to_csv(sep="\t"))
    for _ in range(2):
        adata = through_h5ad(gn.io.read_geo("GSE7"), tmp_path)
        assert_holds(adata, values)
        assert adata.var["symbol"]["7003"] == "GENE1"
    assert [request.query_string.decode() for request, _ in httpserver.log] == [
        "",
        "type=rnaseq_counts&acc=GSE7&format=file&file=GSE7_raw_counts_GRCh38.p13_NCBI.tsv.gz",
        "type=rnaseq_counts&format=file&file=Human.GRCh38.p13.annot.tsv.gz",
    ]
    assert adata.uns["geo"]["values"] == "GSE7_raw_counts_GRCh38.p13_NCBI.tsv.gz"


@pytest.mark.slow
@pytest.mark.parametrize("counts", [True, False], ids=["NCBI's counts", "supplementary table"])
def test_the_command_goes_from_an_accession_to_a_gene_table(site, tmp_path, counts):
    with_table(site, counts=counts, genes=300)
    out = tmp_path / "out"
    assert main(["run", "GSE7", "--label", "status", "--positive", "case", "--out", str(out)]) == 0
    first = pd.read_csv(out / "genes.tsv", sep="\t")["gene"][:3].astype(str).str.removeprefix("G")
    assert sorted(first) == ["7000", "7003", "7006"]


def test_samples_without_counts_are_named(site):
    values = write_rna_seq(site).drop(columns=["GSM702", "GSM705"])
    write(site, counts_path("GSE7"), values.to_csv(sep="\t"))
    with pytest.warns(UserWarning, match="2 of the 12 samples.*'GSM702', 'GSM705'"):
        adata = gn.io.read_geo("GSE7")
    assert_holds(adata, values)
    assert adata.uns["geo"]["left_out"] == "GSM702, GSM705"


DAMAGE = {
    "captcha": (lambda whole: CAPTCHA, "web page"),
    "cut": (lambda whole: whole[:-30], "cut short"),
    "cut before it was packed": (lambda whole: gzip.compress(gzip.decompress(whole)[:-2]), "cut short"),
    "empty": (lambda whole: b"", "empty"),
    "other text": (lambda whole: b"Error: try later\n", "GeneID"),
}


@pytest.mark.parametrize(("damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_what_is_not_the_counts_is_not_cached(site, damage, cause):
    values = write_rna_seq(site)
    path = site / counts_path("GSE7")
    path.write_bytes(damage(whole := path.read_bytes()))
    with pytest.raises(DownloadError, match=f"counts for GSE7 from http.*{cause}"):
        gn.io.read_geo("GSE7")
    assert cached() == ["GSE7_series_matrix.txt.gz"]
    path.write_bytes(whole)
    assert_holds(gn.io.read_geo("GSE7"), values)


@pytest.mark.parametrize("fault", ["missing", "captcha", "cut"])
def test_failed_symbols_are_a_warning_and_come_the_next_time(site, fault):
    values = write_rna_seq(site)
    path = site / HUMAN_GENES
    whole = path.read_bytes()
    path.unlink() if fault == "missing" else path.write_bytes(DAMAGE[fault][0](whole))
    with pytest.warns(UserWarning, match="no symbols.*Cannot download"):
        assert_holds(gn.io.read_geo("GSE7"), values)
    assert len(cached()) == 2
    path.write_bytes(whole)
    assert gn.io.read_geo("GSE7").var["symbol"].count() == 60


@pytest.mark.parametrize(
    "columns",
    [
        TITLES,
        [title.replace(" ", ".") for title in TITLES],
        [f"GSM{700 + n}" for n in range(12)],
        [f"lib_{n}x" for n in range(12)],
        [f"aligned/lib_{n}x.bam" for n in range(12)],
    ],
    ids=["title", "title through R", "accession", "library name", "bam"],
)
def test_the_only_supplementary_table(site, tmp_path, columns):
    rows = [("description", [f"Library name: lib_{n}x" for n in range(12)])]
    values = with_table(site, columns, rows=rows, files=[TABLE, "GSE7_RAW.tar", "GSE7_peaks.bed.gz"])
    adata = through_h5ad(gn.io.read_geo("GSE7"), tmp_path)
    assert_holds(adata, values)
    assert adata.uns["geo"]["values"] == TABLE


@pytest.mark.parametrize(
    ("field", "cell"),
    [("title", "Blood (fresh), donor {0} [S{0}]"), ("characteristics_ch1", "Sample ID: S{0}")],
)
def test_short_names_at_the_end_of_a_title_or_in_a_field_for_them(site, field, cell):
    values = with_table(site, [f"S{n}" for n in range(12)], rows=[(field, map(cell.format, range(12)))])
    if field == "title":
        lines = gzip.decompress((site / matrix_path("GSE7")).read_bytes()).decode().splitlines(keepends=True)
        write(site, matrix_path("GSE7"), "".join(line for line in lines if '"donor A0"' not in line))
    assert_holds(gn.io.read_geo("GSE7"), values)


def test_numbered_columns_join_by_a_characteristic_only_on_request(site):
    numbers = [str(12 - n) for n in range(12)]
    values = with_table(site, numbers, rows=[("characteristics_ch1", [f"Animal: {n}" for n in numbers])])
    with pytest.raises(InputError, match=r"cannot be joined.*on="):
        gn.io.read_geo("GSE7")
    assert_holds(gn.io.read_geo("GSE7", on="animal"), values)


def test_a_table_with_other_samples_and_without_some(site):
    values = with_table(site, [*TITLES[:-1], "pilot run"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_holds(gn.io.read_geo("GSE7"), values.iloc[:, :-1])
    assert any("'GSM711'" in str(warning.message) for warning in caught)


def test_one_of_several_tables_must_be_named(site):
    values = with_table(site, files=["GSE7_de_genes.xlsx", TABLE])
    with pytest.raises(InputError, match=f"NCBI has no counts.*de_genes.*supplementary='{TABLE}'"):
        gn.io.read_geo("GSE7")
    for name in (TABLE, "counts.tsv", site / SUPPL / TABLE, f"https://example.invalid/suppl/{TABLE}"):
        assert_holds(gn.io.read_geo("GSE7", supplementary=name), values)
    with pytest.raises(InputError, match=f"other.tsv is not a file.*{TABLE}"):
        gn.io.read_geo("GSE7", supplementary="other.tsv")


def test_a_named_table_comes_before_ncbis_counts_and_its_ensembl_ids_get_symbols(site):
    values = write_rna_seq(site, files=[TABLE]) + 1
    table = values.set_axis([f"ENSG{n:011}.4" for n in range(60)]).rename_axis("gene_id")
    write(site, f"{SUPPL}/{TABLE}", table.to_csv())
    adata = gn.io.read_geo("GSE7", supplementary=TABLE, sep=",")
    assert_holds(adata, values)
    assert list(adata.var["symbol"][:2]) == ["GENE0", "GENE1"]


def test_a_fault_of_the_counts_host_falls_back_with_a_warning_and_is_not_remembered(site):
    values = with_table(site)
    write(site, counts_path("GSE7"), "").write_bytes(CAPTCHA)
    with pytest.warns(UserWarning, match="web page.*depositor's table"):
        assert_holds(gn.io.read_geo("GSE7"), values)
    write(site, counts_path("GSE7"), (values + 1).to_csv(sep="\t"))
    assert_holds(gn.io.read_geo("GSE7"), values + 1)


@pytest.mark.parametrize("fault", ["captcha", "cut"])
def test_a_damaged_supplementary_table_is_not_cached(site, fault):
    with_table(site)
    path = site / SUPPL / TABLE
    path.write_bytes(DAMAGE[fault][0](path.read_bytes()))
    with pytest.raises(DownloadError, match=DAMAGE[fault][1]):
        gn.io.read_geo("GSE7")
    assert not any(TABLE in name for name in cached())


def test_an_archive_with_a_file_for_each_sample(site, tmp_path):
    names = [f"GSM{700 + n}_s{n}.counts.txt.gz" for n in range(12)]
    rows = [("supplementary_file_1", [f"ftp://example.invalid/suppl/{name}" for name in names])]
    values = write_rna_seq(site, files=["GSE7_RAW.tar"], rows=rows, counts=False)
    members = {
        f"../../{name}": gzip.compress(
            values[name[:6]].add_prefix("G").to_csv(sep="\t", header=False).encode()
        )
        for name in names
    }
    write(site, f"{SUPPL}/GSE7_RAW.tar", raw_tar(members))
    assert_holds(gn.io.read_geo("GSE7"), values)
    cache = Path(os.environ["GENONORM_CACHE_DIR"])
    written = [
        *tmp_path.rglob("GSM7*counts*"),
        *cache.rglob("GSM7*counts*"),
        *cache.parent.glob("GSM7*counts*"),
    ]
    assert not written


def test_a_local_matrix_takes_a_table_beside_it_and_needs_no_network(site, httpserver):
    values = with_table(site)
    matrix = (site / matrix_path("GSE7")).rename(site / SUPPL / "matrix.gz")
    with pytest.raises(InputError, match=f"no expression values.*supplementary='{TABLE}'.*accession"):
        gn.io.read_geo(matrix)
    assert_holds(gn.io.read_geo(matrix, supplementary=TABLE), values)
    assert not httpserver.log


@pytest.mark.parametrize("name", ["..%5C..%5Cout.tsv", ".hidden.tsv", "a%00.tsv"])
def test_a_listed_name_that_is_no_plain_file_name_is_refused(site, name):
    write_rna_seq(site, files=[name], counts=False)
    with pytest.raises(OSError, match="cannot be stored"):
        gn.io.read_geo("GSE7")


def test_an_array_series_without_values_points_to_its_cel_files(site, httpserver):
    rows = [("supplementary_file", ["ftp://x/GSM1.CEL.gz", "ftp://x/GSM2.cel.gz"])]
    write(
        site, matrix_path("GSE7"), series_matrix(pd.DataFrame(columns=["GSM1", "GSM2"]), rows, series="GSE7")
    )
    with pytest.raises(
        InputError, match=f"2 CEL files.*{SUPPL}/GSE7_RAW.tar.*read_cel.*samples=.*matrix"
    ) as caught:
        gn.io.read_geo("GSE7")
    assert ("RNA-seq" in str(caught.value), len(httpserver.log)) == (False, 1)


def test_options_for_a_table_are_refused_where_none_is_read(site):
    path = write(site, "matrix", series_matrix(pd.DataFrame({"GSM1": [1.0]})))
    with pytest.raises(InputError, match="'sep' can only apply"):
        gn.io.read_geo(path, sep=",")


@pytest.mark.parametrize("location", [counts_path("GSE7"), HUMAN_GENES, matrix_path("GSE7")])
@pytest.mark.slow
def test_fuzzed_files_give_data_or_a_clear_error(site, location, monkeypatch):
    monkeypatch.setenv("GENONORM_DOWNLOAD_RETRIES", "0")
    write_rna_seq(site, samples=3, genes=4)
    whole, rng = gzip.decompress((site / location).read_bytes()), random.Random(0)
    for _ in range(40):
        damaged = io.BytesIO(whole)
        for _ in range(rng.randint(1, 3)):
            damaged.seek(rng.randrange(len(whole)))
            damaged.write(rng.choice([b"\t", b"\n", b"\r", b'"', b"\0", b"\xff", b"GSM700", b"{", b"1e999"]))
        write(site, location, damaged.getvalue())
        for path in cache_dir().rglob(location.rpartition("/")[2]):
            path.unlink()
        with warnings.catch_warnings(), suppress(InputError, DownloadError):
            warnings.simplefilter("ignore", UserWarning)
            adata = gn.io.read_geo("GSE7")
            assert adata.n_obs <= 3 and adata.n_vars >= 1


def on_two_sequencers(site, organisms=("Homo sapiens", "Homo sapiens")):
    values = write_rna_seq(site)
    (site / matrix_path("GSE7")).unlink()
    series = '!Series_type\t"Expression profiling by high throughput sequencing"\n'
    series += '!Series_platform_id\t"GPL1"\n!Series_platform_id\t"GPL2"\n'
    for platform, organism, own in zip(
        ("GPL1", "GPL2"), organisms, (values.columns[:6], values.columns[6:]), strict=True
    ):
        rows = [
            ("organism_ch1", [organism] * 6),
            ("library_strategy", ["RNA-Seq"] * 6),
            ("characteristics_ch1", ["status: case", "status: control"] * 3),
        ]
        matrix = series_matrix(values.loc[[], own], rows, series="GSE7", platform=platform)
        write(site, matrix_path("GSE7", platform), series + matrix)
    return values


def test_two_sequencers_are_one_study(site, caplog):
    values = on_two_sequencers(site)
    adata = gn.io.read_geo("GSE7")
    assert_holds(adata, values)
    assert list(adata.obs["sequencer"]) == ["GPL1"] * 6 + ["GPL2"] * 6
    with caplog.at_level("INFO", "genonorm"):
        assert_holds(gn.io.read_geo("GSE7", platform="GPL2"), values.iloc[:, 6:])
    assert "also has samples on 'GPL1'" in caplog.text


def test_two_organisms_are_not_one_study(site):
    on_two_sequencers(site, ("Homo sapiens", "Mus musculus"))
    with pytest.raises(ValueError, match="several platforms: GPL1, GPL2"):
        gn.io.read_geo("GSE7")
