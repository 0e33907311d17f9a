"""gn.run on designs, batches and classes as they come, and on results that were changed afterwards."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._report.findings import read_findings
from genonorm._report.methods import methods
from genonorm._report.readings import readings, why_empty
from genonorm.errors import StaleResultError, StaleResultWarning
from tests.cli.studies import simulated_adata

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning"),
]


def study(values, **obs):
    return ad.AnnData(values, obs=pd.DataFrame(obs).rename(index=str))


def counts(switched_on, **obs):
    """The first 20 genes have reads only in some of the twelve samples."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(4, 1.5, 600) * np.ones((12, 1))
    means[:, :20] = np.where(switched_on, 500, 0.05)[:, None]
    return study(rng.poisson(means * rng.gamma(30, 1 / 30, means.shape)), **obs)


def first_step(result):
    return result.adata.varm["differential"]


def text(result):
    return " ".join(result.to_string().split())


def test_genes_of_one_cell_of_a_design_pass_the_count_filter():
    genotype, drug = np.repeat(["WT", "KO"], 6), np.tile(np.repeat([False, True], 3), 2)
    adata = counts((genotype == "WT") & drug, genotype=genotype, drug=drug)
    result = gn.run(adata, design="~ genotype * drug")
    assert result.adata.uns["expressed"]["smallest_class"] == pytest.approx(3)
    assert (first_step(result)["qvalue"][:20] < 0.01).all()


@pytest.mark.parametrize("contrast", ["B - A", "group[B] - group[A]", [-1, 1, 0, 0, 0]])
def test_every_spelling_of_a_contrast_tests_and_shows_its_own_column(contrast):
    group = np.repeat(list("ABCD"), 3)
    adata = counts(group == "B", group=group, batch=np.tile(["x", "y"], 6))
    result = gn.run(adata, design="~ 0 + group + batch", contrast=contrast)
    assert (first_step(result)["qvalue"][:20] < 0.01).all()
    assert list(read_findings(result.adata).classes) == list("ABCD")


def test_the_tested_term_is_announced_without_an_intercept():
    adata = counts(np.zeros(12, bool), group=np.repeat(["A", "B"], 6), batch=np.tile(["x", "y"], 6))
    assert any("last term, batch" in note for note in gn.run(adata, design="~ 0 + group + batch").notes)


def batched(**obs):
    """Four plates that move a tenth of the genes, and hold the cases unevenly."""
    rng, plate = np.random.default_rng(0), np.arange(48) // 12
    case = np.arange(48) % 12 < np.array([10, 9, 3, 2])[plate]
    shifts = rng.normal(0, 3, (4, 300)) * (np.arange(300) < 30)
    return study(rng.normal(8, 1, (48, 300)) + shifts[plate], case=case, plate=plate, site=plate // 2, **obs)


@pytest.mark.parametrize(
    "options",
    [{"batch": ["site", "plate"]}, {"batch": ["plate", "site"]}, {"batch": "plate", "covariates": "site"}],
)
def test_nested_batches_are_the_finest_one(options):
    alone, nested = (
        gn.run(batched(), "case", tests_only=True, **each) for each in ({"batch": "plate"}, options)
    )
    np.testing.assert_allclose(first_step(nested)["t"], first_step(alone)["t"], atol=1e-8)


def test_an_empty_cell_does_not_switch_a_batch_off():
    adata = batched(day=[None, *np.repeat(list("abcd"), 12)[1:]])
    result = gn.run(adata, "case", batch="day", tests_only=True)
    expected = gn.run(adata[1:], "case", batch="day", tests_only=True, normalization="none")
    assert any("day is empty for '0'" in note for note in result.notes)
    assert np.corrcoef(first_step(result)["t"], first_step(expected)["t"])[0, 1] > 0.95
    assert result.summary()["listed"]["differs"] <= 1
    as_design = gn.run(adata, design="~ case", batch="day")
    np.testing.assert_allclose(first_step(as_design)["t"], first_step(result)["t"], atol=1e-8)


def test_a_list_that_the_inflation_empties_is_not_blamed_on_the_factors():
    rng, case = np.random.default_rng(0), np.arange(16) % 2 == 0
    hidden = rng.normal(size=16) + 1.5 * case
    values = rng.normal(8, 0.3, (16, 1500)) + np.outer(hidden, rng.normal(0, 0.3, 1500))
    values += np.outer(case, rng.normal(0, 0.5, 1500))
    result = gn.run(study(values, case=case), "case", tests_only=True, normalization="none")
    assert "as wide as chance gives" in readings(read_findings(result.adata))[0].lines[0]


def test_an_empty_list_is_not_told_to_add_a_column_that_the_formula_holds():
    rng = np.random.default_rng(1)
    age = rng.uniform(-1, 1, 40)
    values = rng.normal(8, 0.3, (40, 600)) + np.outer(age**3, rng.normal(0, 3, 600))
    adata = study(values, case=np.arange(40) % 2 == 0, age=age + 2)
    result = gn.run(adata, design="~ age + case", normalization="none", fdr=0.25)
    findings = read_findings(result.adata)
    vars(findings)["factors"] = pd.DataFrame({"follows": ["age"]})
    assert "covariates" not in why_empty(findings).command


@pytest.fixture
def result():
    return gn.run(simulated_adata(), tests_only=True)


def test_steps_that_compare_different_things_make_no_list(result):
    result.adata.obs["other"] = np.arange(result.adata.n_obs) % 2 == 0
    gn.tl.differential(result.adata, "other")
    with pytest.raises(StaleResultError, match="compared other = True"):
        result.summary()


def test_renaming_genes_and_samples_keeps_the_signals(result):
    adata, summary, before = result.adata, result.summary(), gn.get.signals(result.adata)
    adata.var_names, adata.obs_names = "new_" + adata.var_names, "new_" + adata.obs_names
    assert summary["listed"]["own_signal"] and result.summary().equals(summary)
    gn.tl.posterior(adata)
    assert gn.get.signals(adata)["lead"].tolist() == ("new_" + before["lead"]).tolist()
    adata.var_names = adata.var_names.str.removeprefix("new_")
    assert gn.get.signals(adata)["lead"].tolist() == before["lead"].tolist()


def test_empty_symbols_are_not_one_gene_and_a_numbered_column_can_be_saved(tmp_path):
    adata = simulated_adata()
    adata.var["symbol"], adata.obs[5] = "", 1.0
    result = gn.run(adata, tests_only=True, pathways=None)
    assert result.summary()["genes"].equals(result.summary()["listed"]) and "probe" not in text(result)
    result.save(tmp_path)
    assert "5" in gn.load_result(tmp_path).adata.obs


def test_the_count_filter_goes_stale_with_its_counts():
    adata = counts(np.ones(12, bool), case=np.arange(12) < 6)
    gn.pp.filter_counts(adata, "case")
    adata.X = adata.X[:, ::-1].copy()
    with pytest.warns(StaleResultWarning, match="pp.filter_counts"):
        gn.pp.log_cpm(adata)


def test_removing_no_factor_leaves_the_input_testable():
    adata = study(np.random.default_rng(0).normal(8, 1, (30, 200)), case=np.arange(30) % 2 == 0)
    gn.tl.differential(adata, "case", n_factors=None)
    assert adata.uns["differential"]["n_factors"] == 0
    gn.pp.remove_batch(adata, factors=True)
    np.testing.assert_allclose(
        first_step(gn.run(adata, "case", tests_only=True, normalization="none"))["t"],
        adata.varm["differential"]["t"],
    )


def test_a_gene_that_separates_pairs_exactly_is_one_signal():
    adata = study(
        np.random.default_rng(1).normal(8, 1, (60, 1000)), case=np.arange(60) < 30, pair=np.arange(60) % 30
    )
    adata.X[:, 0] = 5 + 5 * adata.obs["case"]
    gn.tl.correlated_probit(adata, "case", paired="pair", predictor=False)
    gn.tl.posterior(adata)
    assert gn.get.signals(adata)[["lead", "credible"]].values.tolist() == [["0", True]]


def test_unexpressed_genes_are_not_blanks_in_new_samples(recwarn):
    rng, case = np.random.default_rng(0), np.arange(44) % 2 == 0
    means = np.r_[rng.lognormal(5, 1, 150), np.zeros(150)] * np.where(
        np.outer(case, np.arange(300) < 3), 4, 1
    )
    adata = study(rng.poisson(means * rng.gamma(20, 1 / 20, means.shape)), case=case)
    table = gn.run(adata[4:], "case", scale="counts").predict(adata[:4], model="selector")
    assert table["probability"].notna().all()
    assert not [warning for warning in recwarn if "lack over" in str(warning.message)]


def test_a_series_is_a_sample_sheet_and_a_dict_is_refused():
    adata = ad.AnnData(np.ones((3, 2)), obs=pd.DataFrame(index=["a", "b", "c"]))
    gn.io.add_samples(adata, pd.Series({"c": "x", "a": "y", "b": "z"}, name="group"))
    assert adata.obs["group"].tolist() == ["y", "z", "x"]
    with pytest.raises(ValueError, match="A dict is not a sample sheet"):
        gn.io.add_samples(adata, {"a": 1})


def test_a_flagged_sample_that_was_left_out_is_not_one_to_check():
    adata = simulated_adata()
    label = adata.uns["label"]
    adata.obs[label] = adata.obs[label].astype(object).where(np.arange(adata.n_obs) > 0)
    adata.X[0] = np.random.default_rng(0).permutation(adata.X[0])
    result = gn.run(adata, tests_only=True)
    assert result.adata.obs["qc_reason"].iloc[0] and "Flagged" not in text(result)
    assert "Of the samples left out, s0 was flagged." in methods(read_findings(result.adata))[0]
