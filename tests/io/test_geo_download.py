import gzip

import pytest

import genonorm as gn
from genonorm._support.downloads import cache_dir
from tests.geo_site import annotation, annotation_path, matrix_path, series_matrix, serve, write
from tests.io.test_geo_files import DATASET, FAMILY, MATRIX, VALUES

SYMBOLS = annotation("GPL96", {"a_at": "TP53", "b_at": "EGFR"})


@pytest.fixture
def site(httpserver, tmp_path, monkeypatch):
    return serve(httpserver, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("series", "folder"), [("GSE1", "GSEnnn"), ("GSE2034", "GSE2nnn"), ("GSE123456", "GSE123nnn")]
)
def test_accession_gives_values_and_symbols_and_is_cached(site, httpserver, series, folder):
    write(site, f"series/{folder}/{series}/matrix/{series}_series_matrix.txt.gz", MATRIX)
    write(site, "platforms/GPLnnn/GPL96/annot/GPL96.annot.gz", SYMBOLS)
    for spelling in (series, series.lower()):
        adata = gn.io.read_geo(spelling)
        assert adata.to_df().T.equals(VALUES)
        assert list(adata.var["symbol"]) == ["TP53", "EGFR"]
        assert len(httpserver.log) == 2


def test_symbols_are_downloaded_for_a_file_only_on_request(site, httpserver):
    path = write(site, matrix_path("GSE1"), MATRIX)
    write(site, annotation_path("GPL96"), SYMBOLS)
    assert "symbol" not in gn.io.read_geo(path).var
    assert "symbol" not in gn.io.read_geo("GSE1", annotate=False).var
    assert len(httpserver.log) == 1
    assert list(gn.io.read_geo(path, annotate=True).var["symbol"]) == ["TP53", "EGFR"]


def test_several_platforms(site, httpserver):
    for platform, scale in (("GPL96", 1), ("GPL97", 2)):
        write(site, matrix_path("GSE1456", platform), series_matrix(VALUES * scale, platform=platform))
    requests = []
    for _ in range(2):
        with pytest.raises(ValueError, match="GSE1456 has several platforms: GPL96, GPL97"):
            gn.io.read_geo("GSE1456")
        with pytest.raises(ValueError, match=r"no samples on platform GPL570\. It has GPL96, GPL97"):
            gn.io.read_geo("GSE1456", platform="GPL570")
        assert gn.io.read_geo("GSE1456", platform="GPL97", annotate=False).to_df().T.equals(VALUES * 2)
        requests.append(len(httpserver.log))
    assert requests[0] == requests[1]


def test_dataset_accession(site):
    write(site, "datasets/GDSnnn/GDS507/soft/GDS507.soft.gz", DATASET)
    adata = gn.io.read_geo("GDS507")
    assert (list(adata.obs["disease state"]), adata.var["symbol"]["a"]) == (["normal", "RCC"], "TP53")


def test_a_platform_without_annotation_takes_symbols_from_the_family_file(site, httpserver):
    write(site, matrix_path("GSE1"), series_matrix(VALUES.set_axis(["b", "a"]), platform="GPL1"))
    write(site, "series/GSEnnn/GSE1/soft/GSE1_family.soft.gz", FAMILY)
    for _ in range(2):
        assert list(gn.io.read_geo("GSE1").var["symbol"]) == ["EGFR", "TP53"]
        assert len(httpserver.log) == 3


def test_no_symbols_anywhere_is_a_warning_and_is_remembered(site, httpserver):
    write(site, matrix_path("GSE1"), MATRIX)
    for _ in range(2):
        with pytest.warns(UserWarning, match="No gene symbols for GPL96"):
            assert gn.io.read_geo("GSE1").to_df().T.equals(VALUES)
        assert len(httpserver.log) == 3


@pytest.mark.parametrize(("accession", "requests"), [("GSE999999", 2), ("GDS999999", 1)])
def test_unknown_accession_fails_at_once(site, httpserver, accession, requests):
    with pytest.raises(FileNotFoundError, match=f"{accession} was not found at http.*private"):
        gn.io.read_geo(accession)
    assert len(httpserver.log) == requests


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (b"<html>Too busy</html>", "web page"),
        (gzip.compress(MATRIX.encode())[:-20], "cut short"),
        (gzip.compress(MATRIX.encode()[:-26]), "cut short"),
    ],
    ids=["web page", "cut gzip", "cut table"],
)
def test_what_is_not_data_is_never_cached(site, httpserver, stored, cause):
    write(site, matrix_path("GSE1"), "").write_bytes(stored)
    with pytest.raises(
        OSError, match=f"GSE1 from {httpserver.url_for(matrix_path('GSE1'))}.*{cause}.*local copy"
    ):
        gn.io.read_geo("GSE1")
    assert len(httpserver.log) > 1
    assert not [path for path in cache_dir().rglob("*") if path.is_file()]


def test_cut_file_in_the_cache_is_replaced(site):
    write(site, matrix_path("GSE1"), MATRIX)
    write(cache_dir() / "geo", matrix_path("GSE1"), MATRIX[:-30])
    assert gn.io.read_geo("GSE1", annotate=False).to_df().T.equals(VALUES)


def test_a_local_copy_at_the_place_that_the_error_names_is_used(monkeypatch):
    monkeypatch.setattr("genonorm._support.downloads._FIRST_PAUSE", 0.0)
    with pytest.raises(OSError, match="connection failed") as caught:
        gn.io.read_geo("GSE1")
    write("/", str(caught.value).split("save it as ")[1].removesuffix("."), MATRIX)
    assert gn.io.read_geo("GSE1", annotate=False).to_df().T.equals(VALUES)


@pytest.mark.parametrize(
    ("source", "platform", "cause"),
    [
        ("GSM1", None, "is one sample"),
        ("GPL96", None, "is a platform"),
        ("GSE1", "HG-U133A", "not a GEO platform"),
    ],
)
def test_bad_arguments_are_refused_before_any_download(source, platform, cause):
    with pytest.raises(ValueError, match=cause):
        gn.io.read_geo(source, platform=platform)
