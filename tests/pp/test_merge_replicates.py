import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genonorm as gn
from genonorm.errors import DataWarning
from tests import affymetrix_files
from tests.cohorts import through_h5ad

GENES = 600


def study(values, case, names=None, **columns):
    obs = pd.DataFrame({"case": case, **columns}, index=names or [f"s{i}" for i in range(len(values))])
    var = pd.DataFrame(index=[f"g{j}" for j in range(values.shape[1])])
    return ad.AnnData(values, obs=obs, var=var, uns={"label": "case"})


def specimens(n, rng, spread=0.5):
    return rng.normal(8, 2, GENES) + rng.normal(0, spread, (n, GENES))


def measured(times=3, noise=0.1, n=12, seed=0, **columns):
    rng = np.random.default_rng(seed)
    values = np.repeat(specimens(n, rng), times, axis=0) + rng.normal(0, noise, (n * times, GENES))
    return study(values, np.repeat(np.arange(n) % 2 == 0, times), **columns)


def lanes(names=None, n=6):
    rng = np.random.default_rng(0)
    means = rng.lognormal(4.5, 1.5, 2000) * rng.gamma(10, 0.1, (n, 2000))
    return study(rng.poisson(np.repeat(means, 4, axis=0)), np.repeat(np.arange(n) % 2 == 0, 4), names)


def kinds(adata):
    return set(adata.uns["merge_replicates"]["choices"])


@pytest.mark.parametrize("groups", [None, "tube"])
def test_replicates_become_their_mean(groups, tmp_path):
    adata = measured(tube=np.repeat(np.arange(12), 3), rin=np.arange(36.0), plate=np.tile([1, 1, 2], 12))
    before = adata.copy()
    merged = through_h5ad(gn.pp.merge_replicates(adata, groups), tmp_path)
    assert_allclose(merged.X, adata.X.reshape(12, 3, -1).mean(axis=1))
    assert merged.obs.loc["s3", ["rin", "plate", "merged_from"]].tolist() == [4, "1 + 2", "s3, s4, s5"]
    assert "36 samples became 12" in merged.uns["merge_replicates"]["choices"]["replicates"]["sentence"]
    assert_array_equal(adata.X, before.X)
    assert adata.obs.equals(before.obs) and "merge_replicates" not in adata.uns


def test_none_merges_nothing():
    assert gn.pp.merge_replicates(measured(), "none").n_obs == 36


def test_linear_values_are_averaged_as_logs():
    adata = measured()
    means = adata.X.reshape(12, 3, -1).mean(axis=1)
    adata.X = 2**adata.X
    assert_allclose(np.log2(gn.pp.merge_replicates(adata).X)[means > 1], means[means > 1])


@pytest.mark.parametrize("named", [True, False])
def test_lanes_are_summed(named):
    adata = lanes(
        [f"M{mouse}_S1_L00{lane}_R1" for mouse in range(6) for lane in range(1, 5)] if named else None
    )
    merged = gn.pp.merge_replicates(adata)
    assert_array_equal(merged.X, adata.X.reshape(6, 4, -1).sum(axis=1))
    assert kinds(merged) == {"lanes"} and merged.obs_names[1] == ("M1_S1_R1" if named else "s4")


def test_names_like_lanes_do_not_merge_separate_specimens():
    adata = measured(times=1)
    adata.obs_names = [f"{'ab'[i % 2]}{i // 6}_L00{i // 2 % 3 + 1}" for i in range(12)]
    assert gn.pp.merge_replicates(adata).n_obs == 12


def test_of_two_copies_the_first_is_kept_unless_their_classes_differ():
    adata = measured(times=1)
    adata.X[4], adata.X[7] = adata.X[0].round(3), adata.X[2]
    with pytest.warns(DataWarning, match="left out 's4', the same as 's0'"):
        merged = gn.pp.merge_replicates(adata)
    assert list(adata.obs_names.difference(merged.obs_names)) == ["s4"] and kinds(merged) == {"copies"}
    assert_array_equal(merged.X[0], adata.X[0])


def test_a_column_that_tells_copies_apart_is_no_condition():
    adata = measured(times=2, noise=0, series=np.tile(["first", "second"], 12))
    adata.X[1::2] += 0.5
    with pytest.warns(DataWarning, match="12 sample"):
        assert "condition" not in gn.pp.merge_replicates(adata).uns["merge_replicates"]


def test_replicates_of_a_cell_line_stay_however_strong_the_treatment():
    assert gn.pp.merge_replicates(measured(n=2, noise=0.02)).n_obs == 6
    assert gn.pp.merge_replicates(measured(n=2, noise=0.02, donor=np.repeat(["a", "b"], 3))).n_obs == 6


@pytest.mark.parametrize(
    "factor", [{"hours": np.repeat([0, 6, 12, 24], 6)}, {"group": np.repeat([*"abcdefgh"], 3)}]
)
def test_the_cells_of_a_factorial_design_are_no_repeats(factor):
    merged = gn.pp.merge_replicates(measured(n=8, **factor))
    assert merged.n_obs == 24 and not kinds(merged)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["replicate", "mouse"])
def test_numbers_that_name_no_one_make_no_pairs(name, seed):
    assert not kinds(gn.pp.merge_replicates(measured(times=1, seed=seed, **{name: np.arange(12) // 2})))


def test_a_persons_separate_specimens_are_kept_and_grouped():
    rng = np.random.default_rng(0)
    values = np.repeat(specimens(10, rng, 0.2), 3, axis=0) + np.tile(rng.normal(0, 1, (3, GENES)), (10, 1))
    people = np.repeat(np.arange(10), 3)
    adata = study(values + rng.normal(0, 0.4, values.shape), people % 2 == 0, **{"Patient ID": people})
    merged = gn.pp.merge_replicates(adata)
    assert merged.n_obs == 30 and kinds(merged) == {"person"}
    assert merged.uns["merge_replicates"]["person"] == "Patient ID"


@pytest.mark.parametrize("columns", [{}, {"donor": np.arange(32) // 4}])
def test_pairs_measured_twice_become_pairs(columns):
    rng = np.random.default_rng(0)
    tissues = np.repeat(specimens(8, rng, 1.0), 2, axis=0) + rng.normal(0, 0.3, (16, GENES))
    values = np.repeat(tissues, 2, axis=0) + rng.normal(0, 0.05, (32, GENES))
    merged = gn.pp.merge_replicates(study(values, np.arange(32) // 2 % 2 == 0, **columns))
    assert merged.n_obs == 16 and kinds(merged) == {"replicates", "pairs"}
    assert_array_equal(
        pd.factorize(merged.obs[merged.uns["merge_replicates"]["person"]])[0], np.arange(16) // 2
    )


def test_tcga_normals_go_only_if_they_carry_their_patients_outcome():
    names = [f"TCGA-ZZ-A{i:03d}-01A" for i in range(12)] + [f"TCGA-ZZ-A{i:03d}-11A" for i in range(4)]
    values = specimens(17, np.random.default_rng(0))
    adata = study(values, np.r_[0:12, 0:4, 0] % 2 == 0, [*names, "TCGA-ZZ-A000-01B"])
    with pytest.warns(DataWarning, match="4 sample.s. of normal tissue"):
        by_stage = gn.pp.merge_replicates(adata)
    assert list(by_stage.obs_names) == names[:12] and kinds(by_stage) == {"normals", "replicates"}
    adata.obs["case"] = adata.obs_names.str.contains("-01")
    assert list(gn.pp.merge_replicates(adata).obs_names) == names


def test_samples_that_differ_in_a_named_column_stay_apart():
    adata = measured(patient=np.repeat(np.arange(12), 3), visit=np.tile(["a", "a", "b"], 12))
    merged = gn.pp.merge_replicates(adata, "patient", by="visit")
    assert merged.n_obs == 24 and merged.uns["merge_replicates"]["person"] == "patient"


def test_a_dask_array_stays_lazy():
    adata = measured()
    expected = gn.pp.merge_replicates(adata).X
    adata.X = pytest.importorskip("dask.array").from_array(adata.X, (10, 200))
    assert_allclose(gn.pp.merge_replicates(adata).X.compute(), expected)


def test_raw_probes_are_averaged_as_logs_and_go_through_rma(tmp_path):
    scans, layout = affymetrix_files.write_reference_study(tmp_path)
    adata = gn.io.read_cel(scans, layout=layout)
    adata.obs["tube"] = np.maximum(np.arange(adata.n_obs), 1)
    merged, probes = gn.pp.merge_replicates(adata, "tube"), adata.obsm["probes"].astype(float)
    assert_allclose(merged.obsm["probes"], [np.sqrt(probes[0] * probes[1]), *probes[2:]], rtol=1e-5)
    gn.pp.rma(merged)
    assert np.isfinite(merged.layers["rma"]).all()
