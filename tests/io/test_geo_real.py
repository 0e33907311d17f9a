"""Files as GEO serves them, against what GEOquery and GEOparse read."""

import gzip
import re

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import genonorm as gn
from genonorm._formats.geo.series_matrix import read_sample_fields
from genonorm._formats.streams import open_bytes

pytestmark = pytest.mark.slow

WITH_VALUES = ["GSE14520-GPL571", "GSE20437", "GSE42872"]


def read_and_save(path, folder, **options):
    adata = gn.io.read_geo(path, **options)
    adata.copy().write_h5ad(folder / "saved.h5ad")
    saved = anndata.read_h5ad(folder / "saved.h5ad")
    assert (saved.obs.to_csv(), saved.var.to_csv()) == (adata.obs.to_csv(), adata.var.to_csv())
    return adata


def table_in(path, first_heading):
    with open_bytes(path) as stream:
        start = next(n for n, line in enumerate(stream) if line.lstrip(b'"').startswith(first_heading))
    table = pd.read_csv(path, sep="\t", skiprows=start, dtype=str, index_col=0, quoting=3)[:-1]
    return table.rename(index=lambda name: name.strip('"'), columns=lambda name: name.strip('"'))


@pytest.mark.parametrize("series", WITH_VALUES)
def test_values_equal_geoquery(shared_data, tmp_path, series):
    path = shared_data / "geo" / f"{series}_series_matrix.txt.gz"
    adata = read_and_save(path, tmp_path)
    summary = pd.read_csv(shared_data / "geo/expected/GEOquery_summary.tsv", sep="\t", index_col=0)
    probes, samples, absent, total = map(float, re.findall(r"[\d.]+", summary.loc[path.name].item())[:4])
    assert (adata.n_vars, adata.n_obs, np.isnan(adata.X).sum()) == (probes, samples, absent)
    assert adata.X.sum() == pytest.approx(total, rel=1e-11)
    assert adata.to_df().T.equals(table_in(path, b"ID_REF").astype(float))


@pytest.mark.parametrize("series", [*WITH_VALUES, "GSE85426", "GSE99709"])
def test_sample_fields_equal_geoquery(shared_data, series):
    path = shared_data / "geo" / f"{series}_series_matrix.txt.gz"
    obs = read_sample_fields(path)
    expected = pd.read_csv(
        shared_data / f"geo/expected/{series}.GEOquery_pData.tsv.gz", sep="\t", quoting=3, dtype=str
    )
    expected = expected.loc[:, ~expected.columns.str.startswith("characteristics_ch1")]
    expected.columns = [name.removesuffix(":ch1").replace("/", "_") for name in expected.columns]
    assert sorted(obs.columns) == sorted(expected.columns)
    for name in expected:
        ours, theirs = (
            [None if pd.isna(cell) else str(cell).strip() for cell in f[name]] for f in (obs, expected)
        )
        assert ours == theirs, name


@pytest.mark.parametrize(("series", "shape"), [("GSE3434", (4, 532)), ("GSE5091", (12, 10))])
def test_family_files_equal_geoparse(shared_data, tmp_path, series, shape):
    import GEOparse

    path = shared_data / "geo" / f"{series}_family.soft.gz"
    adata = read_and_save(path, tmp_path)
    gse = GEOparse.get_GEO(filepath=str(path), silent=True)
    expected = gse.pivot_samples("VALUE").rename(index=str).loc[adata.var_names, adata.obs_names]
    assert adata.shape == shape
    assert_array_equal(adata.X, expected.T)
    assert_array_equal(gn.io.from_geoparse(gse).X, adata.X)
    assert list(adata.obs["title"]) == [gsm.metadata["title"][0] for gsm in gse.gsms.values()]


def test_dataset_with_its_annotation(shared_data, tmp_path):
    geo = shared_data / "geo"
    adata = read_and_save(geo / "GDS507.soft.gz", tmp_path, annotate=geo / "GPL97.annot.gz")
    assert adata.to_df().T.equals(table_in(geo / "GDS507.soft.gz", b"ID_REF").iloc[:, 1:].astype(float))
    assert adata.obs["disease state"].value_counts().to_dict() == {"RCC": 9, "normal": 8}
    assert {"001", "1"} <= set(adata.obs["individual"])
    expected = table_in(geo / "GPL97.annot.gz", b"ID\t")["Gene symbol"].dropna()
    assert adata.var["symbol"].dropna().to_dict() == expected.to_dict()


def test_an_old_dataset(shared_data, tmp_path):
    adata = read_and_save(shared_data / "tables/old_gds_no_markers.soft.gz", tmp_path)
    assert (adata.shape, adata["GSM9900000", "QZX1"].X.item()) == ((12, 30), 417)
    assert list(adata.obs["status"]) == ["case", "ctrl"] * 6


def test_symbols_are_never_descriptions_and_are_all_of_a_probes_genes(shared_data, tmp_path):
    assert "symbol" not in gn.io.read_geo(shared_data / "geo/GPL222_family.soft.gz").var
    path = shared_data / "geo/GSE13949_GPL6244.soft.gz"
    # Clariom's tables have only the list of transcripts, under the heading SPOT_ID.
    clariom = gzip.decompress(path.read_bytes()).replace(b"gene_assignment\tmrna_assignment", b"x\tSPOT_ID")
    (tmp_path / "clariom").write_bytes(clariom)
    for source in (path, tmp_path / "clariom"):
        assert gn.io.read_geo(source).var["symbol"]["7896740"] == "OR4F17 /// OR4F4 /// OR4F5"


def test_single_sample_with_its_platform(shared_data, tmp_path):
    geo = shared_data / "geo"
    adata = read_and_save(geo / "GSM11805.txt.gz", tmp_path, annotate=geo / "GPL96.txt.gz")
    assert_array_equal(adata.X, [table_in(geo / "GSM11805.txt.gz", b"ID_REF")["VALUE"].astype(float)])
    assert adata.var["symbol"]["1053_at"] == "RFC2"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("GSE85426_series_matrix.txt.gz", "GSE85426_normalized_data.txt.gz"),
        ("GSE99709_series_matrix.txt.gz", "GSE99709_Stat3RNA-Seq-counts.csv.gz"),
        ("GSE29006_family.soft.gz", "GSE29006_RAW.tar"),
        ("GPL96.txt.gz", "annotate="),
        ("GPL97.annot.gz", "annotate="),
    ],
)
def test_files_without_values_are_refused_with_the_reason(shared_data, name, reason):
    with pytest.raises(ValueError, match=f"no expression values.*{reason}"):
        gn.io.read_geo(shared_data / "geo" / name)
