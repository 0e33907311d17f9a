"""tl.differential and the steps around it against the stored output of limma and edgeR."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._numerics.blocks import Blocks
from genonorm._numerics.linear.analysis import analyze
from genonorm._numerics.linear.model import Model

SAMPLES, VALUES, EXPECTED, CORRECTED = (
    pd.read_csv(Path(__file__).parents[1] / "reference" / f"linear_{name}.tsv.gz", sep="\t")
    for name in ("samples", "values", "expected", "corrected")
)

EXACT = {
    "plain": ("logs", {}),
    "equal_variances": ("even", {}),
    "covariates": ("logs", {"covariates": ["batch", "age"]}),
    "paired": ("logs", {"paired": "pair"}),
    "contrast": ("logs", {"design": "~ group + age", "contrast": "(group[B] + group[C]) / 2 - group[A]"}),
    "f_test": ("logs", {"design": "~ group + age", "contrast": "group"}),
    "interaction": ("logs", {"design": "~ case * batch"}),
    "interaction_f": ("logs", {"contrast": "case:group"}),
    "slope": ("logs", {"contrast": "age", "covariates": "batch"}),
    "one_sample": ("logs", {"design": "~ 1"}),
    "missing": ("gaps", {"covariates": "batch"}),
    "missing_paired": ("gaps", {"paired": "pair"}),
    "trend": ("logs", {"trend": True}),
}
CLOSE = {
    "voom": ("counts", {"covariates": "batch"}),
    "voom_paired": ("counts", {"paired": "pair"}),
}


def study(values="logs"):
    obs = SAMPLES.rename(index=lambda row: f"s{row}").drop(columns="patient")  # which limma is not told of
    return ad.AnnData(VALUES[values].to_numpy().reshape(len(obs), -1).copy(), obs=obs, uns={"label": "case"})


def ours_and_limmas(case):
    values, options = (EXACT | CLOSE)[case]
    adata, expected = study(values), EXPECTED[EXPECTED["case"] == case].set_index("gene").drop(columns="case")
    if values == "counts":
        gn.pp.filter_counts(adata)
        gn.pp.log_cpm(adata)
        options = options | {"layer": "log_cpm"}
    else:
        adata = adata[:, expected.index].copy()
    gn.tl.differential(adata, n_factors=0, **options)
    table = adata.varm["differential"].rename(index=int).loc[expected.index]
    table["statistic"] = table.get("F", table["t"])
    expected.loc[expected["pvalue"].isna(), "mean"] = np.nan
    return table[expected.columns], expected


@pytest.mark.parametrize("case", EXACT)
def test_equals_limma(case):
    ours, expected = ours_and_limmas(case)
    np.testing.assert_allclose(ours, expected, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(np.log(ours["pvalue"]), np.log(expected["pvalue"]), atol=1e-6)


@pytest.mark.parametrize("case", CLOSE)
def test_is_close_to_limma(case):
    ours, expected = ours_and_limmas(case)
    np.testing.assert_allclose(ours["statistic"], expected["statistic"], rtol=0.003, atol=0.003)
    np.testing.assert_allclose(
        ours[["log2fc", "ci_low", "mean"]], expected[["log2fc", "ci_low", "mean"]], atol=0.003
    )


@pytest.mark.parametrize(
    ("case", "values"), [("repeated", "logs"), ("repeated_missing", "gaps"), ("voom_repeated", "counts")]
)
def test_the_pooled_correlation_is_close_to_limmas(case, values):
    adata, expected, libraries = study(values), EXPECTED[EXPECTED["case"] == case], None
    if values == "counts":
        gn.pp.filter_counts(adata)
        gn.pp.log_cpm(adata)
        adata.X, libraries = adata.layers["log_cpm"], adata.obs["log_cpm_library_size"].to_numpy()
    blocks = Blocks(adata.X, np.arange(18), expected["gene"].to_numpy())
    model = Model(np.ones((18, 1)), SAMPLES[["case"]].to_numpy(float))
    groups = pd.factorize(SAMPLES["patient"])[0]
    ours = analyze(blocks, model, groups=groups, libraries=libraries, n_factors=0).tests[0].plain
    np.testing.assert_allclose(ours.statistic, expected["statistic"], rtol=0.003, atol=0.003)
    np.testing.assert_allclose(ours.effect, expected["log2fc"], atol=0.003)


def test_a_least_fold_change_equals_treat():
    adata, columns = study(), ["log2fc", "pvalue", "qvalue"]
    expected = EXPECTED.loc[EXPECTED["case"] == "treat", columns]
    gn.tl.differential(adata, covariates="age", min_log2fc=0.4)
    np.testing.assert_allclose(adata.varm["differential"][columns], expected, rtol=1e-9)


def test_the_filter_and_tmm_equal_edger():
    adata = study("counts")
    gn.pp.filter_counts(adata)
    gn.pp.log_cpm(adata)
    kept = EXPECTED.loc[EXPECTED["case"] == "voom", "gene"]
    assert np.flatnonzero(adata.var["expressed"]).tolist() == kept.tolist() != list(range(adata.n_vars))
    np.testing.assert_allclose(adata.uns["log_cpm"]["tmm_factors"], SAMPLES["tmm"], rtol=1e-8)
    libraries = (adata.X[:, kept].sum(axis=1) * SAMPLES["tmm"].to_numpy())[:, None]
    np.testing.assert_allclose(adata.layers["log_cpm"], np.log2((adata.X + 0.5) / (libraries + 1) * 1e6))


def test_remove_batch_equals_limma():
    adata = study("gaps")[:, 3:23].copy()
    gn.pp.remove_batch(adata, ["group", "batch"], keep="case")
    np.testing.assert_allclose(adata.layers["corrected"].ravel(), CORRECTED["corrected"], rtol=1e-8)
