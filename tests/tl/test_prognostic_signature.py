from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import genonorm as gn
from genonorm._numerics.survival.concordance import concordance
from genonorm.errors import DataWarning, InputError
from genonorm.models import PrognosticSignature
from tests.cohorts import refused, through_file, through_h5ad
from tests.platforms import cohort

REFERENCE = Path(__file__).parents[1] / "reference"
DATA = pd.read_csv(REFERENCE / "coxph_input.csv")
R = pd.read_csv(REFERENCE / "coxph_signature.csv", index_col=0)["value"]


def followed(n, seed=0, ratio=8, **options):
    adata, rng = cohort(n, seed, **options), np.random.default_rng(seed)
    wait, end = rng.exponential(np.where(adata.obs["state"] == "ill", 1, ratio)), rng.uniform(0, 15, n)
    adata.obs["years"], adata.obs["status"] = np.minimum(wait, end), np.where(wait < end, "dead", "alive")
    del adata.obs["state"], adata.uns["label"]
    return adata


@pytest.fixture(scope="module")
def trained():
    return gn.tl.signature(followed(120), time="years", event="status", copy=True)


def test_concordance_and_its_error_equal_r():
    found = concordance(DATA["tied"].to_numpy(), DATA["event"].to_numpy(bool), DATA["risk"].to_numpy())
    assert (found.value, found.se) == pytest.approx((R["concordance"], R["se"]), abs=1e-12)
    assert found.interval == pytest.approx(R["concordance"] + np.array([-1.96, 1.96]) * R["se"], abs=0.02)


@pytest.mark.parametrize("constant_genes", [0, 80])
def test_the_weights_equal_those_of_coxph_with_a_ridge(constant_genes):
    genes = ["g1", "g2", "g6", "g7"]
    X = np.c_[DATA[genes], np.ones((len(DATA), constant_genes))]
    model = PrognosticSignature("none", alpha=7 / 2 / len(DATA), cv=False).fit(X, DATA[["tied", "event"]])
    np.testing.assert_allclose(model.coef_[:4], R[genes], atol=2e-4)


def test_a_saved_model_ranks_new_patients_without_any_label(trained, tmp_path):
    model = through_file(gn.get.model(through_h5ad(trained, tmp_path), "signature"), tmp_path)
    assert model.cv_concordance_ == trained.uns["signature"]["cv_concordance"] > 0.62
    new = followed(150, 1)
    result = gn.evaluate.validate(model, new)
    low, high = result.concordance_interval
    assert 0.55 < low < result.concordance < high and np.isnan(result.auc)
    assert result.survival.groups == ("low risk", "high risk") and result.survival.hazard_ratio > 2
    assert f"{result.concordance:.3f}" in repr(result) and "AUC" not in repr(result)
    gn.tl.predict(new, model)
    np.testing.assert_array_equal(new.obs["prediction"], result.predictions["risk"])
    assert (
        model.score(new.to_df(), np.c_[new.obs["years"], new.obs["status"] == "dead"]) == result.concordance
    )
    assert len(gn.pl.survival(result, ax=Figure().subplots()).lines) == 4
    with pytest.raises(InputError, match="no ROC curve"):
        gn.pl.roc(result, ax=Figure().subplots())


def test_what_validation_refuses_or_doubts(trained):
    model, new = gn.get.model(trained, "signature"), followed(150, 1)
    with pytest.raises(InputError, match="was trained on 120"):
        gn.evaluate.validate(model, trained)
    with pytest.raises(InputError, match="not on classes"):
        gn.evaluate.validate(model, new, "status")
    with refused(new, "classes or to survival"):
        gn.tl.signature(new, "status", time="years", event="status")
    new.obs["years"] = 15 - new.obs["years"]
    with pytest.warns(DataWarning, match="high risk score do better"):
        gn.evaluate.validate(model, new, event_value=["dead", "alive"])


def test_noise_has_a_concordance_of_a_half_if_repeats_stay_together():
    adata = followed(50, effect=0, ratio=1)
    adata.obs["patient"] = adata.obs_names
    with pytest.warns(UserWarning, match="not unique"):
        adata = adata[np.repeat(np.arange(50), 2)].copy()
    adata.obs_names_make_unique()
    adata.X += np.random.default_rng(0).normal(0, 0.1, adata.shape)
    found = [
        gn.tl.signature(adata, time="years", event="status", groups=groups, copy=True).uns["signature"]
        for groups in ("none", "patient")
    ]
    assert found[0]["cv_concordance"] > 0.75 and found[1]["cv_concordance"] == pytest.approx(0.5, abs=0.13)
