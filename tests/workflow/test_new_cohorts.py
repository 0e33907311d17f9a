"""A run's signature on other patients and platforms, through the call and the command."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import genonorm as gn
from genonorm.cli import main
from tests.cli.studies import read_tsv, simulated_adata, write_cel_study

pytestmark = pytest.mark.usefixtures("no_figures")


def cohort(n, seed):
    adata = simulated_adata(n, genes=600, seed=seed, prefix=f"c{seed}_")
    adata.X[::2, 2:42] += np.resize([0.5, -0.5], 40)
    return adata


def on_another_platform(adata, shift=0.5):
    """Other probe names, a third of the genes missing, and a shift for each gene."""
    kept = np.arange(adata.n_vars) % 3 > 0
    values = (adata.X + np.random.default_rng(5).normal(0, shift, adata.n_vars))[:, kept]
    var = pd.DataFrame({"symbol": adata.var_names[kept]}, index=[f"probe{j}" for j in range(kept.sum())])
    return ad.AnnData(values, obs=adata.obs, var=var)


@pytest.fixture(scope="module")
def result():
    return gn.run(cohort(60, 0))


@pytest.mark.filterwarnings("ignore:.*shifted")
@pytest.mark.parametrize("scale", ["log", "linear", "counts", "ratios"])
def test_every_scale_comes_in_and_one_patient_scores_as_in_a_batch(result, scale):
    new = on_another_platform(cohort(30, 1))
    if scale == "ratios":
        new.X -= new.X.mean(axis=0)
    elif scale != "log":
        new.X = 2**new.X if scale == "linear" else (2**new.X).round()
    table = result.predict(new)
    assert roc_auc_score(new.obs["status"] == "case", table["probability"]) > 0.9
    if scale != "ratios":
        assert result.predict(new[3])["probability"].item() == pytest.approx(
            table["probability"].iloc[3], abs=1e-9
        )


def test_an_unfit_sample_gets_no_call_and_leaves_the_others_as_they_were(result):
    new = cohort(6, 1)
    new.X = 2**new.X
    expected = result.predict(new)
    new.X[0], new.X[1, 30:] = 0, np.nan
    with pytest.warns(UserWarning) as caught:
        table = result.predict(new)
    said = " ".join(str(warning.message) for warning in caught)
    assert "c1_0" in said
    assert "c1_1" in said
    assert table[["probability", "predicted"]].isna().all(axis=1).tolist() == [True] * 2 + [False] * 4
    assert table["reason"].astype(bool).tolist() == [True] * 2 + [False] * 4
    np.testing.assert_allclose(table["probability"][2:], expected["probability"][2:])


def test_a_sample_without_its_faint_genes_is_named(result):
    new = cohort(2, 1)
    new.X[1, new.X[1] < np.quantile(new.X[1], 0.3)] = np.nan
    with pytest.warns(UserWarning) as caught:
        result.predict(new)
    assert any("'c1_1' lack over 20%" in str(warning.message) for warning in caught)


def test_the_command_validates_and_writes_its_page(result, tmp_path, capsys):
    new = on_another_platform(cohort(40, 1), shift=1)
    new.obs["months"] = np.where(new.obs["status"] == "case", 10, 30) + np.arange(40)
    new.obs["died"] = np.arange(40) % 5 > 0
    new.write_h5ad(tmp_path / "new.h5ad")
    result.save(tmp_path / "run")
    words = ["validate", tmp_path / "run", tmp_path / "new.h5ad", "--time", "months", "--event", "died"]
    assert main([*words, "--align", "--out", tmp_path / "out"]) == 0

    table, page = (
        read_tsv(tmp_path / "out" / "predictions.tsv"),
        (tmp_path / "out" / "validation.html").read_text(),
    )
    auc = roc_auc_score(new.obs["status"] == "case", table["score"])
    assert f"{auc:.3f} (95% interval" in capsys.readouterr().out
    assert (table["predicted"] == new.obs["status"].astype(str)).mean() > 0.85
    assert all(
        words in page for words in ("Hazard ratio", 'alt="ROC curve"', 'alt="Survival"', "was aligned")
    )
    np.testing.assert_allclose(result.predict(new, align="cohort")["probability"], table["probability"])


def test_the_run_s_own_samples_are_refused_under_any_name(result):
    again = cohort(60, 0)[:20].copy()
    again.obs_names = [f"new{i}" for i in range(20)]
    with pytest.raises(ValueError, match="trained on 20 of these"):
        result.validate(again)


def test_the_run_s_column_is_validated_whatever_label_the_cohort_names(result):
    new = cohort(30, 1)
    new.uns = {"label": "sex", "positive": "Male"}
    validation = result.validate(new)
    assert (validation.label, validation.positive) == ("status", "case")


def test_what_cannot_be_scored(result):
    new = cohort(4, 1)
    with pytest.raises(ValueError, match="align"):
        result.predict(new[:1], align="cohort")
    with pytest.raises(gn.errors.MissingGenesError):
        result.predict(on_another_platform(new), model="selector")
    new.var_names = "other" + new.var_names
    with pytest.raises(gn.errors.MissingGenesError):
        result.predict(new)


@pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
@pytest.mark.parametrize("lazy_side", ["training", "new"])
def test_training_samples_are_refused_as_a_dask_array_too(lazy_side):
    array = pytest.importorskip("dask.array")
    sides = {"training": cohort(40, 0), "new": cohort(40, 0)}
    sides["new"].obs_names = "renamed_" + sides["new"].obs_names
    sides[lazy_side].X = array.from_array(sides[lazy_side].X, (40, 200))
    gn.tl.correlated_probit(sides["training"], n_genes=2)
    with pytest.raises(ValueError, match="trained on 40 of these 40"):
        gn.evaluate.validate(gn.get.model(sides["training"], "correlated_probit"), sides["new"])


def arrays(folder, n, seed):
    write_cel_study(folder, n, seed=seed)
    return gn.io.read_cel(folder / "cels", layout=folder / "Tiny.CDF", samples=folder / "sheet.csv")


@pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
def test_a_run_on_some_probe_sets_keeps_its_frozen_rma(tmp_path):
    trained = gn.run(arrays(tmp_path / "old", 24, 0)[:, 3:], "status", positive="case")
    new = arrays(tmp_path / "new", 6, 1)
    alone, together = (trained.predict(some)["probability"].iloc[0] for some in (new[:1], new))
    assert alone == pytest.approx(together, rel=1e-9)


@pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
def test_a_named_layer_is_analysed_though_raw_probes_are_there(tmp_path):
    adata = arrays(tmp_path, 12, 0)
    adata.layers["mine"] = np.random.default_rng(0).normal(8, 1, adata.shape)
    genes = gn.run(
        adata, "status", positive="case", layer="mine", normalization="none", tests_only=True
    ).genes
    np.testing.assert_allclose(genes["mean"][adata.var_names], adata.layers["mine"].mean(axis=0))


def test_new_genes_are_named_without_advice_that_only_a_run_can_follow(caplog):
    adata = gn.datasets.leukemia()[:, :600]
    result = gn.run(adata[::2], "lineage", positive="T", normalization="none", pathways=None, sex=False)
    with caplog.at_level("INFO", "genonorm"):
        caplog.clear()
        result.predict(adata[1::2])
    assert "The genes are named by human" in caplog.text
    assert "species" not in caplog.text
