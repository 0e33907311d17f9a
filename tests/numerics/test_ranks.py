import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from genonorm._numerics.ranks.ranking import rank
from genonorm._numerics.ranks.targets import fixed_target
from genonorm._numerics.scales import looks_linear
from genonorm._numerics.suquan.rank_operator import RankOperator, _without_half_ranks


def assert_ranks_equal_scipy(matrix):
    expected = 2 * (stats.rankdata(matrix, axis=1, nan_policy="omit") - 1)
    np.testing.assert_array_equal(
        rank(matrix)[0].doubled, np.nan_to_num(expected, nan=2 * matrix.shape[1] - 1)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(data=st.data())
def test_ranks_equal_scipy_for_any_floats(dtype, data):
    numbers = st.floats(width=np.finfo(dtype).bits, allow_infinity=False)
    assert_ranks_equal_scipy(
        data.draw(arrays(dtype, (2, 40), elements=numbers | st.sampled_from([0.0, -0.0, np.nan])))
    )


@pytest.mark.parametrize("p", [2, 300, 2**15, 2**15 + 1, 70_000])
@pytest.mark.parametrize("kind", ["normal", "counts", "colliding", "beyond float32", "one outlier"])
def test_long_and_awkward_rows(kind, p):
    noise = np.random.default_rng(p).normal(size=(2, p))
    rows = {
        "normal": noise,
        "counts": np.floor(np.exp(2 * noise)),
        "colliding": 1 + 1e-12 * noise,
        "beyond float32": noise * 1e300,
        "one outlier": np.where(np.arange(p) == 0, -1e30, 1000 + noise),
    }
    assert_ranks_equal_scipy(rows[kind])


@pytest.mark.parametrize("n", [5, 6])
def test_mean_and_median_of_order_statistics(n):
    matrix = np.random.default_rng(0).normal(size=(n, 100_000))
    np.testing.assert_allclose(rank(matrix, "mean")[1], np.sort(matrix).mean(axis=0), atol=1e-14)
    np.testing.assert_array_equal(rank(matrix, "median")[1], np.median(np.sort(matrix), axis=0))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_operator_equals_the_explicit_array(missing):
    rng = np.random.default_rng(1)
    matrix = np.where(rng.random((9, 12)) < missing, np.nan, rng.integers(0, 6, (9, 12)))
    ranks = rank(matrix)[0]
    explicit = np.stack([ranks.gather(unit) for unit in np.eye(12)], axis=2)
    explicit = np.where(np.isnan(explicit), np.nanmean(explicit, axis=0), explicit)
    operator, (target, coef), weights = RankOperator(ranks), rng.normal(size=(2, 12)), rng.normal(size=9)
    np.testing.assert_allclose(operator.over_genes(target, coef), explicit @ target @ coef)
    np.testing.assert_allclose(operator.over_samples(target, weights), weights @ (explicit @ target))
    np.testing.assert_allclose(operator.over_both(coef, weights), weights @ (coef @ explicit), atol=1e-12)
    rows = [_without_half_ranks(operator.row(i, coef)) for i in range(9)]
    np.testing.assert_allclose(rows, coef @ explicit, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "cdf"),
    [
        ("gaussian", stats.norm.cdf),
        ("uniform", stats.uniform.cdf),
        ("exponential", stats.expon.cdf),
        ("cauchy", stats.cauchy.cdf),
        ("bigaussian", lambda x: (stats.norm.cdf(x, -3) + stats.norm.cdf(x, 3)) / 2),
    ],
)
def test_fixed_targets_are_quantiles(name, cdf):
    np.testing.assert_allclose(cdf(fixed_target(name, 999)), np.arange(1, 1000) / 1000, atol=1e-12)


def test_linear_data_are_told_from_logs_and_pixels():
    logs = np.sort(np.random.default_rng(0).normal(7, 2, 1000))
    assert [looks_linear(values) for values in (2**logs, logs, np.arange(256.0), np.full(9, 500.0))] == [
        True
    ] + [False] * 3
