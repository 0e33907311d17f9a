import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import genonorm as gn
from genonorm._support.parallel import spans
from genonorm.errors import DataWarning, MissingGenesError, StaleResultWarning
from tests.cohorts import refused, through_file, through_h5ad
from tests.platforms import LEVELS, N_GENES, SYMBOLS, cohort, predicted, signature_of


@pytest.fixture(scope="module")
def model():
    return signature_of(cohort(80, probes="old"))


def test_it_survives_saving_and_holds_nothing_the_size_of_the_data(tmp_path):
    adata, new = cohort(37), cohort(9, 1)
    adata.obs.loc["S0", "state"] = None
    gn.tl.signature(adata)
    model = gn.get.model(adata, "signature")
    saved = through_file(gn.get.model(through_h5ad(adata, tmp_path), "signature"), tmp_path)
    np.testing.assert_array_equal(predicted(new, saved), predicted(new, model))
    assert list(saved.classes_) == ["well", "ill"] and saved.cv_auc_ == adata.uns["signature"]["cv_auc"] > 0.8
    assert saved.score(new.to_df(), new.obs["state"]) > 0.7
    assert adata.obsm["signature"]["held_out"].isna().tolist() == [True] + [False] * 36
    with np.load(tmp_path / "saved.model") as file:
        floats = [file[name] for name in file if file[name].dtype.kind == "f"]
    assert {array.shape for array in floats} == {(N_GENES,), (5,)}
    assert not np.isin(np.concatenate(floats), adata.X).any()


@pytest.mark.parametrize(
    ("control", "case", "expected"),
    [(False, True, [False, True]), (2, 1, [2, 1]), (0.5, 1.5, ["0.5", "1.5"])],
)
def test_its_classes_are_the_labels_own(control, case, expected):
    adata = cohort(8)
    adata.obs["y"] = np.where(adata.obs["state"] == "ill", case, control)
    assert signature_of(adata, label="y", positive=case).classes_.tolist() == expected


def test_three_against_three_has_no_auc_and_no_certainty(caplog):
    adata = cohort(6, effect=5)
    with caplog.at_level(logging.INFO, "genonorm"):
        model = signature_of(adata)
    assert np.isnan(model.cv_auc_) and "no cross-validated AUC" in caplog.text
    probabilities = predicted(adata, model)
    assert ((probabilities > 0.5) == (adata.obs["state"] == "ill")).all()
    assert 0.02 < probabilities.min() < probabilities.max() < 0.98


def test_unexpressed_and_constant_genes_are_left_out_and_missing_values_are_borne():
    adata = cohort(40)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    adata.X[:, 1], adata.X[:, 2], adata.var["expressed"] = 0, np.nan, np.arange(N_GENES) != 3
    model = signature_of(adata)
    assert sorted(set(SYMBOLS) - set(model.feature_names_in_)) == ["GENE1", "GENE2", "GENE3"]
    assert model.cv_auc_ > 0.8


def test_sparse_float32_and_views_give_the_same_signature():
    adata = cohort(20)
    other = ad.AnnData(
        sparse.csr_array(adata.X.astype(np.float32)), obs=adata.obs, var=adata.var, uns=adata.uns
    )
    np.testing.assert_allclose(signature_of(other[:]).coef_, signature_of(adata).coef_, atol=1e-4)


def test_a_layer_that_saw_the_labels_is_refused_and_a_stale_one_is_named():
    adata = cohort(20)
    gn.pp.suquan(adata)
    with refused(adata, "would leak"):
        gn.tl.signature(adata, layer="suquan")
    gn.tl.signature(adata)
    adata.X[0] += 1
    with pytest.warns(StaleResultWarning):
        gn.get.model(adata, "signature")
    adata.X = 2**adata.X
    with pytest.warns(DataWarning, match="look linear"):
        gn.tl.signature(adata[:, :].copy(), layer=None, normalization="median", key_added="other")


def test_one_patient_gets_the_same_value_alone_in_any_gene_order_and_on_any_scale(model):
    new = cohort(12, 1, probes="new")[:, 100:].copy()
    new.X[5, ::7] = np.nan
    one = new[[5], np.random.default_rng(0).permutation(300)].copy()
    one.X = 1000 * 2**one.X
    assert predicted(one, model)[0] == pytest.approx(predicted(new, model)[5], abs=1e-12)


def test_genes_are_found_however_they_are_named(model):
    new = cohort(10, 1, probes="old")
    expected = predicted(new, model)

    def renamed(names, symbols=None, values=new.X):
        var = pd.DataFrame({} if symbols is None else {"symbol": symbols}, index=names)
        return gn.tl.predict(ad.AnnData(values, var=var), model, copy=True)

    others, twice = [f"p{j}" for j in range(2 * N_GENES)], np.c_[new.X - 1, new.X + 1]
    for adata, by_symbol in [
        (renamed(new.var_names), 0),
        (renamed([symbol.lower() for symbol in SYMBOLS]), N_GENES),
        (renamed([*new.var_names[:100], *others[:300]], SYMBOLS), 300),
        (renamed(others[:N_GENES], [f"MIR{j}///{symbol}" for j, symbol in enumerate(SYMBOLS)]), N_GENES),
        (renamed(others, SYMBOLS * 2, twice), N_GENES),
        (renamed(others, SYMBOLS + [f"{one} /// X" for one in SYMBOLS], np.c_[new.X, 0 * new.X]), N_GENES),
        (renamed(new.var_names[::-1], SYMBOLS), N_GENES),  # another platform that numbers its probes alike
    ]:
        np.testing.assert_allclose(adata.obs["prediction"], expected, atol=1e-12)
        assert adata.uns["prediction"]["genes_by_symbol"] == by_symbol


def test_ensembl_versions_are_ignored():
    old, new = cohort(20), cohort(5, 1)
    expected = predicted(new, signature_of(old))
    for adata, version in ((old, ".3"), (new, ".12")):
        adata.var_names = [f"ENSG{j:011}{version}" for j in range(N_GENES)]
    np.testing.assert_array_equal(predicted(new, signature_of(old)), expected)


def test_a_panel_of_high_genes_is_not_mistaken_for_a_shift_and_keeps_its_calls(model):
    new, kept = cohort(200, 1, probes="old"), np.quantile(LEVELS, 0.4) < LEVELS
    panel = gn.tl.predict(new[:, kept], model, copy=True)
    facts, ill = panel.uns["prediction"], new.obs["state"] == "ill"
    assert facts["genes_found"] == 240 and not facts["shifted"]
    assert facts["weight_found"] == pytest.approx(np.sum(model.coef_[kept] ** 2) / np.sum(model.coef_**2))
    refitted = predicted(new, signature_of(cohort(80, probes="old")[:, kept]))
    assert roc_auc_score(ill, panel.obs["prediction"]) > roc_auc_score(ill, refitted) - 0.02
    assert balanced_accuracy_score(ill, panel.obs["prediction"] > 0.5) > 0.85


def test_too_few_genes(model):
    new = cohort(10, 1, probes="new")
    with pytest.warns(DataWarning, match=r"Found 100 of the signature's 400 genes .* \d\d% of its weight"):
        predicted(new[:, :100], model)
    with pytest.raises(
        MissingGenesError, match=r"only 20 of the signature's 400 genes, with \d+% of its weight"
    ):
        predicted(new[:, :20], model)
    del new.var["symbol"]
    with refused(new, "share no genes.*new data came without gene symbols", MissingGenesError):
        gn.tl.predict(new, model)


def test_a_shift_is_named_and_aligning_corrects_it(model):
    new = cohort(100, 1, probes="new", shift=0.6)
    ill = new.obs["state"] == "ill"
    with pytest.warns(DataWarning, match="Only their ranking holds.*align='cohort'"):
        gn.tl.predict(new, model)
    assert new.uns["prediction"]["shifted"] and roc_auc_score(ill, new.obs["prediction"]) > 0.9
    assert balanced_accuracy_score(ill, new.obs["prediction"] > 0.5) < 0.6
    assert balanced_accuracy_score(ill, predicted(new, model, align="cohort") > 0.5) > 0.85
    with pytest.raises(ValueError, match="a single sample"):
        predicted(new[:1], model, align="cohort")
    with pytest.warns(DataWarning, match="Only 5 samples are aligned"):
        predicted(new[:5], model, align="cohort")
    with refused(new, "not a way to align"):
        gn.tl.predict(new, model, align=True)


def test_another_share_of_cases_is_no_shift_but_one_foreign_sample_is_named(model):
    for cases in (0, 1):
        assert not gn.tl.predict(cohort(40, 1, cases=cases), model, copy=True).uns["prediction"]["shifted"]
    new = cohort(30, 1)
    new.X[7] = cohort(2, 2, shift=1.5).X[0]
    with pytest.warns(DataWarning, match="'S7' are shifted .* and the others are not"):
        predicted(new, model)


def test_log_ratios_are_shifted_and_not_scrambled(model):
    new = cohort(60, 1)
    new.X -= LEVELS
    with pytest.warns(DataWarning, match="Only their ranking holds"):
        assert roc_auc_score(new.obs["state"] == "ill", predicted(new, model)) > 0.9


def batched(seed, batches, effect=0):
    adata = cohort(len(batches), seed, effect=effect)
    order = np.argsort(np.argsort(adata.obs["state"] == "ill", kind="stable"))
    adata.obs["batch"] = np.asarray(batches)[order]
    adata.X += np.random.default_rng(seed).normal(0, 0.5, (max(batches) + 1, N_GENES))[adata.obs["batch"]]
    return adata


@pytest.mark.parametrize("batches", [[0] * 32 + [1] * 8 + [0] * 8 + [1] * 32, np.arange(80) // 4])
def test_a_batch_earns_no_auc_and_hides_no_signal(batches):
    def auc(batch, effect=0):
        return np.mean(
            [
                signature_of(batched(seed, batches, effect), batch=batch, groups="none").cv_auc_
                for seed in range(6)
            ]
        )

    assert auc("none") > 0.7
    assert auc("batch") == pytest.approx(0.5, abs=0.12)
    assert auc("batch", effect=3) > 0.9


def test_a_tied_batch_is_fitted_unasked_and_one_that_is_the_label_leaves_no_auc():
    adata = batched(0, [0] * 32 + [1] * 8 + [0] * 8 + [1] * 32)
    assert signature_of(adata).cv_auc_ == signature_of(adata, batch="batch").cv_auc_
    assert np.isnan(signature_of(batched(0, np.arange(40) // 20), batch="batch").cv_auc_)


def test_depth_earns_no_auc_and_hides_no_signal():
    def auc(seed, fold):
        rng, y = np.random.default_rng(seed), np.arange(40) % 2 == 0
        means = rng.lognormal(2, 2, 1500) * rng.gamma(15, 1 / 15, (40, 1500))
        means[y, :100] *= fold
        adata = ad.AnnData(rng.poisson(means * np.where(y, 0.25, 1)[:, None]), obs={"y": y})
        gn.pp.log_cpm(adata)
        return signature_of(adata, label="y", layer="log_cpm").cv_auc_

    assert np.mean([auc(seed, 1) for seed in range(6)]) == pytest.approx(0.5, abs=0.12)
    assert auc(0, 2) > 0.95


def test_a_large_cohort_that_shares_its_start_between_folds_gets_the_same_signature(monkeypatch):
    adata = cohort(100)
    plain = gn.tl.signature(adata, copy=True)
    monkeypatch.setattr("genonorm._numerics.signature.fitting._MANY_SAMPLES", 10)
    monkeypatch.setattr("genonorm._numerics.signature.normalized._MOST_HELD", 10)
    monkeypatch.setattr("genonorm._numerics.suquan.gram_root.column_blocks", lambda _, p: spans(p, 64))
    np.testing.assert_allclose(signature_of(adata).coef_, gn.get.model(plain, "signature").coef_, atol=1e-4)
    held_out = gn.tl.signature(adata, copy=True).obsm["signature"]
    np.testing.assert_allclose(held_out, plain.obsm["signature"], atol=0.03)


@pytest.mark.parametrize(("fill", "lost"), [(0, 6), (np.nan, 20)])
def test_a_sample_without_the_weighted_genes_gets_no_call(model, fill, lost):
    new = cohort(10, 1, probes="old")
    whole = predicted(new, model)
    new.X[3, new.var_names.isin(model.weights().index[:lost])] = fill
    with pytest.warns(DataWarning, match="'S3' are blank or zero in the very genes"):
        gn.tl.predict(new, model)
    assert new.obs["prediction_reason"]["S3"] == "key genes missing"
    np.testing.assert_allclose(new.obs["prediction"], np.where(np.arange(10) == 3, np.nan, whole))


def test_many_zeros_in_high_genes_withhold_a_call_and_blanks_there_do_not(model):
    new, idle = (
        cohort(10, 1, probes="old"),
        (np.abs(model.coef_) < np.median(np.abs(model.coef_))) & (LEVELS > 9),
    )
    new.X[3, idle] = np.nan
    assert np.isfinite(predicted(new, model)).all()
    new.X[3, idle] = 0
    with pytest.warns(DataWarning, match="'S3' have many zeros"):
        assert np.isnan(predicted(new, model)).tolist() == [row == 3 for row in range(10)]


def test_a_zero_that_withholds_no_call_is_scored_as_it_is(model):
    new = cohort(10, 1, probes="old")
    new.X[:, np.argsort(np.abs(model.coef_) + (LEVELS < 9))[:2]] = 0
    values = np.interp(rankdata(new.X, axis=1) - 1, np.arange(N_GENES), model.target_)
    expected = expit((values - model.means_) @ model.coef_ + model.intercept_)
    np.testing.assert_allclose(predicted(new, model), expected)
