"""The posterior's benchmarks, with fewer seeds."""

import pytest

from benchmarks import posterior

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("related", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_pip_agrees_with_a_markov_chain(seed, related):
    assert posterior.gap_to_chain(seed, related)[0] < 0.1


def test_designs_that_inflate_a_score_test_give_no_false_signals():
    rows = list(posterior.noise(30, ("40 samples, 10 covariates", "5 pairs", "20 pairs")))
    assert max(row["runs_with_signal"] for row in rows) <= 0.1
    assert not any(row["runs_with_set"] for row in rows)


def test_confounded_labels_on_correlated_genes(shared_data):
    none, strong, weak = posterior.real_matrices(15, ("GSE2034_top1000",))
    assert none["runs_with_set"] <= 0.1
    assert strong["score_test_fdr"] > 0.25
    assert strong["power"] >= 0.9
    for row in (strong, weak):
        assert row["fdr"] <= 0.1
        assert row["true_sets"] >= 0.9 * row["sets"] > 0
