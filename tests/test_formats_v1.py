"""What was saved in format version 1 still opens whole, and gives what it gave."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn

FOLDER = Path(__file__).with_name("formats_v1")


@pytest.fixture
def result():
    return ad.read_h5ad(FOLDER / "result.h5ad")


@pytest.mark.parametrize("name", sorted({path.stem for path in FOLDER.glob("*.npz")} - {"RMA", "expected"}))
def test_model_files(name, result):
    model = gn.load_model(FOLDER / f"{name}.npz")
    output = getattr(model, "predict_proba", None) or model.transform
    assert type(model).__name__ == name
    with np.load(FOLDER / "expected.npz") as expected:
        np.testing.assert_allclose(output(result.to_df()), expected[name], atol=1e-10)


def test_arrays_and_their_rma_model():
    arrays = ad.read_h5ad(FOLDER / "arrays.h5ad")
    for model in (gn.load_model(FOLDER / "RMA.npz"), gn.get.model(arrays, "rma")):
        again = gn.pp.apply(arrays, model, key_added="again", copy=True)
        np.testing.assert_allclose(again.layers["again"], arrays.layers["rma"], atol=1e-6)


def test_the_gene_table_and_its_figures(result):
    from matplotlib.figure import Figure

    expected = pd.read_csv(FOLDER / "genes.csv", index_col=0)
    pd.testing.assert_frame_equal(gn.get.top_genes(result), expected, check_dtype=False)
    for draw in (gn.pl.path, gn.pl.target, gn.pl.stability):
        assert draw(result, ax=Figure().subplots()).has_data()


def test_every_step_can_be_taken_up_again(result):
    for key in ("qn_mean", "suquan"):
        gn.pp.apply(result, gn.get.model(result, key), key_added="again")
        np.testing.assert_allclose(result.layers["again"], result.layers[key], atol=1e-12)
    gn.tl.predict(result, gn.get.model(result, "correlated_probit"), layer="suquan", key_added="p")
    np.testing.assert_allclose(result.obs["p"], result.obs["prediction"], atol=1e-9)
    gn.tl.stability_selection(result, n_pairs=1)
    with pytest.raises(ValueError, match="saw the labels"):
        gn.evaluate.compare(result, layer="suquan")
    with pytest.raises(ValueError, match="built from layer 'suquan'"):
        gn.tl.correlated_probit(result)


def test_a_whole_run_opens_and_predicts():
    folder = FOLDER.with_name("formats_v1_run")
    result, expected = gn.load_result(folder), pd.read_csv(folder / "genes.csv", index_col=0)
    expected = expected.rename(index=str).astype({"gene": str, "symbol": str})
    # Version 1 gave the plain names to one step each, and not to the reported list.
    expected = expected.rename(columns={"qvalue": "qvalue_kinship", "log2fc": "log2fc_differs"})
    moved = ["pvalue", "ci_low", "ci_high"]
    stored = result.adata.varm["differential"][moved[1:]].join(
        result.adata.varm["correlated_probit"]["pvalue"]
    )
    found = result.genes.assign(**stored).loc[expected.index, list(expected)]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_index_type=False)
    assert "ill (15 samples) against well or latent (15) by group" in repr(result)
    assert any("RNA-seq counts" in note for note in result.notes)
    assert len(gn.get.factors(result.adata)) == result.adata.obsm["differential_factors"].shape[1] > 0
    sheet = pd.read_csv(folder / "new_samples.csv", index_col=0)
    for model in ("signature", "selector"):
        table = result.predict(folder / "new.csv", samples=sheet, model=model)
        np.testing.assert_allclose(table["probability"], sheet[model], atol=1e-8)
