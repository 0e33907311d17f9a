"""Cohorts that share samples are refused by every call that sets one against another."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._store.overlap import shared_samples

pytestmark = pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
GENES = 1500


def cohort(seed, prefix, n=30):
    rng, case = np.random.default_rng(seed), np.arange(n) % 2 == 0
    values = rng.normal(np.linspace(4, 12, GENES), 0.5, (n, GENES)) + np.outer(
        case, np.arange(GENES) % 30 == 0
    )
    obs = pd.DataFrame({"case": case}, [f"{prefix}{number}" for number in range(n)])
    return ad.AnnData(values, obs=obs, uns={"label": "case"})


def calls(first, second):
    gn.tl.signature(first)
    yield lambda: gn.evaluate.validate(gn.get.model(first, "signature"), second, align="cohort")
    yield lambda: gn.evaluate.across_studies({"a": first, "b": second})
    yield lambda: gn.pp.merge_studies({"a": first, "b": second})


def test_an_accession_is_enough():
    first, second = cohort(1, "GSM"), cohort(2, "GSM10")
    second.obs_names = [*first.obs_names[:3], *second.obs_names[3:]]
    for call in calls(first, second):
        with pytest.raises(ValueError, match="'GSM0', 'GSM1'") as refusal:
            call()
        assert refusal.value.facts["samples"] == ["GSM0", "GSM1", "GSM2"]


def test_values_are_enough_when_each_gene_has_moved_and_the_names_differ():
    first, second = cohort(1, "S"), cohort(2, "T")
    second.X[:6] = first.X[:6]
    rng = np.random.default_rng(3)
    second.X = (
        second.X + rng.normal(0, 1, GENES) + rng.normal(0, 0.3, (30, 1)) + rng.normal(0, 0.1, second.shape)
    )
    for call in calls(first, second):
        with pytest.raises(ValueError, match="under these names or others") as refusal:
            call()
        assert refusal.value.facts["samples"] == list(second.obs_names[:6])


@pytest.mark.parametrize("n", [4, 8, 30])
def test_namesakes_and_samples_of_one_class_are_not_shared(n):
    first, second = cohort(1, "S", n), cohort(2, "S", n)
    for adata in (first, second):
        adata.X = adata.X + np.outer(adata.obs["case"], np.resize([2, -2], GENES))
    assert shared_samples(first, second).empty
