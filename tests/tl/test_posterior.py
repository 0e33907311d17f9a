import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_ndtr, logsumexp

import genonorm as gn
from genonorm._numerics.mixed.ep import propagation as ep
from genonorm._numerics.mixed.posterior.evidence import VARIANCES
from genonorm._numerics.mixed.posterior.signals import pip_qvalues
from genonorm._store.results.signals import signal_name

from ..cohorts import refused, through_h5ad

KEY = "correlated_probit"


def study(X, label, **obs):
    index = [f"s{i}" for i in range(len(X))]
    var = pd.DataFrame(index=[f"g{j}" for j in range(X.shape[1])])
    return ad.AnnData(X, pd.DataFrame({"label": label} | obs, index), var, uns={"label": "label"})


def two_effects(seed=0, n=150, p=200):
    """g0 and g5 have effects of 1.5 and -1.5. g1 and g2 only move with g0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[:, 1:3] = 0.8 * X[:, :1] + 0.6 * X[:, 1:3]
    return study(X, 1.5 * (X[:, 0] - X[:, 5]) + rng.normal(size=n) > 0)


def fit(adata, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the selector's own, about small or confounded studies
        gn.tl.correlated_probit(adata, **{"predictor": False, "kinship": None} | options)
    gn.tl.posterior(adata)
    return adata.varm[KEY], gn.get.signals(adata)


def test_genes_that_only_move_with_a_causal_one_are_left_out():
    adata = two_effects()
    table, signals = fit(adata)
    assert set(table.index[table["qvalue"] <= 0.1]) >= {"g0", "g1", "g2", "g5"}
    assert set(table.index[pip_qvalues(table["pip"].to_numpy()) <= 0.1]) == {"g0", "g5"}
    assert sorted(signals["genes"]) == [["g0"], ["g5"]]
    assert signals["credible"].all()
    assert table["signal"][signals["lead"]].tolist() == signals.index.tolist() == [1, 2]
    assert (table["signal"] > 0).sum() == 2
    assert adata.uns[KEY]["posterior"]["converged"]


@pytest.mark.slow
def test_intervals_cover_the_true_effect():
    rows = pd.concat([fit(two_effects(seed, p=40))[1] for seed in range(25)]).query("lead in ['g0', 'g5']")
    truth = np.where(rows["lead"] == "g0", 1.5, -1.5)
    assert len(rows) == 50
    assert np.mean((rows["ci_low"] < truth) & (truth < rows["ci_high"])) >= 0.86


@pytest.mark.parametrize("size", [0.0, 0.4, 0.7])
def test_one_gene_equals_quadrature(size):
    rng = np.random.default_rng(1)
    x = stats.zscore(rng.normal(size=50))
    y = np.sign(size * x + rng.normal(size=50))
    b, w = np.linspace(-2, 2, 81), np.linspace(-4, 4, 401)
    likelihood = logsumexp(log_ndtr(y * (b[:, None, None] + w[:, None] * x)).sum(axis=2), axis=0)
    prior = stats.norm.pdf(w, scale=np.sqrt(VARIANCES[:, None])).mean(axis=0) * (w[1] - w[0])
    odds = 0.1 * np.exp(likelihood - likelihood[200]) @ prior
    assert fit(study(x[:, None], y > 0))[0]["pip"].item() == pytest.approx(odds / (1 + odds), abs=0.02)


def test_effects_equal_the_posterior_means_by_quadrature():
    adata = two_effects(p=40)
    x, y = stats.zscore(adata.X[:, [0, 5]]), np.where(adata.obs["label"], 1, -1)
    axes = np.linspace(-1, 1, 15), np.linspace(0.3, 3.5, 33), np.linspace(-3.5, -0.3, 33)
    b, *w = (axis.ravel() for axis in np.meshgrid(*axes))
    w = np.transpose(w)
    prior = stats.norm.pdf(w[..., None], scale=np.sqrt(VARIANCES)).mean(axis=2).prod(axis=1)
    weights = prior * np.exp(log_ndtr(y * (b[:, None] + w @ x.T)).sum(axis=1))
    effects = fit(adata)[1].set_index("lead")["effect"][["g0", "g5"]]
    np.testing.assert_allclose(effects, weights @ w / weights.sum(), rtol=0.04)


def test_duplicates_share_equally_and_order_changes_nothing():
    adata = two_effects()
    adata.X[:, [10, 11]] = adata.X[:, [5]] * [1, -2]
    table, signals = fit(adata, kinship="kinship", lambda1=1.0)
    np.testing.assert_allclose(table["pip"][["g5", "g10", "g11"]], table["pip"]["g5"], rtol=1e-7)
    assert table["pip"]["g5"] == pytest.approx(1 / 3, abs=0.02)
    assert ["g10", "g11", "g5"] in signals["genes"].tolist()
    for seed in range(3):
        rng = np.random.default_rng(seed)
        shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
        other, others = fit(shuffled, kinship="kinship", lambda1=1.0)
        pd.testing.assert_frame_equal(other.loc[table.index], table, atol=1e-6)
        pd.testing.assert_frame_equal(others, signals, atol=1e-6)


def test_hundreds_of_duplicates_are_one_signal():
    adata = two_effects(p=600)
    adata.X[:, 300:] = adata.X[:, [5]]
    table, signals = fit(adata)
    assert sorted(map(len, signals["genes"])) == [1, 301]
    np.testing.assert_allclose(table["pip"].iloc[300:], table["pip"]["g5"], rtol=1e-7)


def test_a_gene_that_shows_only_beside_another_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3000))
    label = 3 * X[:, 0] + rng.normal(size=200) > 0
    X[:, 0] += X[:, 1]  # so g1 has a negative effect given g0, and no association by itself
    table, signals = fit(study(X, label))
    assert abs(table["z"]["g1"]) < 1.7
    assert sorted(signals["lead"]) == ["g0", "g1"]


@pytest.mark.parametrize("gap", [0, 20])
@pytest.mark.parametrize("kinship", [None, "kinship"])
def test_a_gene_that_separates_the_classes(gap, kinship):
    X = np.random.default_rng(0).normal(size=(40, 500))
    label = X[:, 7] > 0
    X[:, 7] += gap * label
    adata = study(X, label)
    signals = fit(adata, kinship=kinship)[1]
    assert signals["genes"].tolist() == [["g7"]]
    assert signals.loc[1, "credible"]
    assert 0 < signals.loc[1, "ci_low"] < signals.loc[1, "effect"] < signals.loc[1, "ci_high"] < 30
    assert adata.uns[KEY]["posterior"]["converged"]


def test_six_samples_give_no_signal_even_from_a_perfect_gene():
    X, label = np.random.default_rng(0).normal(size=(6, 2000)), np.arange(6) < 3
    X[:, 0] += 10 * label
    table, signals = fit(study(X, label))
    assert signals.empty
    assert signals["probability"].dtype == float
    assert table["pip"].idxmax() == "g0"
    assert table["pip"].between(0, 0.1).all()


def test_pairs_reveal_a_gene_that_patients_hide():
    rng, label = np.random.default_rng(0), np.arange(40) % 2 == 1
    X = np.repeat(rng.normal(8, 3, (20, 500)), 2, axis=0) + rng.normal(0, 0.5, (40, 500))
    X[:, 0] += 1.5 * label
    adata = study(X, label, patient=pd.Categorical(np.arange(40) // 2))
    assert fit(adata, groups="none")[1].empty
    signals = fit(adata, paired="patient")[1]
    assert signals["genes"].tolist() == [["g0"]]
    assert signals.loc[1, "ci_low"] > 0


def test_a_chance_fit_to_five_pairs_is_no_signal():
    X, label = np.random.default_rng(0).normal(size=(10, 2000)), np.arange(10) % 2 == 1
    X[:, 0] = label + 0.1 * X[:, 0]  # of 2,000 genes of noise, one often fits about as well
    signals = fit(study(X, label, patient=pd.Categorical(np.arange(10) // 2)), paired="patient")[1]
    assert (signals["probability"] < 0.9).all()


def test_a_covariate_takes_its_signal_and_untested_genes_have_no_pip():
    adata = two_effects()
    adata.obs["dose"], adata.X[:, 9] = adata.X[:, 0], 4.0
    adata.X[:20, 30] = np.nan
    table, signals = fit(adata, covariates="dose")
    assert signals["lead"].tolist() == ["g5"]
    assert table.index[table["pip"].isna()].tolist() == ["g0", "g9"]


def test_swapping_the_classes_flips_the_effect_and_lambda0_scales_it():
    adata = two_effects()
    table, signals = fit(adata)
    other, flipped = fit(adata, positive=False, lambda0=4.0)
    np.testing.assert_allclose(other["pip"], table["pip"], atol=1e-8)
    np.testing.assert_allclose(flipped[["effect", "ci_low"]], -2 * signals[["effect", "ci_high"]])


def test_the_result_is_stored_beside_the_selector_and_goes_with_it(tmp_path):
    adata = two_effects()
    gn.tl.correlated_probit(adata, alpha=0.5)
    before, steps = adata.varm[KEY].copy(), adata.uns[KEY]["steps"]
    result = gn.tl.posterior(adata, copy=True)
    assert "pip" not in adata.varm[KEY]
    assert "posterior" not in adata.uns[KEY]
    pd.testing.assert_frame_equal(result.varm[KEY].drop(columns=["pip", "signal"]), before)
    assert result.uns[KEY]["steps"] == steps
    pd.testing.assert_frame_equal(gn.get.signals(through_h5ad(result, tmp_path)), gn.get.signals(result))
    gn.tl.correlated_probit(result, predictor=False)
    assert "pip" not in result.varm[KEY]
    with refused(result, "has no posterior. Run tl.posterior", KeyError):
        gn.get.signals(result)


def test_no_signal_survives_saving(tmp_path):
    adata = study(np.random.default_rng(0).normal(size=(30, 100)), np.arange(30) < 15)
    fit(adata)
    assert gn.get.signals(through_h5ad(adata, tmp_path)).empty


def test_dask_equals_memory():
    dask_array = pytest.importorskip("dask.array")
    adata = two_effects()
    lazy = adata.copy()
    lazy.X = dask_array.from_array(adata.X, chunks=(-1, 64))
    (table, signals), (other, others) = (fit(data, kinship="kinship") for data in (adata, lazy))
    assert len(signals)
    np.testing.assert_allclose(other["pip"], table["pip"], atol=1e-6)
    pd.testing.assert_frame_equal(others, signals, atol=1e-6)


def test_errors_name_the_cause():
    adata = two_effects()
    with refused(adata, "Run tl.correlated_probit", KeyError):
        gn.tl.posterior(adata)
    gn.tl.correlated_probit(adata, predictor=False)
    with refused(adata, "max_signals=0"):
        gn.tl.posterior(adata, max_signals=0)
    adata.X[3, 0] += 1
    with refused(adata, "X has changed", gn.errors.StaleResultError):
        gn.tl.posterior(adata)


def test_it_says_when_it_was_cut_short(monkeypatch):
    adata = two_effects()
    fit(adata)
    with pytest.warns(gn.errors.DataWarning, match="more than 1 signal"):
        gn.tl.posterior(adata, max_signals=1)
    assert len(gn.get.signals(adata)) == 1
    monkeypatch.setattr(ep, "MAX_SWEEPS", 1)
    with pytest.warns(gn.errors.DataWarning, match="not converged"):
        gn.tl.posterior(adata)
    assert not adata.uns[KEY]["posterior"]["converged"]


def test_qvalues_are_the_mean_chance_of_being_false():
    pip = np.array([0.5, np.nan, 1.0, 0.9, 0.5, 0.0])
    np.testing.assert_allclose(pip_qvalues(pip), [0.275, np.nan, 0, 0.05, 0.275, 0.42])
    assert pip_qvalues(np.empty(0)).size == 0


@pytest.mark.parametrize(
    ("symbols", "name"),
    [
        ("A", "A"),
        ("AAA", "A (3 probes)"),
        ("BAB", "B (2 probes) or A"),
        ("ABCDE", "A, B, C or one of 2 others"),
    ],
)
def test_names(symbols, name):
    assert signal_name(list(symbols)) == name


def test_bcr_abl_is_one_signal_of_three_abl1_probes():
    signals = fit(gn.datasets.leukemia(), kinship="kinship")[1]
    assert signals["name"].tolist() == ["ABL1 (3 probes)"]
    assert set(signals.loc[1, "genes"]) == {"39730_at", "1636_g_at", "1635_at"}


def test_the_figure_draws_each_genes_pip_in_its_signals_colour():
    from matplotlib.figure import Figure

    adata = two_effects()
    adata.X[:, 10] = adata.X[:, 5]
    adata.var["symbol"] = pd.Series({"g5": "$A$", "g10": "$A$"})
    table = fit(adata)[0]
    ax = gn.pl.signals(adata, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    bars = dict(zip((tick.get_text() for tick in ax.get_yticklabels()), ax.patches, strict=True))
    assert bars["g0"].get_width() == table["pip"]["g0"]
    assert bars["$A$ (g5)"].get_facecolor() == bars["$A$ (g10)"].get_facecolor() != bars["g0"].get_facecolor()
    assert "$A$ (2 probes): 1.00" in [text.get_text() for text in ax.get_legend().get_texts()]

    adata.obs["label"] = np.arange(adata.n_obs) % 2 == 0
    fit(adata)
    assert [text.get_text() for text in gn.pl.signals(adata, ax=Figure().subplots()).texts] == ["No signal"]
