from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genonorm._numerics.rma.background import _expected_signal, correct_background, mode


def test_it_matches_preprocesscore():
    table = pd.read_csv(Path(__file__).parents[1] / "reference/affy_background.tsv.gz", sep="\t")
    table = table.sort_values("raw")
    np.testing.assert_allclose(correct_background(table["raw"].to_numpy()), table["corrected"], rtol=1e-10)


@pytest.mark.parametrize("name", ["HG-Focus_x2", "Test3_calvinx2", "Test3_v3x2", "Test3_v4x4"])
def test_real_arrays_match_preprocesscore(shared_data, name):
    table = pd.read_csv(shared_data / f"affymetrix/expected/{name}.pm_first_array.tsv.gz", sep="\t")
    table = table.sort_values("raw")
    np.testing.assert_allclose(correct_background(table["raw"].to_numpy()), table["bg"], rtol=1e-10)


def test_the_mode_of_a_skewed_distribution():
    assert mode(stats.gamma(5).ppf(np.linspace(0, 1, 100_001)[1:-1])) == pytest.approx(4, abs=0.02)


def test_the_signal_is_a_truncated_normals_mean_far_into_the_tail():
    a = np.linspace(-80, 40, 241)
    expected = stats.truncnorm(-a / 2, np.inf, loc=a, scale=2).mean()
    np.testing.assert_allclose(_expected_signal(a, 0.0, 2.0), expected, rtol=1e-8)
    extreme = _expected_signal(-np.logspace(9, 1, 50), 0.0, 1.0)
    assert (extreme > 0).all()
    assert (np.diff(extreme) > 0).all()


@pytest.mark.parametrize("values", [[5.0] * 100, [1.0, 2.0], [1.0] * 99 + [9.0]])
def test_too_few_distinct_values_are_refused(values):
    with pytest.raises(ValueError, match="too few distinct"):
        correct_background(np.array(values))
