import numpy as np
import pytest
from scipy import stats
from statsmodels.discrete.discrete_model import Logit, Probit

import genonorm as gn
from tests.cohorts import through_h5ad


def test_suquan_labels_follow_the_true_target_and_values_show_another(tmp_path):
    adata = through_h5ad(gn.datasets.simulate_suquan(3000, 10, n_test=1000, corruption="uniform"), tmp_path)
    margins = adata.uns["true_target"][adata.X.argsort().argsort()] @ adata.var["true_coef"].to_numpy()
    assert Logit(adata.obs["label"].to_numpy(), margins).fit(disp=0).params[0] == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(np.sort(adata.X), np.tile(np.arange(1, 11) / 11, (4000, 1)))
    assert adata.obs["train"].sum() == 3000


@pytest.mark.parametrize("model", ["groups", "authors"])
def test_confounded_labels_follow_the_stored_truth(model, tmp_path):
    adata = through_h5ad(gn.datasets.simulate_confounded(2000, 30, n_causal=7, model=model), tmp_path)
    parts = np.c_[adata.X @ adata.var["true_coef"].to_numpy(), adata.obs["confounder"]]
    np.testing.assert_allclose(Probit(adata.obs["label"].to_numpy(), parts).fit(disp=0).params, 1, atol=0.12)
    np.testing.assert_allclose(stats.zscore(adata.X), adata.X, atol=1e-12)
    assert adata.var["causal"].sum() == 7
    assert adata.obs["confounder"].std() == pytest.approx(2, rel=0.2)


def test_the_seed_decides_and_bad_sizes_are_named():
    first, again, other = (gn.datasets.simulate_confounded(10, 10, rng=seed).X for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()
    with pytest.raises(ValueError, match="n_causal=11"):
        gn.datasets.simulate_confounded(10, 10, n_causal=11)
    with pytest.raises(ValueError, match="too large"):
        gn.datasets.simulate_suquan(10**6, 10**6)
