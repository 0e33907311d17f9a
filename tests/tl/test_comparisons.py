"""tl.differential with several classes, crossed labels, a number, and the reopening of its fit."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genonorm as gn
from genonorm._design.comparisons import plan_comparisons
from genonorm._numerics.linear.least_squares import fit
from genonorm._store.results.gene_tables import read_classes, read_gene_table
from genonorm._store.results.linear_fits import reopen_fit
from genonorm.errors import InputError
from tests.cohorts import refused, through_h5ad


def course(n=24, p=200):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"hours": np.resize([12, 0, 6], n), "strain": np.repeat(["wt", "mut/mut"], n // 2)})
    obs["age"], obs["mouse"] = rng.normal(50, 10, n), np.arange(n) // 3
    values = 8 + rng.normal(size=(n, p)) + np.outer(rng.normal(size=n), rng.normal(size=p))
    return ad.AnnData(values, obs=obs.rename(index=lambda row: f"s{row}"))


def names(obs, *label, **options):
    return [each.outcome.name for each in plan_comparisons(obs, *label, **options).comparisons]


def alone(adata, **options):
    return gn.tl.differential(adata, copy=True, **options).varm["differential"]


@pytest.mark.parametrize("kind", ["complete", "gaps", "counts"])
def test_each_comparison_of_one_fit_is_that_of_its_own(kind, tmp_path):
    adata, options = course(), {"covariates": "age"}
    if kind == "gaps":
        adata.X[::7, ::3], adata.X[1::3, 0] = np.nan, np.nan
    if kind == "counts":
        adata.X = np.random.default_rng(0).poisson(2 ** (adata.X / 2 + np.linspace(1, 6, 200))).astype(float)
        gn.pp.log_cpm(adata)
        options["layer"] = "log_cpm"
    gn.tl.differential(adata, "hours", **options)
    adata = through_h5ad(adata, tmp_path)
    keys, columns = gn.get.comparisons(adata), ["log2fc", "se", "t", "pvalue"]
    assert list(keys) == ["6 vs 0", "12 vs 0", "12 vs 6"]
    for name, key in keys.items():
        expected = alone(adata, contrast=["hours", *name.split(" vs ")], **options)
        assert_allclose(adata.varm[key][columns], expected[columns], rtol=1e-5)
        assert adata.varm[key]["qvalue_factors"][1:].notna().all() and len(gn.get.factors(adata, key))
    assert_allclose(
        adata.varm["differential"]["F"], alone(adata, design="~ C(hours)", **options)["F"], rtol=1e-6
    )
    assert list(read_classes(adata, "differential").cat.categories) == ["0", "6", "12"]
    gn.tl.differential(adata, "age", layer=options.get("layer"))
    assert list(adata.varm) == ["differential"] and list(adata.obsm) == ["differential_factors"]


def test_crossed_labels(tmp_path):
    adata = course()
    gn.tl.differential(adata, ["strain", "hours"], negative=["wt", 0], contrast="strain", n_factors=0)
    keys = gn.get.comparisons(through_h5ad(adata, tmp_path))
    assert list(keys)[2:5] == ["mut/mut vs wt in hours 12", "6 vs 0 in wt", "12 vs 0 in wt"]
    assert len(keys) == 9
    expected = alone(adata, design="~ strain * C(hours)", n_factors=0)
    assert_allclose(adata.varm[keys["interaction of strain and hours"]]["F"], expected["F"])
    assert adata.uns[keys["mut/mut vs wt"]]["contrast"].endswith("averaged over C(hours)")
    early = adata[adata.obs["hours"] < 12].copy()
    gn.tl.differential(early, ["strain", "hours"], n_factors=0)
    changes = [early.varm[key]["log2fc"] for key in gn.get.comparisons(early).values()]
    assert_allclose(changes[4], changes[1] - changes[0], atol=1e-12)


def test_which_comparisons_a_label_gives(caplog):
    obs = pd.DataFrame({"day": [f"day {k}" for k in (10, 2, 1)] * 7, "seven": list("abcdefg") * 3})
    obs["stage"] = pd.Categorical(["low", "high", "mid"] * 7, ["low", "mid", "high"], ordered=True)
    obs["odd"] = ["x"] + ["a", "b"] * 10
    assert names(obs, "day") == ["day 2 vs day 1", "day 10 vs day 1", "day 10 vs day 2"]
    assert names(obs, "stage") == ["mid vs low", "high vs low", "high vs mid"]
    assert names(obs, "stage", negative="MID") == ["low vs mid", "high vs mid"]
    assert names(obs, "stage", positive=["mid", "high"]) == ["mid or high vs low"]
    assert names(obs, "seven") == [f"{level} vs the rest" for level in "abcdefg"]
    assert names(obs, contrast=["seven[b] - seven[a]", ["seven", "c", "a"], "seven[d] - seven[a]"]) == [
        f"{level} vs a" for level in "bcd"
    ]
    with caplog.at_level(logging.INFO, "genonorm"):
        assert names(obs, "odd") == ["b vs a"]
    assert "'x' of 'odd' have only one sample" in caplog.text


def test_a_number_gives_its_slope_and_a_few_whole_numbers_are_classes():
    adata = course()
    for label in ("age", "hours"):
        gn.tl.differential(adata, label, numeric="hours", n_factors=0)
        stored = read_gene_table(adata, "differential")
        assert_allclose(stored.frame["log2fc"], np.polyfit(adata.obs[label], adata.X, 1)[0])
        assert stored.outcome.effect_name == f"log2 change per unit of {label}"
    assert plan_comparisons(adata.obs, "hours").outcome.kind == "any difference"
    assert plan_comparisons(adata.obs, design="~ strain * hours").outcome.kind == "number"


@pytest.mark.parametrize(
    ("label", "options", "match"),
    [
        ("name", {}, "value of its own for 24"),
        ("typed", {}, "'n/a' among numbers"),
        ("hours", {"negative": 5}, "'5' is not a class"),
        ("hours", {"negative": [0, 6, 12]}, "Name the cases"),
        ("spelled", {}, "'Tumor', 'tumor', differ only in case"),
        ("hours", {"paired": "hours"}, "No pair holds both"),
        ("hours", {"positive": 6}, "Name the cases"),
        ("hours", {"covariates": "gappy"}, "missing for 12"),
        ("hours", {"covariates": "hours"}, "separates"),
        (["strain", "hours"], {"paired": "mouse"}, "No pair holds both"),
        (["strain", "copy"], {}, "tells the same"),
        (["strain", "hours", "age"], {}, "At most two"),
    ],
)
def test_labels_that_cannot_be_fitted(label, options, match):
    adata = course()
    adata.obs = adata.obs.assign(name=adata.obs_names, copy=adata.obs["strain"], gappy=[1.5, np.nan] * 12)
    adata.obs["spelled"] = ["Tumor", "tumor", "normal"] * 8
    adata.obs["typed"] = ["n/a", *adata.obs["age"].astype(str)[1:]]
    with refused(adata, match, InputError):
        gn.tl.differential(adata, label, **options)


@pytest.mark.parametrize(
    "options", [{"label": ["strain", "hours"]}, {"label": "hours"}, {"label": "strain", "positive": "wt"}]
)
def test_a_reopened_fit_gives_the_stored_estimates(options):
    adata = course()
    adata.X = np.random.default_rng(0).poisson(2 ** (adata.X / 2 + np.linspace(1, 6, 200))).astype(float)
    gn.pp.log_cpm(adata)
    gn.tl.differential(adata, groups="mouse", layer="log_cpm", n_factors=1, **options)
    key, adata = next(iter(gn.get.comparisons(adata).values())), adata[::-1, ::-1].copy()
    reopened = reopen_fit(adata, key)
    for model, column in ((reopened.model, "log2fc"), (reopened.adjusted, "log2fc_factors")):
        fitted = fit(reopened.blocks, model, reopened.weights)
        assert_allclose(fitted.scores[0] * fitted.unscaled, adata.varm[key][column], atol=1e-7)


def test_a_crossed_comparison_knows_its_two_classes():
    adata = course()
    adata.obs["strain"] = adata.obs["strain"].map({"wt": "wt", "mut/mut": "a vs b in c"})
    gn.tl.differential(adata, ["strain", "hours"], covariates="age", n_factors=0)
    keys = gn.get.comparisons(adata)
    for name, cells in {
        "12 vs 6 in wt": ["wt & hours 6", "wt & hours 12"],
        "a vs b in c vs wt in hours 0": ["wt & hours 0", "a vs b in c & hours 0"],
    }.items():
        assert list(read_gene_table(adata, keys[name]).record["cells"]) == cells
    assert "cells" not in read_gene_table(adata, keys["interaction of strain and hours"]).record


@pytest.mark.parametrize(
    ("design", "contrast", "described"),
    [
        ("~ C(hours)", None, "any difference in C(hours)"),
        ("~ C(`time point`)", None, "any difference in C(time point)"),
        ("~ C(hours) + age", ["C(hours)", "age"], "any difference in C(hours), the change per unit of age"),
    ],
)
def test_a_joint_test_is_described_in_plain_words(design, contrast, described):
    adata = course()
    adata.obs["time point"] = adata.obs["hours"]
    gn.tl.differential(adata, design=design, contrast=contrast, n_factors=0)
    assert adata.uns["differential"]["contrast"] == described


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"label": "age", "numeric": "age", "positive": 1}, "is a number, which has no classes"),
        ({"label": ["strain", "hours"], "positive": "wt"}, "neither has cases or a slope"),
        ({"label": "strain", "positive": "wt", "contrast": "hours"}, "gives one comparison"),
        ({"contrast": "weight"}, "names no column of the samples"),
        ({"design": "~ log(hours)"}, "is not a number for"),
        ({"design": "~ strain", "contrast": "strain:strain"}, "cannot be read"),
    ],
)
def test_a_question_that_cannot_be_asked_says_why(options, match):
    with refused(adata := course(), match):
        gn.tl.differential(adata, **options)
