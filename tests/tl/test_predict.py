import numpy as np
import pytest

import genonorm as gn
from tests.cohorts import confounded, refused, through_file, through_h5ad


def with_kinships():
    adata = confounded()
    adata.layers["other"] = adata.X[:, ::-1] ** 3
    gn.tl.kinship(adata, mask_var="control", key_added="controls")
    gn.tl.kinship(adata, layer="other", key_added="from_other")
    gn.tl.kinship(adata, kind="group", obs="group", key_added="batch")
    gn.tl.kinship(adata, kind="rbf", obs="age", key_added="ages")
    return adata


@pytest.mark.parametrize(
    "kinship", [None, ["kinship"], ["controls", "from_other"], ["batch", "ages", "kinship"]]
)
def test_a_saved_model_gives_one_new_patient_the_same_probability(kinship, tmp_path):
    adata = with_kinships()
    weights = kinship and [1.0] * len(kinship)
    gn.tl.correlated_probit(
        adata, kinship=kinship, lambda1=weights, covariates=["age", "group"], train="train", alpha=0.4
    )
    gn.tl.predict(adata, gn.get.model(adata, "correlated_probit"))
    model = through_file(gn.get.model(through_h5ad(adata, tmp_path), "correlated_probit"), tmp_path)

    one = adata[[80], np.random.default_rng(0).permutation(200)].copy()
    one.uns.clear(), one.obsp.clear()
    one.obs = one.obs[["age", "group"]]
    gn.tl.predict(one, model, key_added="again")
    assert one.obs["again"].item() == pytest.approx(adata.obs["prediction"].iloc[80], abs=1e-10)
    assert 0 < one.obs["again"].item() < 1


def test_recipes_users_matrices_and_kernels_predict_alike():
    adata = with_kinships()
    matrix = adata.obsp["mine"] = adata.obsp["batch"].copy()
    X, y = adata.X, adata.obs["label"].to_numpy()
    estimator = gn.models.CorrelatedProbit(lambda1=[1, 3], alpha=0.4).fit(
        X[:72], y[:72], kernels=[matrix[:72, :72]]
    )
    expected = estimator.predict_proba(X[72:], kernels=[(matrix[72:, :72], np.ones(18))])[:, 1]
    for key in ("batch", "mine"):
        gn.tl.correlated_probit(adata, kinship=["kinship", key], lambda1=[1, 3], alpha=0.4, train="train")
        model = gn.get.model(adata, "correlated_probit")
        gn.tl.predict(adata, model)
        np.testing.assert_allclose(adata.obs["prediction"][72:], expected, atol=1e-6)
    with pytest.raises(ValueError, match="both the training and the new samples"):
        gn.tl.predict(adata[72:], model)
    with refused(adata, "fitted with kernels="):
        gn.tl.predict(adata, estimator)


def test_new_samples_that_do_not_fit_the_model():
    adata = confounded()
    gn.tl.correlated_probit(adata, covariates="group", alpha=0.5)
    model, new = gn.get.model(adata, "correlated_probit"), confounded(seed=1)
    with refused(new, "a column of yours"):
        gn.tl.predict(new, model, key_added="age")
    with refused(new, "needs a fitted selector"):
        gn.tl.predict(new, gn.models.Suquan())
    with pytest.raises(ValueError, match="10 of the 200 genes"):
        gn.tl.predict(new[:, 10:], model)
    new.layers["shifted"] = new.X + 10
    with pytest.warns(UserWarning, match="Normalise them as those were"):
        gn.tl.predict(new, model, layer="shifted")
    new.obs["group"] = "E"
    with refused(new, "'group' has the levels 'E'"):
        gn.tl.predict(new, model)


def test_a_users_own_prediction_column_is_kept():
    adata = confounded()
    gn.tl.correlated_probit(adata, alpha=0.5)
    adata.obs["prediction"] = "good"
    with refused(adata, "a column of yours"):
        gn.tl.predict(adata, gn.get.model(adata, "correlated_probit"))
