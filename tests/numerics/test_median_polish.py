import numpy as np
import pytest

from genonorm._numerics.rma import median_polish as module
from genonorm._numerics.rma.median_polish import median_polish, probe_set_medians

SIZES = np.array([*range(1, 36), 69, 200])


def by_probe_set(matrix):
    return np.split(matrix, np.cumsum(SIZES)[:-1], axis=-1)


def tukey(values):
    """The textbook polish of probes x arrays, with its overall level. Returns values and probe effects."""
    residuals, overall, previous = values.copy(), 0.0, 0.0
    probes, arrays = np.zeros(len(values)), np.zeros(values.shape[1])
    for _ in range(10):
        for own, other, axis in ((probes, arrays, 1), (arrays, probes, 0)):
            medians = np.median(residuals, axis=axis, keepdims=True)
            residuals -= medians
            own += medians.ravel()
            overall += np.median(other)
            other -= np.median(other)
        total = np.abs(residuals).sum()
        if total == 0 or abs(1 - previous / total) < 0.01:
            break
        previous = total
    return overall + arrays, probes


@pytest.fixture(autouse=True)
def _several_tasks(monkeypatch):
    monkeypatch.setattr(module, "_VALUES_PER_TASK", 1000)


@pytest.mark.parametrize("arrays", [1, 2, 3, 8, 33, 100])
@pytest.mark.parametrize("levels", [1, 4, 100_000])
def test_it_equals_the_textbook_polish(arrays, levels):
    rng = np.random.default_rng(arrays)
    table, ranks = rng.normal(8, 2, levels), rng.integers(levels, size=(arrays, SIZES.sum()), dtype=np.uint32)
    values, effects = median_polish(ranks, table, SIZES, np.dtype(float))
    expected = [tukey(block.T) for block in by_probe_set(table[ranks])]
    np.testing.assert_allclose(values.T, [pair[0] for pair in expected], atol=1e-11)
    np.testing.assert_allclose(effects, np.concatenate([pair[1] for pair in expected]), atol=1e-11)
    alone, _ = median_polish(ranks[-1:], table, SIZES, np.dtype(float), effects)
    np.testing.assert_array_equal(alone, values[-1:])


def test_plain_medians_equal_numpys():
    probes = np.random.default_rng(0).uniform(1, 5000, (50, SIZES.sum())).astype(np.float32)
    expected = [np.median(block, axis=1) for block in by_probe_set(np.log2(probes))]
    np.testing.assert_allclose(probe_set_medians(probes, SIZES).T, expected, rtol=1e-6)
