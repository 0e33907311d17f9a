import numpy as np
import pytest
from numpy.testing import assert_allclose

import genonorm as gn
from tests.pl.drawn import dots, legend_names, render, tick_names

NOT_MATH = r"_$\oops{$"


@pytest.fixture(scope="module")
def adata():
    return gn.datasets.simulate_confounded(60, 30, confounding=0.5)


@pytest.mark.slow
def test_means_splits_and_paired_intervals(adata, ax):
    result = gn.evaluate.compare(adata, methods={"raw": "raw", NOT_MATH: "uniform"}, n_repeats=1, n_jobs=1)
    summary = result.summary()
    splits, means = dots(render(gn.pl.comparison(result, ax=ax)))
    assert tick_names(ax.yaxis) == ["raw", NOT_MATH]
    assert_allclose(splits[:, 0], result.scores["auc"])
    assert_allclose(splits[:, 1].round(), [0, 0, 0, 1, 1, 1])
    assert_allclose(means.astype(float), np.column_stack([summary["auc"], [0, 1]]))
    bars = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(bars - summary["auc"]["raw"], summary[["ci_low", "ci_high"]], atol=1e-12)


@pytest.mark.slow
def test_a_line_for_each_method_against_training_size(adata, ax):
    methods = {"gp": "gp", NOT_MATH: gn.models.SparseProbit(alpha=0.5)}
    result = gn.evaluate.compare_selectors(adata, methods=methods, train_size=[40, 20], n_repeats=1, n_jobs=1)
    render(gn.pl.comparison(result, ax=ax))
    assert (legend_names(ax), list(ax.get_xticks())) == (list(methods), [20, 40])
    for line, method in zip(ax.lines, methods, strict=True):
        assert_allclose(line.get_xdata().astype(float), [20, 40], atol=1)
        assert_allclose(line.get_ydata().astype(float), result.summary().loc[method, "auc"])


def test_anything_else_is_refused(adata, ax):
    with pytest.raises(ValueError, match=r"evaluate\.compare.*not AnnData"):
        gn.pl.comparison(adata, ax=ax)
