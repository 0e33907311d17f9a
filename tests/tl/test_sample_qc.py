import logging
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import genonorm as gn
from genonorm._support.errors import DataWarning, as_flag
from genonorm._support.messages import held_warnings
from tests import affymetrix_files
from tests.cohorts import refused, through_h5ad


def study(n=24, p=600, seed=0, noise=0.4, profile=2.0):
    rng = np.random.default_rng(seed)
    values = rng.normal(8, profile, p) + noise * rng.normal(size=(n, p))
    obs = pd.DataFrame({"case": np.arange(n) >= n // 2}, index=[f"s{i}" for i in range(n)])
    return ad.AnnData(
        values, obs=obs, var=pd.DataFrame(index=[f"g{j}" for j in range(p)]), uns={"label": "case"}
    )


def counts(n=12, seed=0):
    adata, rng = study(n, 2000, seed, noise=0.2), np.random.default_rng(seed)
    adata.X = rng.poisson(2 ** (adata.X - 2) * rng.uniform(0.6, 1.6, (n, 1))).astype(np.int32)
    return adata


def with_sex(names=("XIST", "RPS4Y1", "DDX3Y"), n=24, male=None):
    adata = study(n)
    male = np.arange(n) % 2 == 0 if male is None else male
    adata.X[:, :3] = np.random.default_rng(1).normal(5, 0.3, (n, 3)) + 5 * np.c_[~male, male, male]
    adata.var_names = [*names, *adata.var_names[3:]]
    adata.obs["sex"] = np.where(male, "M", "F")
    return adata


def smudged_arrays(folder):
    scans, layout = affymetrix_files.write_reference_study(folder)
    adata = gn.io.read_cel(scans, layout=layout)
    probes = adata.obsm["probes"]
    probes[2, np.random.default_rng(0).random(probes.shape[1]) < 0.3] *= 3
    return adata


def said(adata, **options):
    with held_warnings() as held:
        gn.tl.sample_qc(adata, **options)
    return held


def kinds(adata, **options):
    said(adata, **options)
    assert_array_equal(adata.obs["qc_flag"], adata.obs["qc_reason"] != "")
    return {name: reason.split(":")[0] for name, reason in adata.obs["qc_reason"].items() if reason}


FAULTS = {
    "zero": (lambda row, rng: 0 * row, "failed"),
    "constant": (lambda row, rng: 0 * row + 7, "failed"),
    "empty": (lambda row, rng: np.nan * row, "failed"),
    "mostly missing": (lambda row, rng: np.where(rng.random(len(row)) < 0.7, np.nan, row), "failed"),
    "shuffled": (lambda row, rng: rng.permutation(row), "scrambled"),
    "off by a row": (lambda row, rng: np.roll(row, 1), "scrambled"),
    "noisy": (lambda row, rng: row + rng.normal(0, 1.2, len(row)), "outlier"),
    "log10": (lambda row, rng: row * np.log10(2), "off scale"),
    "dim": (lambda row, rng: row - 4, "off scale"),
}


@pytest.mark.parametrize("n", [6, 24])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_sample_is_named_and_no_other(fault, n):
    adata, (spoil, kind) = study(n), FAULTS[fault]
    adata.X[1] = spoil(adata.X[1], np.random.default_rng(1))
    assert kinds(adata) == {"s1": kind}


def test_the_warning_names_it_and_the_way_to_leave_it_out():
    adata = study()
    adata.X[3] = 0
    with pytest.warns(DataWarning, match=r"1 of the 24 samples is flagged.*'s3' \(failed") as caught:
        gn.tl.sample_qc(adata)
    assert "--exclude s3" in caught[0].message.remedy_in_a_run(as_flag)
    assert adata.n_obs == 24


def test_samples_scrambled_alike_do_not_vouch_for_each_other():
    adata = study()
    adata.X[:4] = adata.X[:4, np.random.default_rng(0).permutation(adata.n_vars)]
    assert kinds(adata) == dict.fromkeys(["s0", "s1", "s2", "s3"], "scrambled")


@pytest.mark.parametrize(("n", "noise"), [(2, 0), (3, 0), (6, 0.01), (24, 0.1)])
def test_a_copy_is_found_though_rescaled_and_rounded(n, noise):
    adata = study(n)
    adata.X[1] = np.round(1.1 * adata.X[0] + 0.3 + np.random.default_rng(1).normal(0, noise, adata.n_vars), 2)
    in_two_classes = {"s0": "duplicate"} if n < 4 else {}
    assert kinds(adata) == in_two_classes | {"s1": "duplicate"}
    assert "'s0'" in adata.obs.loc["s1", "qc_reason"]


def test_a_study_given_twice_is_all_duplicates():
    adata = study()
    adata.X[12:] = adata.X[:12]
    assert list(kinds(adata).values()) == ["duplicate"] * 24


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("n", "subgroup"), [(4, 2), (6, 3), (24, 3), (60, 4)])
def test_subgroups_and_technical_replicates_are_not_flagged(n, subgroup, seed):
    adata = study(n, seed=seed, noise=0.1)
    adata.X[:subgroup] += np.random.default_rng(seed + 9).normal(0, 1, adata.n_vars)
    assert kinds(adata) == {}


def test_a_class_may_vary_more_than_the_other():
    adata = study(40)
    adata.obs["case"] = tumour = np.arange(40) < 6
    adata.X[tumour] += np.random.default_rng(1).normal(0, 1, (6, adata.n_vars))
    assert kinds(adata) == {}


def test_log_ratios_with_gaps_have_no_shared_profile():
    adata, rng = study(30, 2000, profile=0, noise=0.2), np.random.default_rng(1)
    adata.X += rng.normal(0, 0.3, (3, 2000))[np.arange(30) % 3] - 8
    adata.X[rng.random(adata.shape) < 0.03] = np.nan
    assert kinds(adata) == {}
    adata.X[4] = rng.permutation(adata.X[4])
    assert kinds(adata) == {"s4": "scrambled"}


@pytest.mark.parametrize("layer", [None, "log2", "log_cpm"])
def test_a_shallow_library_is_found_behind_the_logarithm(layer):
    adata = counts()
    adata.X[2] = np.random.default_rng(0).binomial(adata.X[2], 0.05)
    if layer:
        with held_warnings():
            getattr(gn.pp, layer)(adata)
    assert kinds(adata, layer=layer) == {"s2": "shallow"}
    assert_array_equal(adata.obs["qc_library_size"], adata.X.sum(axis=1))


def test_depth_is_checked_though_every_kept_gene_has_many_reads():
    adata = counts(6)
    adata.X = 20 * (adata.X + 1)
    adata.X[2] //= 20
    with held_warnings():
        gn.pp.log_cpm(adata)
    assert kinds(adata, layer="log_cpm") == {"s2": "shallow"}


def test_an_empty_library_has_failed():
    adata = counts()
    adata.X[5] = 0
    said(adata)
    assert adata.obs["qc_reason"][adata.obs["qc_flag"]].to_dict() == {"s5": "failed: all its counts are 0"}


def test_the_measures_are_what_they_say():
    adata = study()
    adata.X[0, :30] = np.nan
    said(adata)
    medians = np.nanmedian(adata.X, axis=0)
    assert_allclose(adata.obs["qc_rle_median"], np.nanmedian(adata.X - medians, axis=1), atol=1e-12)
    assert_allclose(adata.obs["qc_rle_iqr"], stats.iqr(adata.X - medians, axis=1, nan_policy="omit"))
    assert_allclose(adata.obs["qc_correlation"][1:], np.corrcoef(medians, adata.X[1:])[0, 1:])
    assert_allclose(adata.obs["qc_missing"], [0.05] + [0] * 23)
    assert "qc_library_size" not in adata.obs


def test_the_order_of_samples_and_genes_and_the_storage_change_nothing():
    array = pytest.importorskip("dask.array")
    adata = study(12, 6000)
    adata.X[3] = 0
    others = [adata[::-1, ::-1].copy(), adata.copy(), adata.copy()]
    others[1].X, others[2].X = sparse.csr_matrix(adata.X), array.from_array(adata.X, chunks=(5, 2500))
    said(adata)
    for other in others:
        said(other)
        pd.testing.assert_frame_equal(other.obs.loc[adata.obs_names], adata.obs)


@pytest.mark.parametrize(
    "values", [np.zeros((3, 5)), np.full((3, 5), np.nan), np.eye(1, 4), np.eye(4, 1), np.eye(2)]
)
def test_awkward_matrices(values):
    found = kinds(ad.AnnData(values))
    assert set(found.values()) == (set() if np.nansum(values) else {"failed"})


def test_it_is_saved_replaced_and_leaves_a_users_column_and_a_views_parent(tmp_path):
    adata = counts()
    adata.obs["qc_flag"] = "PASS"
    said(view := adata[:8])
    assert ("qc_reason" in view.obs, "qc_reason" in adata.obs) == (True, False)
    (warning,) = said(adata)
    assert "qc_flag_original" in str(warning)
    adata = through_h5ad(adata, tmp_path)
    adata.X = study(12, 2000).X
    again = gn.tl.sample_qc(adata, copy=True)
    assert ("qc_library_size" in adata.obs, "qc_library_size" in again.obs) == (True, False)
    assert (set(again.obs["qc_flag_original"]), again.obs["qc_flag"].dtype) == ({"PASS"}, bool)


def test_bad_options_change_nothing():
    adata = with_sex()
    for options in ({"batch": "plate"}, {"sex": "gender"}, {"label": "tumour"}, {"layer": "rma"}):
        with refused(adata, repr(next(iter(options.values()))), KeyError):
            gn.tl.sample_qc(adata, **options)
    adata.obs["site"] = "London"
    with refused(adata, "'London', which is not a sex"):
        gn.tl.sample_qc(adata, sex="site")


@pytest.mark.parametrize(
    "names",
    [
        ("XIST", "LOC1 /// RPS4Y1", "JARID1D"),
        ("Xist", "Eif2s3y", "Ddx3y"),
        ("ENSG00000229807.12", "ENSG00000129824.16", "ENSG00000067048.17"),
        ("ENSMUSG00000086503", "ENSMUSG00000069049", "ENSMUSG00000069045"),
        ("7503", "6192", "8653"),
        ("7503_at", "6192_at", "8653_at"),
        ("XIST|7503", "RPS4Y1|6192", "other"),
        ("other", "RPS4Y1", "DDX3Y"),
    ],
)
@pytest.mark.parametrize("where", ["index", "symbol"])
def test_a_swapped_sex_is_found_by_any_name_of_the_genes(names, where):
    adata = with_sex(names)
    if where == "symbol":
        adata.var = pd.DataFrame(
            {"symbol": adata.var_names}, index=[str(7500 + j) for j in range(adata.n_vars)]
        )
    adata.obs.loc[["s0", "s1", "s2"], "sex"] = ["F", "M", None]
    assert kinds(adata) == {"s0": "wrong sex", "s1": "wrong sex"}
    assert list(adata.obs["qc_sex"][:3]) == ["male", "female", "male"]


@pytest.mark.parametrize(
    ("name", "male", "female"),
    [
        ("Gender", "Male", " female"),
        ("Sex:ch1", "Sex: M", "Sex: F"),
        ("patientSex", 1, 2),
        ("SEX", 1.0, 0.0),
        ("sex", "H", "M"),
        ("sex", "H", "F"),
    ],
)
def test_the_column_is_found_and_named(name, male, female, caplog):
    adata = with_sex()
    adata.obs[name] = [female, *np.where(adata.obs.pop("sex") == "M", male, female)[1:]]
    with caplog.at_level(logging.INFO, "genonorm"):
        assert kinds(adata) == {"s0": "wrong sex"}
    assert f"The sex in {name!r} is checked against DDX3Y, RPS4Y1, XIST" in caplog.text
    assert kinds(adata, sex=False) == {}
    adata.obs["other"] = adata.obs.pop(name)
    assert (kinds(adata), kinds(adata, sex="Other")) == ({}, {"s0": "wrong sex"})


def test_the_sex_of_counts_is_checked_though_the_filter_drops_the_y_genes():
    adata = counts(24)
    adata.var_names = ["RPS4Y1", "DDX3Y", *adata.var_names[2:]]
    adata.X[:, :2], adata.X[7, :2], adata.obs["sex"] = 0, 300, "F"
    with held_warnings():
        gn.pp.filter_counts(adata)
        gn.pp.log_cpm(adata)
    assert not adata.var["expressed"].iloc[:2].any()
    assert kinds(adata, layer="log_cpm") == {"s7": "wrong sex"}


def test_one_man_among_women_and_a_sheet_that_is_all_wrong():
    adata = with_sex(male=np.arange(24) == 7)
    adata.obs["sex"] = "F"
    assert kinds(adata) == {"s7": "wrong sex"}
    adata = with_sex(n=6)
    adata.obs["sex"] = adata.obs["sex"].to_numpy()[::-1]
    assert list(kinds(adata).values()) == ["wrong sex"] * 6


@pytest.mark.parametrize("male", [True, False])
def test_one_sex_is_not_split_by_tissue_or_by_the_loss_of_xist(male):
    adata = with_sex(male=np.full(24, male))
    adata.X[:8, [1, 2] if male else [0]] -= 1.5 if male else 5
    assert kinds(adata) == {}
    assert "was not checked" in str(said(adata, sex="sex")[0])


def test_nuse_equals_preprocesscores_and_names_the_smudged_array(tmp_path):
    adata = smudged_arrays(tmp_path)
    gn.pp.rma(adata)
    said(adata, layer="rma")
    expected = pd.read_csv(Path(__file__).parents[1] / "reference" / "nuse.tsv", sep="\t", index_col=0)
    assert_allclose(adata.obs["qc_nuse"], expected["from_weights"], atol=1e-3)
    assert_allclose(adata.obs["qc_nuse"] - 1, expected["from_standard_errors"] - 1, atol=2e-3, rtol=0.15)
    assert list(adata.obs_names[adata.obs["qc_reason"].str.contains("NUSE")]) == ["GSM3"]


DAYS = pd.to_datetime(["2005-06-23", "2005-06-27", "2005-10-07", "2005-10-28"])


@pytest.mark.parametrize(
    "spelling",
    [
        None,
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y %H:%M:%S",
        "%d.%m.%Y",
        "%b %d %Y",
        "%d-%b-%y",
        "%d %B %Y",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_a_date_in_any_spelling_is_found(spelling):
    adata = study(40)
    days = DAYS[np.arange(40) // 10] + pd.to_timedelta(np.arange(40), "min")
    adata.obs.loc[["s0", "s39"], "case"] = [True, False]
    adata.obs["when"] = days if spelling is None else days.strftime(spelling)
    (warning,) = said(adata)
    assert "'when' is tied to the label 'case': 10 of the 10 samples with '2005-06-27' are 'False'" in str(
        warning
    )
    adata.obs["when"] = adata.obs["when"].to_numpy()[np.arange(40) * 11 % 40]
    assert said(adata) == []


def test_dates_that_all_differ_can_be_tied_by_their_order():
    adata = study()
    adata.obs["scan_date"] = 20050601 + np.arange(24)
    adata.obs["date_of_diagnosis"] = adata.obs["last_update_date"] = np.repeat(
        ["May 31 2013", "Jan 2 2010"], 12
    )
    assert "12 of the 12 samples with '2005-06-12 or before'" in str(*said(adata))
    assert list(adata.uns["sample_qc"]["tied"]) == ["scan_date"]


def test_a_batch_is_named_or_found():
    adata = study(6)
    adata.obs["lab"] = list("aaabbb")
    assert said(adata) == []
    assert "No method can tell" in str(*said(adata, batch="Lab"))
    adata = study(40)
    adata.obs["Batch"] = np.repeat([1, 2, 1, 2], [17, 3, 3, 17])
    assert said(adata)[0].suggested_options() == [("batch", "Batch")]


@pytest.mark.parametrize(
    "name", ["seqbatch", "Batches", "flow_cell", "Chip", "study site", "LibPrep", "SMGEBTCH"]
)
def test_a_batch_is_found_under_its_usual_headings(name):
    adata = study(40)
    adata.obs[name] = np.repeat([1, 2, 1, 2], [17, 3, 3, 17])
    assert said(adata)[0].suggested_options() == [("batch", name)]


def test_batches_given_at_random_seldom_warn():
    adata, rng = study(30, 10), np.random.default_rng(0)
    for number in range(40):
        adata.obs[f"batch {number}"] = rng.integers(0, 2 + number % 12, 30)
    said(adata)
    assert len(adata.uns["sample_qc"]["tied"]) <= 2


def test_the_leukaemia_cohort():
    adata = gn.datasets.leukemia()
    mismatched = dict.fromkeys(["04016", "22010", "26003", "36002", "19008"], "wrong sex")
    assert kinds(adata) == mismatched  # and no T-cell sample is an outlier
    adata.X[0], adata.X[1], adata.X[2] = 0, np.random.default_rng(0).permutation(adata.X[1]), adata.X[3]
    found = kinds(adata, sex=False)
    assert [found.get(name) for name in adata.obs_names[:4]] == ["failed", "scrambled", None, "duplicate"]


def test_a_batch_without_classes_is_no_error():
    adata = study()
    del adata.uns["label"]
    adata.obs["plate"] = np.arange(adata.n_obs) % 2
    gn.tl.sample_qc(adata, batch="plate")
    assert not adata.uns["sample_qc"]["tied"].size
    assert not adata.obs["qc_flag"].any()
