"""fetch, rma and compare."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests import affymetrix_files as affy
from tests import geo_site
from tests.cli.studies import LABEL, read_tsv, simulate_study, write_cel_study, write_study


@pytest.fixture
def deposited(httpserver, tmp_path, monkeypatch):
    geo_site.serve(httpserver, tmp_path / "site", monkeypatch)
    return geo_site.write_breast(tmp_path / "site", "GSE1456", geo_site.simulate_outcomes("GSE1456"))


def test_fetch_a_name_or_an_accession(genonorm, deposited):
    assert genonorm("fetch", "gse1456", "--out", "named.h5ad").status == 0
    assert "as in --platform GPL96" in genonorm("fetch", "GSE1456", "--out", "plain.h5ad").error
    assert genonorm("fetch", "GSE1456", "--platform", "GPL96", "--out", "new/plain.h5ad").status == 0

    named, plain = ad.read_h5ad("named.h5ad"), ad.read_h5ad("new/plain.h5ad")
    assert named.obs[named.uns["label"]].sum() == 37
    assert "label" not in plain.uns
    np.testing.assert_allclose(plain.X, deposited.T)


def test_fetch_checks_its_output_before_any_download(genonorm, deposited, httpserver):
    assert "must end in .h5ad" in genonorm("fetch", "gse1456", "--out", "study.csv").error
    assert httpserver.log == []


def test_an_unknown_accession_writes_nothing(genonorm, deposited, tmp_path):
    message = genonorm("fetch", "GSE999", "--out", "study.h5ad").error
    assert "GSE999" in message
    assert "genonorm.io" not in message
    assert not (tmp_path / "study.h5ad").exists()


@pytest.mark.parametrize(("name", "separator"), [("rma.tsv", "\t"), ("rma.CSV", ","), ("rma.csv.gz", ",")])
def test_rma_writes_a_table(genonorm, tmp_path, name, separator):
    paths, layout = affy.write_reference_study(tmp_path / "cels")
    assert genonorm("rma", *paths, "--layout", layout, "--out", name).status == 0
    expected = gn.pp.rma(gn.io.read_cel(paths, layout=layout), copy=True).to_df("rma").T
    written = pd.read_csv(name, sep=separator, index_col=0)
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, check_names=False, atol=1e-5)


def test_a_sample_name_in_the_header_cannot_become_a_formula(genonorm, tmp_path):
    paths, layout = affy.write_reference_study(tmp_path / "cels")
    paths[0].rename(paths[0].with_name("=1+1.CEL"))
    genonorm("rma", "cels", "--layout", layout, "--out", "rma.tsv")
    assert read_tsv("rma.tsv").columns[0] == "'=1+1"


def test_rma_writes_an_h5ad_file_that_run_takes(genonorm, tmp_path, no_figures):
    write_cel_study(tmp_path)
    reading = ["cels", "--layout", "Tiny.CDF", "--samples", "sheet.csv"]
    assert "no place for --samples" in genonorm("rma", *reading, "--out", "rma.tsv").error
    assert "must end in" in genonorm("rma", *reading, "--out", "rma.xls").error
    assert genonorm("rma", *reading, "--out", "rma.h5ad").status == 0
    assert ad.read_h5ad("rma.h5ad").layers["rma"].shape == (24, 90)
    through_file = genonorm("run", "rma.h5ad", *LABEL, "--out", "one")
    assert "1089_at" in through_file.out
    assert through_file.out == genonorm("run", *reading, *LABEL, "--out", "other").out


def test_compare_is_the_library_call_on_logged_values(genonorm, tmp_path):
    values, sheet = simulate_study()
    study = write_study(tmp_path, 2**values, sheet)
    flags = [
        "--methods",
        "median, RAW",
        "--methods",
        "suquan",
        "--cv",
        2,
        "--repeats",
        2,
        "--groups",
        "patient",
    ]
    outcome = genonorm("compare", *study, *flags, "--out", "out")

    adata = gn.pp.log2(gn.io.read_table(study[0], samples=study[2]), copy=True)
    methods = ["median", "raw", "suquan"]
    expected = gn.evaluate.compare(
        adata, "status", positive="case", methods=methods, cv=2, n_repeats=2, groups="patient", layer="log2"
    )
    assert [line.split()[0] for line in outcome.out.splitlines()] == ["method", *methods]
    np.testing.assert_allclose(read_tsv("out/summary.tsv"), expected.summary(), atol=1e-12)
    np.testing.assert_allclose(read_tsv("out/scores.tsv")["auc"], expected.scores["auc"])
    assert (tmp_path / "out" / "comparison.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--methods", "best"], "--methods 'best' is not known"),
        (["--methods", "rma"], "Give the CEL files as the input"),
        (["--cv", "30"], "fewer than the 30 folds. Lower --cv."),
    ],
)
def test_compare_refuses_in_its_own_terms(genonorm, study, flags, message):
    assert message in genonorm("compare", *study, *flags).error
