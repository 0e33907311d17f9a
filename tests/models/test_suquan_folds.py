"""How SUQUAN chooses its penalty: the folds, and the groups that they keep whole."""

import inspect

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import genonorm as gn

from ..cohorts import expression, through_file


def repeated_patients():
    """Noise, with each patient measured three times: folds that split patients reward memorising them."""
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(20), 3)
    return rng.normal(size=(20, 80))[patient] + rng.normal(0, 0.1, (60, 80)), patient % 2, patient


@pytest.mark.parametrize("cv", [5, GroupKFold(4)])
def test_groups_reach_the_inner_folds(cv):
    X, y, patient = repeated_patients()
    names = [f"p{number}" for number in patient]
    grouped = gn.models.Suquan(cv=cv).fit(X, y, groups=names)
    alphas = [gn.models.Suquan(cv=cv, rng=seed).fit(X, y, groups=names).alpha_ for seed in range(5)]
    assert round(np.median(alphas) / gn.models.Suquan().fit(X, y).alpha_) >= 100
    assert gn.models.Suquan(cv=cv).fit(X[::-1], y[::-1], groups=names[::-1]).alpha_ == pytest.approx(
        alphas[0]
    )
    np.testing.assert_array_equal(gn.models.Suquan(cv=cv).fit_transform(X, y, names), grouped.transform(X))


def test_a_splitter_chooses_the_penalty_of_least_held_out_loss(tmp_path):
    adata = expression()
    X, y, cv = (
        adata.X,
        adata.obs["case"].to_numpy(),
        ShuffleSplit(3, test_size=8, train_size=24, random_state=0),
    )
    model = gn.models.Suquan(cv=cv).fit(X, y)
    values = gn.models.QuantileNormalizer(model.start_).fit_transform(X)
    alphas = np.geomspace(1, 1e-5, 11) * values.var(axis=0).sum()

    def loss(alpha, training, test):
        peer = LogisticRegression(C=1 / (48 * alpha), solver="newton-cholesky").fit(
            values[training], y[training]
        )
        return log_loss(y[test], peer.predict_proba(values[test]), labels=[False, True])

    losses = [sum(loss(alpha, *fold) for fold in cv.split(X)) for alpha in alphas]
    assert model.alpha_ == pytest.approx(alphas[np.argmin(losses)])
    np.testing.assert_array_equal(through_file(model, tmp_path).transform(X), model.transform(X))
    once = gn.models.Suquan("bnd", cv=cv.split(X)).fit(X, y)
    assert once.alpha_ == gn.models.Suquan("bnd", cv=cv).fit(X, y).alpha_


def test_folds_that_cannot_serve_are_refused():
    X, y, patient = repeated_patients()
    with pytest.raises(ValueError, match="would leak"):
        gn.models.Suquan(cv=KFold(4, shuffle=True, random_state=0)).fit(X, y, groups=patient)
    with pytest.raises(ValueError, match="one value for each of 60"):
        gn.models.Suquan().fit(X, y, groups=patient[1:])
    with pytest.raises(ValueError, match="cv=1"):
        gn.models.Suquan(cv=1).fit(X, y)


def test_masked_values_are_missing():
    adata = expression(missing=0.05)
    masked = np.ma.masked_equal(np.nan_to_num(adata.X, nan=-999), -999)
    ours, expected = (
        gn.models.Suquan(alpha=0.1).fit_transform(X, adata.obs["case"]) for X in (masked, adata.X)
    )
    np.testing.assert_array_equal(ours, expected)


def test_help_shows_short_signatures():
    for function in (gn.models.Suquan, gn.models.Suquan.fit, gn.models.QuantileNormalizer):
        assert len(str(inspect.signature(function))) < 300
