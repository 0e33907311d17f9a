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


def test_annotate_takes_a_platform(site):
    write(site, annotation_path("GPL96"), SYMBOLS)
    assert list(gn.io.read_geo(write(site, "matrix", MATRIX), annotate="GPL96").var["symbol"]) == [
        "TP53",
        "EGFR",
    ]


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


def test_no_symbols_anywhere_is_a_warning_that_a_later_call_can_mend(site, httpserver, monkeypatch):
    write(site, matrix_path("GSE1"), MATRIX)
    with pytest.warns(UserWarning, match="No gene symbols for GPL96"):
        assert gn.io.read_geo("GSE1").to_df().T.equals(VALUES)
    with monkeypatch.context() as offline, pytest.warns(UserWarning, match="No gene symbols for GPL96"):
        offline.setenv("GENONORM_GEO_URL", "http://127.0.0.1:9/")
        offline.setattr("genonorm._support.downloads._wait", pytest.fail)
        assert gn.io.read_geo("GSE1").to_df().T.equals(VALUES)
    write(site, annotation_path("GPL96"), SYMBOLS)
    assert list(gn.io.read_geo("GSE1").var["symbol"]) == ["TP53", "EGFR"]


def test_a_403_for_the_symbols_is_retried_named_and_not_remembered(site, httpserver):
    write(site, matrix_path("GSE1"), MATRIX)
    write(site, annotation_path("GPL96"), SYMBOLS)
    for _ in range(9 + 2):
        httpserver.expect_oneshot_request(f"/{annotation_path('GPL96')}").respond_with_data("no", status=403)
    with pytest.warns(UserWarning, match="no symbols.*GPL96.*403"):
        assert gn.io.read_geo("GSE1").to_df().T.equals(VALUES)
    assert list(gn.io.read_geo("GSE1").var["symbol"]) == ["TP53", "EGFR"]


def test_a_passing_404_for_the_matrix_is_mended_by_the_listing(site, httpserver):
    write(site, matrix_path("GSE1"), MATRIX)
    httpserver.expect_oneshot_request(f"/{matrix_path('GSE1')}").respond_with_data("no", status=404)
    assert gn.io.read_geo("GSE1", annotate=False).to_df().T.equals(VALUES)


@pytest.mark.parametrize("platform", [None, "GPL96"])
def test_a_split_series_matrix_is_joined_by_probe(site, httpserver, platform):
    parts = []
    for number, values in enumerate([VALUES.iloc[:, :2], VALUES.iloc[::-1, 2:]], 1):
        fields = [("characteristics_ch1", [f"age: {name[3:]}" for name in values])]
        location = matrix_path("GSE1", platform).replace("matrix.", f"matrix-{number}.")
        parts.append(write(site, location, series_matrix(values, fields)))
    for source in ("GSE1", parts, "GSE1"):
        requests = len(httpserver.log)
        adata = gn.io.read_geo(source, annotate=False)
        assert (adata.to_df().T.equals(VALUES), list(adata.obs["age"])) == (True, [1, 2, 3])
    assert len(httpserver.log) == requests
    with pytest.warns(UserWarning, match="one part of a split series"):
        assert gn.io.read_geo(parts[0]).n_obs == 2
    with pytest.raises(ValueError, match="duplicate sample names"):
        gn.io.read_geo(parts * 2)


def test_an_old_dataset_without_table_marks(site):
    old = DATASET.replace("!dataset_table_begin\n", "").replace("!dataset_table_end\n", "")
    write(site, "datasets/GDSnnn/GDS1/soft/GDS1.soft.gz", old)
    expected = gn.io.read_geo(write(site, "new", DATASET))
    adata = gn.io.read_geo("GDS1")
    assert (adata.to_df().equals(expected.to_df()), adata.obs.equals(expected.obs)) == (True, True)
    with pytest.raises(ValueError, match="cut short"):
        gn.io.read_geo(write(site, "cut", old[:-1]))
    with pytest.warns(UserWarning, match="2 of its 5 probes"):
        gn.io.read_geo(
            write(site, "cut", old.replace("!dataset_title", "!dataset_maximum_probes = 5\n!dataset_title"))
        )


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
    assert not [path for path in cache_dir().rglob("*") if path.is_file() and path.suffix != ".lock"]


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
