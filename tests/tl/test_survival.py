import logging
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import chi2, false_discovery_control

import genonorm as gn
from genonorm._design.follow_up import follow_up_from
from genonorm.errors import DataWarning, InputError, StaleResultWarning
from tests.cohorts import refused, through_h5ad

REFERENCE = Path(__file__).parents[1] / "reference"
DATA = pd.read_csv(REFERENCE / "coxph_input.csv").rename(index=lambda row: f"S{row}")
EXPECTED = pd.read_csv(REFERENCE / "coxph_genes.csv").set_index(["time", "model", "gene"]).sort_index()
MODELS = {
    "plain": {},
    "covariates": {"covariates": ["age", "stage"]},
    "strata": {"strata": "site"},
    "both": {"covariates": ["age", "stage"], "strata": "site"},
}


def small():
    genes = DATA.filter(regex=r"^g\d")
    return ad.AnnData(genes, obs=DATA.drop(columns=genes.columns))


def cohort(n=120, p=400, seed=0, *, effect=1.0, factor=0.0):
    """The first gene raises the hazard, and so does a hidden `factor` that moves the last half."""
    rng = np.random.default_rng(seed)
    hidden, own = rng.normal(size=(2, n, 1))
    X = (
        rng.normal(8, 2, p)
        + rng.normal(0, 0.5, (n, p))
        + hidden * rng.normal(0, 0.5, p) * (np.arange(p) >= p / 2)
    )
    X[:, 0] += own[:, 0]
    wait, end = (
        rng.exponential(np.exp(-effect * (X[:, 0] - X[:, 0].mean()) - factor * hidden[:, 0])),
        rng.uniform(0, 6, n),
    )
    obs = pd.DataFrame(
        {"years": np.minimum(wait, end), "died": wait < end}, index=[f"S{i}" for i in range(n)]
    )
    return ad.AnnData(X, obs=obs, var=pd.DataFrame(index=[f"G{j}" for j in range(p)]))


def table_of(adata, time="years", event="died", **options):
    return gn.tl.survival(adata, time, event, copy=True, **options).varm["survival"]


@pytest.mark.filterwarnings("ignore:.*holds no logarithms")
@pytest.mark.parametrize("time", ["exact", "tied"])
@pytest.mark.parametrize("model", MODELS)
def test_it_equals_coxph(time, model):
    table = table_of(small(), time, "event", n_factors=0, **MODELS[model])
    expected = EXPECTED.loc[time, model].loc[table.index]
    np.testing.assert_allclose(table[["log2hr", "se"]] * np.log(2), expected[["coef", "se"]], rtol=1e-7)
    np.testing.assert_allclose(table["z"] ** 2, expected["ratio"], atol=1e-8)
    np.testing.assert_allclose(table["pvalue"], chi2.sf(expected["ratio"], 1), rtol=1e-6)
    excess = 1 + (4 if "covariates" in MODELS[model] else 1) / DATA["event"].sum()
    cautious = false_discovery_control(chi2.sf(expected["ratio"] / excess, 1))
    np.testing.assert_allclose(table["qvalue"], cautious, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*holds no logarithms")
def test_the_residuals_that_factors_and_pathways_read_equal_coxphs():
    record = gn.tl.survival(small(), "tied", "event", n_factors=0, copy=True, **MODELS["both"]).uns[
        "survival"
    ]
    np.testing.assert_allclose(record["tested"][:, 0], DATA["martingale"], atol=1e-8)


def test_a_hidden_factors_genes_fall_at_the_second_step_and_the_true_one_stays(tmp_path):
    adata = cohort(300, factor=1)
    gn.tl.survival(adata, "years", "died")
    adata = through_h5ad(adata, tmp_path)
    assert len(gn.get.top_genes(adata, "survival", fdr=0.1)) > 100
    beyond = gn.get.top_genes(adata, "survival", fdr=0.1, step="beyond_factors")
    assert beyond.index[0] == "G0" and len(beyond) <= 3
    assert (
        beyond["ci_low_factors"].iloc[0] > 0.5
        and abs(gn.get.factors(adata, "survival").iloc[0]["share"]) > 0.1
    )
    table = adata.varm["survival"]
    assert (
        (table["ci_low_factors"] * table["ci_high_factors"] > 0) == (table["pvalue_factors"] < 0.05)
    ).all()
    np.testing.assert_allclose(table["log2hr_sd"], table["log2hr"] * adata.X.std(axis=0, ddof=1))
    key = gn.pl.kaplan_meier(adata, "g0", ax=Figure().subplots()).get_legend()
    assert [text.get_text().endswith("in 150") for text in key.get_texts()] == [True, True]
    gn.pl.volcano(adata, "survival", ax=Figure().subplots())
    adata.obs["years"] += 1
    with pytest.warns(StaleResultWarning):
        gn.get.top_genes(adata, "survival")


def test_null_runs_seldom_list_a_gene():
    tables = [table_of(cohort(60, 300, seed, effect=0), groups="none") for seed in range(30)]
    for column in ("qvalue", "qvalue_factors"):
        assert np.mean([(table[column] <= 0.1).any() for table in tables]) <= 0.2


def test_a_pathways_figure_tells_events_from_censored_times_also_of_renamed_samples():
    gn.tl.survival(adata := cohort(), "years", "died")
    gn.tl.pathways(adata, "survival", sets={"first": list(adata.var_names[:20])})
    adata.obs_names = "patient " + adata.obs_names
    events, censored = gn.pl.pathway(adata, "first", ax=Figure().subplots()).collections
    for points, had_it in ((events, True), (censored, False)):
        np.testing.assert_allclose(
            points.get_offsets()[:, 0], adata.obs["years"][adata.obs["died"] == had_it]
        )
    assert len(gn.pl.kaplan_meier(adata, "G0", ax=Figure().subplots()).get_legend().get_texts()) == 2


def test_genes_without_a_finite_estimate():
    adata = cohort(60, 50)
    adata.obs["size"] = adata.X[:, 3]
    adata.X[:, 1], adata.X[:, 2] = 8 - adata.obs["years"], 5
    table = table_of(adata, covariates="size")
    assert np.isnan(table.loc["G1", "log2hr"]) and table.loc["G1", "z"] > 8
    assert table.loc[["G2", "G3"]].isna().all(axis=None)


def test_a_level_without_events_is_as_if_its_samples_were_absent():
    adata = cohort(80, 50)
    adata.obs["site"] = np.where(~adata.obs["died"] & (np.arange(80) < 40), "quiet", "busy")
    with_level, without = table_of(adata, covariates="site"), table_of(adata[adata.obs["site"] == "busy"])
    np.testing.assert_allclose(with_level[["log2hr", "se", "z"]], without[["log2hr", "se", "z"]], atol=1e-5)


def test_repeats_count_once_and_must_agree():
    adata = cohort(60, 200)
    adata.obs["patient"] = adata.obs_names
    noise = np.random.default_rng(1).normal(0, 0.05, adata.shape)
    halves = {
        name: ad.AnnData(adata.X + sign * noise, obs=adata.obs, var=adata.var)
        for name, sign in (("a", 1), ("b", -1))
    }
    twice = ad.concat(halves, index_unique="-")
    for groups in ("patient", None):
        pd.testing.assert_frame_equal(table_of(twice, groups=groups), table_of(adata), atol=1e-6)
    twice.obs.loc["S3-b", "years"] += 1
    with pytest.warns(DataWarning, match="'S3-a', 'S3-b' are taken for one patient's"):
        table_of(twice, groups="patient")
    twice.obs["years"] += np.arange(120)
    with refused(twice, "differ in their time or event"):
        gn.tl.survival(twice, "years", "died", groups="patient")


def test_a_batch_that_goes_with_survival_is_a_stratum_unasked():
    adata = cohort(effect=0)
    adata.obs["batch"] = np.arange(120) % 3
    adata.obs["years"] *= 6.0 ** adata.obs["batch"]
    adata.X += np.random.default_rng(1).normal(0, 0.3, (3, 400))[adata.obs["batch"]]
    assert (table_of(adata, strata="none")["qvalue"] < 0.1).sum() > 50
    pd.testing.assert_frame_equal(table_of(adata), table_of(adata, strata="batch"))
    assert (table_of(adata)["qvalue"] < 0.1).sum() <= 1


def test_counts_are_tested_as_log_cpm():
    adata = cohort()
    adata.X = np.random.default_rng(0).poisson(2**adata.X).astype(float)
    with refused(adata, "pp.log_cpm"):
        gn.tl.survival(adata, "years", "died")
    gn.pp.log_cpm(adata)
    best = table_of(adata, layer="log_cpm").sort_values("pvalue").iloc[0]
    assert best.name == "G0" and best["ci_low"] < 1 / np.log(2) < best["ci_high"]


def read(levels, name="status", times=(3, 1, 2, 4), **options):
    events = pd.Series([levels[0], levels[1], levels[1], levels[0]], name=name)
    return follow_up_from(pd.Series(times, name="time"), events, **options)


@pytest.mark.parametrize(
    ("levels", "name"),
    [
        *(
            (levels, "status")
            for levels in [
                *((0, 1), (0.0, 1.0), (1, 2), (False, True), ("no", "YES"), ("N", "Y"), ("Alive", "Dead")),
                *(
                    ("0:LIVING", "1:DECEASED"),
                    ("0:DiseaseFree", "1:Recurred/Progressed"),
                    ("1:alive", "2:dead"),
                ),
                *(
                    ("relapse: no", "relapse: yes"),
                    ("no relapse", "relapse"),
                    ("NED", "DOD"),
                    ("no", "death"),
                ),
            ]
        ),
        ((0, 1), "DFS EVENT (0=censored; 1=event"),
        ((1, 0), "status (1=alive)"),
        (("alive", "dead"), "censored"),
        ((0, 1), "overall survival event"),
        ((0, 1), "relapse_free_survival_status"),
    ],
)
def test_events_as_people_code_them(levels, name, caplog):
    with caplog.at_level(logging.INFO, "genonorm"):
        found = read(levels, name)
    assert found.events.tolist() == [False, True, True, False]
    assert f"'{found.outcome.event_value}' is taken to mean" in caplog.text


@pytest.mark.parametrize(
    ("levels", "name"),
    [
        ((1, 0), "censored"),
        (("yes", "no"), "alive"),
        ((1, 0), "OS.cens"),
        (("A", "B"), "status"),
        ((0, 2), "status"),
        (("yes", "no"), "relapse_free"),
    ],
)
def test_an_unclear_code_asks_for_the_events_value(levels, name):
    with pytest.raises(InputError, match=r"not clear which means.*event_value="):
        read(levels, name)
    assert read(levels, name, event_value=levels[1]).events.tolist() == [False, True, True, False]


def test_times_as_people_write_them():
    found = read((0, 1), times=("3,5", "[Not Available]", "time: 2", "0"))
    assert (found.rows.tolist(), found.times.tolist()) == ([0, 2, 3], [3.5, 2, 0])


def test_errors_name_their_cause():
    adata = cohort(30, 50)
    adata.obs = adata.obs.assign(
        early=adata.obs["years"] - 1, never=0, name=adata.obs_names, few=np.arange(30) < 3
    )
    for options, message in [
        ({"time": "early"}, "is negative for"),
        ({"time": "name"}, "must be a number"),
        ({"event": "never"}, "no events"),
        ({"event_value": "dead"}, "has no value 'dead'"),
        ({"covariates": "years"}, "the outcome itself"),
        ({"strata": "name"}, "leave nothing"),
    ]:
        with refused(adata, message):
            gn.tl.survival(adata, **{"time": "years", "event": "died"} | options)
    with pytest.warns(DataWarning, match="only 3 events"):
        table_of(adata, event="few")
