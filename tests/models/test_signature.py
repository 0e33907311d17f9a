import pickle
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import estimator_checks_generator

import genonorm as gn
from genonorm._numerics.digests import digest, recognised
from genonorm.errors import DataWarning, DesignError, InputError
from genonorm.models import Signature
from tests.platforms import cohort


def arrays(*args, **options):
    adata = cohort(*args, **options)
    return adata.X, (adata.obs["state"] == "ill").to_numpy()


@pytest.mark.parametrize(
    ("normalization", "genes"), [("median", 60), ("suquan", 60), ("none", 60), ("none", 12)]
)
def test_the_weights_minimise_the_stated_objective(normalization, genes):
    X, y = arrays(30, cases=0.3, effect=2)
    X = X[:, :genes]
    model = Signature(normalization, alpha=0.05, cv=False).fit(X, y)
    values = X if normalization == "none" else model.target_[rankdata(X, axis=1).astype(int) - 1]
    signs, shares = 2 * y - 1, np.where(y, 0.5 / y.sum(), 0.5 / (~y).sum())

    def objective(theta):
        return (
            shares @ np.logaddexp(0, -signs * (values @ theta[1:] + theta[0])) + 0.05 * theta[1:] @ theta[1:]
        )

    values = values - values.mean(axis=0)
    best = minimize(objective, np.zeros(genes + 1), tol=1e-9).x
    np.testing.assert_allclose(np.r_[model.intercept_, model.coef_], best, atol=2e-4)
    np.testing.assert_allclose(model.decision_function(X), values @ best[1:] + best[0], atol=1e-3)


def test_its_targets_are_those_of_the_normalisers():
    X, y = arrays(60, effect=2)
    median = np.median(np.sort(X, axis=1), axis=0)
    start = (median - median.mean()) / median.std()
    np.testing.assert_allclose(Signature("median", cv=False).fit(X, y).target_, start, atol=1e-12)
    learned = Signature(alpha=0.05, cv=False).fit(X, y).target_
    suquan = gn.models.Suquan(alpha=0.05).fit(X, y).target_
    assert (np.diff(learned) >= -1e-12).all()
    assert np.linalg.norm(learned - suquan) < 0.3 * np.linalg.norm(suquan - start)


def test_a_held_out_sample_is_scored_by_a_model_that_never_saw_it():
    X, y = arrays(60)
    study = np.arange(60) // 20
    model = Signature()
    held_out = model.fit_held_out(X, y, study=study)
    without = clone(model).fit(X[20:], y[20:], study=study[20:])
    np.testing.assert_allclose(held_out[:20], without.predict_proba(X[:20], align="cohort")[:, 1], atol=1e-9)
    assert model.cv_aucs_[0] == pytest.approx(roc_auc_score(y[:20], held_out[:20]))


@pytest.mark.slow
def test_the_cross_validated_auc_is_chance_on_noise_and_groups_keep_it_so():
    noise = [Signature().fit(*arrays(40, seed, effect=0)).cv_auc_ for seed in range(12)]
    assert np.mean(noise) == pytest.approx(0.5, abs=0.08)
    X, y = arrays(40, effect=0)
    patient = np.repeat(np.arange(40), 3)
    X, y = X[patient] + np.random.default_rng(0).normal(0, 0.1, (120, X.shape[1])), y[patient]
    assert Signature().fit(X, y).cv_auc_ > 0.9
    assert Signature().fit(X, y, groups=patient).cv_auc_ < 0.7


def test_pooling_is_not_fooled_by_a_study_that_holds_most_of_the_cases():
    parts = [arrays(60, 1, cases=0.85, effect=0), arrays(60, 2, cases=0.15, effect=0)]
    X, y = np.vstack([parts[0][0] + np.cos(np.arange(400)), parts[1][0]]), np.r_[parts[0][1], parts[1][1]]
    assert Signature().fit(X, y).cv_auc_ > 0.75
    assert Signature().fit(X, y, study=np.arange(120) // 60).cv_auc_ == pytest.approx(0.5, abs=0.15)


def test_aligning_the_training_cohort_changes_nothing():
    X, y = arrays(40, cases=0.3)
    model = Signature(cv=False).fit(X, y)
    np.testing.assert_allclose(
        model.decision_function(X, align="cohort"), model.decision_function(X), atol=1e-4
    )


def test_either_class_can_be_the_positive_one():
    X, y = arrays(30)
    names = np.where(y, "ill", "well")
    ill, well = (Signature(cv=False).fit(X, names, positive=positive) for positive in ("ill", None))
    assert (list(ill.classes_), list(well.classes_)) == (["well", "ill"], ["ill", "well"])
    np.testing.assert_allclose(ill.decision_function(X), -well.decision_function(X), atol=1e-4)
    assert ill.score(X, names) == well.score(X, names) == 1


def test_what_it_refuses():
    X, y = arrays(20)
    for options, error, message in [
        ({"study": y}, DesignError, "hold only one class"),
        ({"study": [None] * 2 + ["a"] * 18}, DesignError, "2 of the samples have no study"),
        ({"study": np.arange(20) // 10, "groups": np.arange(20) % 10}, DesignError, "in several studies"),
        ({"groups": [1, 2]}, ValueError, "one value for each of 20"),
        ({"positive": "ill"}, ValueError, "not one of the classes"),
    ]:
        with pytest.raises(error, match=message):
            Signature().fit(X, y, **options)
    model, X[3] = Signature(cv=False).fit(X, y), 0
    with pytest.warns(DataWarning, match="'row 3'"), pytest.raises(InputError, match="no class"):
        model.predict(X)


def test_a_digest_knows_its_samples_through_small_changes_and_no_others():
    rng, X = np.random.default_rng(0), gn.datasets.leukemia().X
    stored = digest(X[:64], X[:64].mean(axis=0))
    for changed in (
        X,
        2**X,
        X.round(2),
        rankdata(X, axis=1),
        np.where(rng.random(X.shape[1]) < 0.4, np.nan, X),
    ):
        assert recognised(changed, stored).tolist() == [True] * 64 + [False] * 64


@pytest.mark.parametrize("n_genes", [12, 40, 300])
def test_a_digest_takes_no_stranger_for_a_training_sample(n_genes):
    rng = np.random.default_rng(n_genes)
    clusters = rng.normal(size=(2, n_genes))[np.arange(600) % 2] + rng.normal(0, 0.05, (600, n_genes))
    for X in (rng.normal(size=(600, n_genes)), clusters):
        for n in (6, 200):
            assert recognised(X, digest(X[:n], X[:n].mean(axis=0))).tolist() == [True] * n + [False] * (
                600 - n
            )
    genotypes = rng.binomial(2, rng.uniform(0.05, 0.5, n_genes), (600, n_genes)).astype(float)
    assert not recognised(genotypes[200:], digest(genotypes[:200], genotypes[:200].mean(axis=0))).any()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' toy data hold no signal
def test_scikit_learns_checks():
    for estimator, check in estimator_checks_generator(Signature("none", alpha=0.1, cv=False), mark=None):
        if check.func.__name__ != "check_estimators_pickle":
            with suppress(SkipTest):  # which would end the loop
                check(estimator)
            continue
        with pytest.raises(ValueError, match="cannot be scored"):  # one of its samples is mostly missing
            check(estimator)
        X = np.random.default_rng(0).normal(size=(30, 5))
        fitted = estimator.fit(X, X[:, 0] > 0)
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(fitted)).predict_proba(X), fitted.predict_proba(X)
        )
