import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from genonorm._store.samples.design import read_design
from genonorm.errors import DesignError


def study(n=12, **columns):
    obs = {"y": np.arange(n) % 2 == 1, "patient": [f"p{i // 2}" for i in range(n)]} | columns
    return ad.AnnData(np.zeros((n, 2)), obs=pd.DataFrame(obs, index=[f"s{i}" for i in range(n)]))


def test_the_matrix_has_full_rank_and_spans_pairs_and_covariates(caplog):
    rng = np.random.default_rng(0)
    adata = study(age=np.repeat(rng.normal(size=6), 2), rin=rng.normal(size=12))
    with caplog.at_level(logging.INFO, "genonorm"):
        design = read_design(adata, "y", None, ["age", "rin"], "patient")
    everything = np.column_stack([pd.get_dummies(adata.obs["patient"]), adata.obs[["age", "rin"]]])
    assert design.matrix.shape[1] == np.linalg.matrix_rank(design.matrix) == 7
    assert np.linalg.matrix_rank(np.hstack([design.matrix, everything], dtype=float)) == 7
    assert "already account for 'age'" in caplog.text
    assert design.columns == ["y", "age", "rin", "patient"]


def test_folds_keep_both_pairs_and_groups_whole():
    design = read_design(study(family=list("aabcccddeeff")), "y", paired="patient", groups="family")
    assert pd.factorize(design.fold_groups)[0].tolist() == [0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"covariates": "y"}, "is the label"),
        ({"paired": "y"}, "is the label"),
        ({"covariates": ["x0", "copy"]}, "'copy' separates"),
        ({"covariates": "copy", "paired": "patient"}, "'copy' separates"),
        ({"paired": "copy"}, "No pair holds both"),
        ({"paired": ["patient"]}, "one column"),
        ({"covariates": ["x0", "x0"]}, "twice"),
        ({"covariates": [f"x{k}" for k in range(10)]}, "none is left"),
        ({"covariates": [f"x{k}" for k in range(5)], "paired": "patient"}, "none is left"),
    ],
)
def test_designs_that_cannot_be_fitted(options, cause):
    numbers = {f"x{k}": values for k, values in enumerate(np.random.default_rng(0).normal(size=(10, 12)))}
    with pytest.raises(DesignError, match=cause):
        read_design(study(copy=["a", "b"] * 6, **numbers), "y", **options)


def test_batch_codes_are_categories_and_other_whole_numbers_a_line(caplog):
    adata = study(60, run=np.arange(60) // 4 + 1, grade=np.arange(60) % 3)
    with caplog.at_level(logging.INFO, "genonorm"):
        assert read_design(adata, "y", covariates=["run", "grade"]).matrix.shape[1] == 16
    assert "categorical='grade'" in caplog.records[1].args[0].remedy_in_a_run()


def test_nested_batches_and_a_few_missing_covariates(caplog):
    age = np.r_[np.nan, np.random.default_rng(0).normal(size=23)]
    adata = study(24, site=np.repeat(["a", "b"], 12), plate=np.repeat(list("wxyz"), 6), age=age)
    with caplog.at_level(logging.INFO, "genonorm"):
        design = read_design(adata, "y", covariates=["site", "plate", "age"])
    assert design.matrix.shape == (23, 5) and "left out: 's0'" in caplog.text
