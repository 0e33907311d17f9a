import pytest

import genonorm as gn
from tests.cli.studies import simulated_adata
from tests.cohorts import refused


def test_pooled_classes_reach_later_steps_and_the_column_stays():
    adata = simulated_adata()
    sites = adata.obs["site"].copy()
    for _ in range(2):
        gn.pp.set_label(adata, "SITE", positive=["North", "east"])
    gn.tl.differential(adata, n_factors=0)
    is_case = sites.isin(["north", "east"]).to_numpy()
    expected = adata.X[is_case].mean(axis=0) - adata.X[~is_case].mean(axis=0)
    assert adata.varm["differential"]["log2fc"].to_numpy() == pytest.approx(expected)
    assert adata.obs["site"].equals(sites)
    assert [name for name in adata.obs if "compared" in name] == ["site_compared"]


def test_a_copy_and_the_controls_alone():
    adata = simulated_adata()
    assert gn.pp.set_label(adata, "sex", negative="male", copy=True).uns["positive"] == "Female"
    assert adata.uns["label"] == "status"


def test_a_column_is_named_as_it_was_typed():
    adata = simulated_adata()
    adata.obs["case_control"] = adata.obs["status"]
    gn.pp.set_label(adata, "case/control", positive="case")
    assert adata.uns["label"] == "case_control"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "north"}, "3 classes"),
        ({"positive": "west", "negative": "north"}, "'west' is not a class"),
        ({"positive": "north", "negative": ["north", "east"]}, "cannot be both"),
    ],
)
def test_a_refusal_changes_nothing(options, message):
    adata = simulated_adata()
    with refused(adata, message, gn.errors.LabelError):
        gn.pp.set_label(adata, "site", **options)
