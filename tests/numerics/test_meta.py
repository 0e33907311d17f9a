"""Pooling against metafor, and the tests across cohorts against their definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genonorm._numerics.meta.agreement import agreement
from genonorm._numerics.meta.effects import fishers_z, hedges_g, random_effects
from genonorm._numerics.meta.replication import beyond_factors, replicates, weighted_sum
from genonorm._numerics.pvalues import two_sided

METAFOR = pd.read_csv(Path(__file__).parents[1] / "reference" / "metafor.csv")
CASES, CONTROLS = (4, 12, 30, 9, 150), (4, 20, 25, 60, 110)


@pytest.mark.parametrize("measure", ["SMD", "ZCOR"])
def test_effects_and_their_pooling_equal_metafor(measure):
    expected = METAFOR[METAFOR["measure"] == measure]
    each = [
        hedges_g(t, a * b / (a + b), a + b - 2, a + b) if measure == "SMD" else fishers_z(t, a + b - 2)
        for t, a, b in zip(expected.filter(regex=r"^t\.").to_numpy().T, CASES, CONTROLS, strict=True)
    ]
    effects, variances = np.stack(each, axis=1)
    np.testing.assert_allclose(effects.T, expected.filter(like="yi."), atol=1e-8)
    np.testing.assert_allclose(variances.T, expected.filter(like="vi.") + 0 * effects.T, atol=1e-8)
    pooled = random_effects(effects, variances)
    for name in ("effect", "se", "tau2", "i2", "ci_low", "ci_high"):
        np.testing.assert_allclose(getattr(pooled, name), expected[name], atol=1e-8)


def test_one_cohort_gives_no_answer():
    z = np.array([[9.0, np.nan], [np.nan, np.nan]])
    pooled = random_effects(z, np.ones((2, 2)))
    assert np.isnan([pooled.effect, pooled.i2, replicates(z), weighted_sum(z, np.ones(2))]).all()


def test_replication_is_fishers_rule_without_the_strongest_cohort():
    z = np.random.default_rng(0).normal(0, 3, (5, 60))
    z[:3, :10], z[0, 10:20] = np.nan, np.nan
    found = replicates(z)
    for gene, column in enumerate(z.T):
        own = column[~np.isnan(column)]
        up, down = (stats.combine_pvalues(np.sort(stats.norm.sf(side))[1:]).pvalue for side in (own, -own))
        assert two_sided(found[gene]) == pytest.approx(min(1, 2 * min(up, down)), rel=1e-8)
        assert found[gene] * (down - up) >= 0


def test_a_change_in_one_cohort_alone_keeps_its_error_rate():
    z = np.random.default_rng(0).normal(size=(4, 20_000))
    z[0] += 20
    assert np.mean(two_sided(replicates(z)) <= 0.05) < 0.05


def test_genes_are_ranked_beyond_the_smallest_float():
    found = replicates(np.tile(np.linspace(5, 30, 400), (20, 1)))
    assert (np.diff(found) > 0).all() and np.abs(np.diff(found, 2)).max() < 1e-3


def test_the_sum_is_stouffers_and_is_scaled_down_by_a_shared_bias():
    rng, sizes = np.random.default_rng(0), np.array([4.0, 9, 25])
    z = rng.normal(size=(3, 5000))
    expected = stats.combine_pvalues(stats.norm.sf(z[:, 0]), "stouffer", np.sqrt(sizes)).statistic
    assert weighted_sum(z, sizes)[0] == pytest.approx(expected)
    assert beyond_factors(z + rng.normal(size=5000), sizes).std() == pytest.approx(1, abs=0.05)


def cohorts(*signs, changed=400):
    rng = np.random.default_rng(0)
    true = rng.choice([-5, 5], 20_000) * (np.arange(20_000) < changed)
    return np.outer(signs, true) + rng.normal(size=(len(signs), 20_000))


def test_agreement_is_the_correlation_over_shared_genes():
    z = cohorts(1, 1, -1)
    z[np.random.default_rng(1).random(z.shape) < 0.3] = np.nan
    np.testing.assert_allclose(agreement(z, z).correlations, pd.DataFrame(z.T).corr(), atol=1e-10)


@pytest.mark.parametrize(
    ("signs", "changed", "opposed", "odd"),
    [
        ((1, 1, 1), 400, [], []),
        ((0, 0, 0), 400, [], []),
        ((-1, 1, 1), 400, [0], []),
        ((1, -1), 400, [1], []),
        ((1, 1, -1), 12, [2], []),
        ((1, -1, 1, -1, 1), 400, [1, 3], []),
        ((1, 1, 0, 1), 400, [], [2]),
    ],
)
def test_opposed_and_odd_cohorts(signs, changed, opposed, odd):
    found = agreement(z := cohorts(*signs, changed=changed), np.full_like(z, np.nan))
    assert (found.opposed().tolist(), found.odd().tolist()) == (opposed, odd)


def test_a_batch_that_sets_a_cohort_against_the_others_is_told_from_reversed_classes():
    assert agreement(cohorts(1, 1, -1), cohorts(1, 1, 1)).opposed().tolist() == []
    assert agreement(cohorts(1, 1, 1), cohorts(1, 1, -1)).opposed().tolist() == [2]
