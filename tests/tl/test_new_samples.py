"""Each new sample is judged alone, and read as the model's own were."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import genonorm as gn
from genonorm.errors import DataWarning, StaleResultError
from genonorm.models._signature.sample_fitness import check_shift
from tests.cohorts import refused, through_file, through_h5ad
from tests.platforms import N_GENES, cohort, predicted, selector_of, signature_of

pytestmark = pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")

_rng = np.random.default_rng(0)
DAMAGE = {
    "mostly missing": lambda sample: np.where(_rng.random(N_GENES) < 0.95, np.nan, sample),
    "mostly missing, wholly": lambda sample: sample * np.nan,
    "failed": lambda sample: sample * 0,
    "failed, nearly": lambda sample: np.where(np.arange(N_GENES) < 10, sample, 0),
    "scrambled": lambda sample: np.roll(sample, 1),
}


@pytest.fixture(scope="module")
def models():
    old = cohort(60)
    return {
        "signature": signature_of(old),
        "selector": selector_of(old),
        "plain": signature_of(old, normalization="none"),
    }


@pytest.mark.parametrize("kind", ["signature", "selector"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unfit_sample_is_named_alone_or_in_a_batch_and_gets_no_call(models, kind, damage, tmp_path):
    model, new, reason = models[kind], cohort(24, 1), damage.split(",")[0]
    intact, aligned = predicted(new, model), predicted(new[1:], model, align="cohort")
    new.X[0] = DAMAGE[damage](new.X[0])
    for adata, align, others in ((new[:1], None, []), (new, None, intact[1:]), (new, "cohort", aligned)):
        with pytest.warns(DataWarning, match=rf"The samples 'S0' [^']*.*\({reason}\)"):
            scored = gn.tl.predict(adata, model, align=align, copy=True)
        np.testing.assert_allclose(scored.obs["prediction"], [np.nan, *others], atol=1e-9)
    assert through_h5ad(scored, tmp_path).obs["prediction_reason"].tolist() == [reason] + [""] * 23


@pytest.mark.parametrize("kind", ["selector", "plain"])
def test_a_sample_on_another_scale_is_named_where_nothing_corrects_it(models, kind):
    new = cohort(8, 1)
    new.X[2], new.X[5] = 2 ** new.X[2], new.X[5] * np.log10(2)
    with pytest.warns(DataWarning, match=r"'S2', 'S5' .*\(off scale\)"):
        assert np.flatnonzero(np.isnan(predicted(new, models[kind]))).tolist() == [2, 5]


def test_a_normaliser_names_them_too():
    old, new = cohort(40), cohort(6, 1)
    gn.pp.suquan(old)
    for row, damage in enumerate(("mostly missing", "failed", "scrambled")):
        new.X[row] = DAMAGE[damage](new.X[row])
    with pytest.warns(DataWarning) as caught:
        gn.pp.apply(new, gn.get.model(old, "suquan"))
    assert len(caught) == 3
    assert {key: list(values) for key, values in new.uns["suquan"]["unfit"].items()} == {
        "samples": ["S0", "S1", "S2"],
        "reasons": ["mostly missing", "failed", "scrambled"],
    }


def test_a_released_model_file_judges_samples_and_knows_its_own():
    folder = Path(__file__).parents[1] / "formats_v1"
    model, result = gn.load_model(folder / "CorrelatedProbit.npz"), ad.read_h5ad(folder / "result.h5ad")
    new = ad.AnnData(result.to_df())
    new.X[1] = 0
    with pytest.warns(DataWarning, match=r"\(failed\)"):
        gn.tl.predict(new, model)
    assert list(new.uns["prediction"]["trained_on"]) == list(new.obs_names.delete(1))


@pytest.mark.parametrize("kinship", ["kinship", None])
def test_the_fitted_layer_is_read_and_x_never_silently(kinship, tmp_path):
    old, new = cohort(40), cohort(6, 1)
    new.X += 0.5
    gn.pp.quantile_normalize(old, target="median")
    model = through_file(selector_of(old, layer="qn_median", kinship=kinship), tmp_path)
    with pytest.warns(DataWarning) as caught:
        from_x = predicted(new, model)
    assert "fitted on the layer 'qn_median'" in str(caught[0].message)
    gn.pp.apply(new, gn.get.model(old, "qn_median"))
    np.testing.assert_array_equal(predicted(new, model), predicted(new, model, layer="qn_median"))
    assert np.abs(predicted(new, model) - from_x).max() > 0.01
    new.X = new.layers.pop("qn_median")
    assert not np.isnan(predicted(new, model, layer="X")).any()


@pytest.mark.parametrize("kinship", ["kinship", "controls", None])
def test_swapped_alleles_are_recoded(kinship, tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.45, (200, 120)).astype(float)
    y = 1.5 * (counts[:, :3].sum(axis=1) - 2.7) + rng.normal(size=200) > 0
    var = pd.DataFrame({"allele_1": "A", "allele_2": "G"}, index=[f"rs{j}" for j in range(120)])
    study = ad.AnnData(counts, obs={"y": y}, var=var, uns={"label": "y"})
    old, new = study[:150].copy(), study[150:, ::-1].copy()
    gn.tl.kinship(old, mask_var=np.arange(120) > 9, key_added="controls")
    model = through_file(selector_of(old, kinship=kinship, lambda1=kinship and 1.0), tmp_path)
    expected, swap = predicted(new, model), np.arange(120) % 3 > 0
    assert roc_auc_score(new.obs["y"], expected) > 0.8

    new.X = swapped = np.where(swap, 2 - new.X, new.X)
    new.var.loc[swap] = ["G", "A"]
    gn.tl.predict(new, model)
    np.testing.assert_allclose(new.obs["prediction"], expected, atol=1e-10)
    assert new.uns["prediction"]["alleles_recoded"] == 80 and (swapped == new.X).all()
    new.var.loc["rs7", "allele_1"] = "T"
    with refused(new, "'rs7' have other alleles"):
        gn.tl.predict(new, model)
    with pytest.warns(DataWarning, match="do not say which allele"):
        predicted(ad.AnnData(new.to_df()), model)


def test_a_selector_is_refused_once_an_earlier_step_is_run_again():
    adata = cohort(30)
    adata.X = 2**adata.X
    gn.pp.log2(adata)
    gn.pp.quantile_normalize(adata, layer="log2")
    gn.tl.correlated_probit(adata, layer="qn_mean", kinship=None, alpha=0.5)
    gn.pp.log2(adata, floor=100)
    with pytest.raises(StaleResultError, match="'log2' has changed"):
        gn.get.model(adata, "correlated_probit")


@pytest.mark.parametrize("kinship", ["kinship", None])
def test_a_selector_is_whole_whatever_became_of_the_labels(kinship):
    adata, new = cohort(40), cohort(6, 1)
    labels, adata.obs["state"] = adata.obs["state"], adata.obs["state"].where(np.arange(40) < 30)
    gn.tl.correlated_probit(adata, kinship=kinship, alpha=0.5)
    expected = predicted(new, gn.get.model(adata, "correlated_probit"))
    adata.obs["state"] = labels
    later = adata if kinship else adata[5:].copy()
    np.testing.assert_array_equal(predicted(new, gn.get.model(later, "correlated_probit")), expected)


def test_among_many_samples_of_few_genes_only_a_shifted_one_is_named():
    z, names = np.random.default_rng(0).normal(size=(10_000, 20)), [f"s{i}" for i in range(10_000)]
    z[7] += 2.5
    with pytest.warns(DataWarning, match="The samples 's7' are shifted"):
        check_shift(z, names, len(z))
