import gzip

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genonorm as gn
from genonorm._support.downloads import cache_dir
from genonorm.datasets._geo_cohorts import put_log2_in_x
from tests import affymetrix_files, geo_site
from tests.affymetrix_files import raw_tar

COUNTS = {"GSE1456": (141, 37), "GSE2034": (271, 104), "GSE2990": (106, 32), "GSE4922": (225, 73)}
FAMILY = "series/GSE2nnn/GSE2034/soft/GSE2034_family.soft.gz"


@pytest.fixture
def site(httpserver, tmp_path, monkeypatch):
    return geo_site.serve(httpserver, tmp_path, monkeypatch)


def load(series, **options):
    return getattr(gn.datasets, series.lower())(**options)


def labels(adata):
    return adata.obs[adata.uns["label"]].to_numpy(dtype=float, na_value=np.nan)


def assert_survives_h5ad(adata, folder):
    adata.copy().write_h5ad(folder / "saved.h5ad")
    saved = anndata.read_h5ad(folder / "saved.h5ad")
    assert (saved.obs.to_csv(), saved.uns["citation"]) == (adata.obs.to_csv(), adata.uns["citation"])


@pytest.mark.parametrize("series", COUNTS)
def test_breast_cohort(site, httpserver, series):
    outcomes = geo_site.simulate_outcomes(series)
    values = geo_site.write_breast(site, series, outcomes)
    adata = load(series)
    assert list(adata.obs_names) == list(outcomes.index)
    assert_array_equal(labels(adata), outcomes["label"])
    assert_array_equal(adata.obs["event"], outcomes["event"])
    assert_allclose(adata.obs["time_years"], outcomes["time"] / geo_site.UNITS_PER_YEAR[series])
    assert (adata.obs["relapse_6y"].dtype, adata.var["symbol"]["1003_at"]) == ("boolean", "GENE3")
    if series == "GSE2034":
        assert_array_equal(adata.layers["deposited"], values.T)
        assert_allclose(adata.X, np.log2(values.T))
    elif series in geo_site.NATURAL_LOGS:
        assert_array_equal(adata.layers["deposited"], values.T)
        assert_allclose(2**adata.X, np.exp(values.T))
        assert adata.uns["geo"]["deposited_scale"] == "ln"
    else:
        assert_array_equal(adata.X, values.T)
        assert "deposited" not in adata.layers
    followed = gn.tl.survival(adata, "time_years", "event", copy=True).uns["survival"]
    assert followed["n_events"] == outcomes.dropna(subset=["time", "event"])["event"].sum()
    assert_survives_h5ad(adata, site)
    httpserver.clear()
    assert load(series).obs.equals(adata.obs)
    assert not httpserver.log


@pytest.mark.parametrize("series", COUNTS)
@pytest.mark.slow
def test_labels_from_geos_own_fields_equal_the_published_ones(site, shared_data, series):
    def table(name, **options):
        return pd.read_csv(shared_data / f"clinical/{series}_{name}.tsv", sep="\t", index_col=0, **options)

    expected = table("labels")["relapse_6y"]
    rows = [["tissue: breast"] * len(expected)]
    if series == "GSE1456":
        rows = table("samples").loc[expected.index].filter(like="characteristics").T.to_numpy().tolist()
    elif series == "GSE2990":
        rows = table("fields").loc[expected.index].T.to_numpy().tolist()
    elif series == "GSE4922":
        fields = table("fields", dtype=str).loc[expected.index]
        rows = [list(f"{key.removesuffix(':ch1')}: " + fields[key]) for key in fields]
    geo_site.write_breast(site, series, pd.DataFrame({"label": expected, "time": 0, "event": 0}), rows=rows)
    if series == "GSE2034":
        patients = (shared_data / "clinical/GSE2034_patient_table.tsv").read_text().rstrip()
        geo_site.write(
            site, FAMILY, f"^SERIES = GSE2034\n!series_table_begin\n{patients}\n!series_table_end\n"
        )
    adata = load(series)
    assert_array_equal(labels(adata), expected)
    assert (adata.obs["relapse_6y"].count(), adata.obs["relapse_6y"].sum()) == COUNTS[series]


def test_the_family_file_is_not_read_past_the_patient_table(site):
    outcomes = geo_site.simulate_outcomes("GSE2034")
    geo_site.write_breast(site, "GSE2034", outcomes)
    filler = np.random.default_rng(0).bytes(1_000_000).hex("\n", 40)
    whole = gzip.compress((geo_site.gse2034_family(outcomes) + filler).encode(), 1)
    (site / FAMILY).write_bytes(whole[:-100_000])  # reading to its end would fail
    assert_array_equal(labels(load("GSE2034")), outcomes["label"])
    assert sum(path.stat().st_size for path in cache_dir().rglob("*.soft")) < 20_000


@pytest.mark.parametrize(("keep", "cause"), [(2000, "cut short"), (70, "does not hold")])
def test_gse2034_never_falls_back_on_bone_relapse(site, keep, cause):
    outcomes = geo_site.simulate_outcomes("GSE2034")
    geo_site.write_breast(site, "GSE2034", outcomes)
    geo_site.write(site, FAMILY, geo_site.gse2034_family(outcomes)[:keep])
    with pytest.raises(OSError, match=f"patient table from http.*{FAMILY}.*{cause}.*local copy") as caught:
        load("GSE2034")
    copy = str(caught.value).split("save it as ")[1].removesuffix(".")
    geo_site.write("/", copy, gzip.compress(geo_site.gse2034_family(outcomes).encode()))
    assert_array_equal(labels(load("GSE2034")), outcomes["label"])


def test_other_counts_give_a_warning_and_other_fields_an_error(site):
    outcomes = geo_site.simulate_outcomes("GSE1456")
    geo_site.write_breast(site, "GSE1456", outcomes[outcomes["label"] != 1])
    with pytest.warns(UserWarning, match="104 labelled samples with 0 positive, where 141 with 37"):
        load("GSE1456")
    geo_site.write_breast(site, "GSE2990", outcomes, rows=[["grade: 1"] * len(outcomes)])
    with pytest.raises(KeyError, match="GSE2990 lacks the field 'time rfs'"):
        load("GSE2990")


@pytest.mark.parametrize(
    "name", ["GSE20437_series_matrix.txt", "GSE14520-GPL571_series_matrix.txt", "GDS507.soft"]
)
@pytest.mark.slow
def test_the_base_of_real_arrays_logarithms_is_told_from_their_values(shared_data, name):
    adata = gn.io.read_geo(shared_data / "geo" / f"{name}.gz")
    log2 = np.log2(adata.X.clip(1)) if adata.X.max() > 100 else adata.X
    natural = log2 * np.log(2)
    scaled = (
        natural - natural.mean() + np.log(500) if adata.X.max() > 100 else natural
    )  # as MAS5 is often set
    for values, scale in ((log2, "log2"), (natural, "ln"), (scaled, "ln")):
        cohort = anndata.AnnData(values, uns={"geo": {"accession": name}})
        put_log2_in_x(cohort, may_be_natural=True)
        assert cohort.uns["geo"]["deposited_scale"] == scale


def test_tuberculosis(site, caplog):
    caplog.set_level("INFO", "genonorm")
    values = geo_site.write_tuberculosis(site, geo_site.simulate_tuberculosis())
    adata = gn.datasets.tuberculosis()
    obs = adata.obs
    assert (adata.n_obs, adata.uns["label"]) == (498, "tb")
    assert obs["tb"].value_counts().to_dict() == {True: 103, False: 40}
    assert obs["tb"][obs["illness"] == "Control"].isna().all()
    assert (obs["healthy control"].count(), list(obs["age"][:2])) == (81, [28, 21])
    assert obs["patient"].value_counts().value_counts().to_dict() == {1: 433, 4: 11, 3: 7}
    assert sorted(obs["cell_type"].value_counts()) == [11, 11, 11, 11, 454]
    assert obs["months_treated"].value_counts().to_dict() == {0: 7, 2: 7, 12: 7}
    assert obs["tb"][obs["treated"]].tolist() == [True] * 14
    assert "14 of the 103 cases were already treated" in caplog.text
    assert (values < 0).any(axis=None)
    assert_array_equal(adata.layers["deposited"], values.T)
    assert_allclose(adata.X, np.log2(values.clip(lower=1).T))
    assert_survives_h5ad(adata, site)


@pytest.mark.slow
def test_the_whole_site_serves_every_data_set(site):
    geo_site.build_site(site, probes=12, images_per_class=1)
    assert [load(series).n_obs for series in [*COUNTS, "tuberculosis"]] == [159, 286, 189, 289, 498]
    with pytest.warns(UserWarning, match="checksum"):
        assert gn.datasets.cifar10("cat", "dog").shape == (12, 1024)


@pytest.mark.parametrize("series", ["GSE2034", "GSE1456"])
@pytest.mark.slow
def test_raw_joins_cel_files_to_the_same_labels(site, series):
    outcomes = geo_site.simulate_outcomes(series)
    geo_site.write_breast(site, series, outcomes)
    chip = affymetrix_files.make_chip(columns=8, rows=8, sizes=[5, 11])
    other = affymetrix_files.make_chip("Other", columns=6, rows=6, sizes=[3])
    scans = affymetrix_files.simulate_scans(chip, len(outcomes))
    members = {
        f"{sample}.CEL.gz": gzip.compress(affymetrix_files.binary_cel(chip, scan))
        for sample, scan in zip(outcomes.index, scans, strict=True)
    }
    members |= {"GSM99.CEL": affymetrix_files.binary_cel(other, np.ones(36)), "filelist.txt": b"names"}
    geo_site.write(site, chip.package_name, "").write_bytes(affymetrix_files.cdf_package(chip))
    location, archive = (
        f"{geo_site.series_folder(series)}/suppl/{series}_RAW.tar",
        raw_tar(members),
    )

    geo_site.write(site, location, archive[: archive.index(b"GSM99.CEL")])
    with pytest.raises(OSError, match=r"RAW\.tar is cut short"):
        load(series, raw=True)
    geo_site.write(site, location, archive)
    adata = load(series, raw=True)
    assert list(adata.obs_names) == list(outcomes.index)
    assert_array_equal(labels(adata), outcomes["label"])
    medians = [np.median(np.log2(np.asarray(scans)[:, cells]), axis=1) for cells in chip.probe_sets.values()]
    assert_allclose(adata.X, np.transpose(medians), rtol=1e-5)
    assert {"scan_date", "time_years"} <= set(adata.obs)
    assert_survives_h5ad(adata, site)
