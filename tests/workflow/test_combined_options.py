"""gn.run where its features meet: each answer says what was done, and loses nothing."""

import numpy as np
import openpyxl
import pytest

import genonorm as gn
from genonorm._report.columns import meanings
from genonorm._report.findings import read_findings
from genonorm._report.methods import methods
from tests.cli.studies import simulated_adata

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.ConfoundingWarning"),
]

SURVIVAL = {"time": "months", "event": "died"}


@pytest.fixture
def adata():
    adata = simulated_adata(36, 120)
    adata.obs = adata.obs.drop(columns="patient").assign(
        months=np.random.default_rng(0).exponential(20, 36), died=np.arange(36) % 5 > 0
    )
    return adata


def run(adata, *label, **options):
    return gn.run(adata, *label, pathways=None, tests_only=True, **options)


def paragraph(result):
    return methods(read_findings(result.adata))[0]


def with_shared_classes(adata, low, high):
    adata.obs["drug"] = np.where(np.arange(36) % 2, high, low)
    adata.obs["diet"] = np.where(np.arange(36) % 12 < 4, high, low)
    adata.X[adata.obs["drug"] == high, 5] += 3
    return adata


@pytest.mark.parametrize(("low", "high"), [("no", "yes"), ("control", "treated"), ("0", "1")])
def test_crossed_labels_with_the_same_classes_keep_every_comparison(adata, low, high):
    result = run(with_shared_classes(adata, low, high), ["drug", "diet"])
    assert len(result.comparisons) == 5
    for own, other in (("drug", "diet"), ("diet", "drug")):
        each = result.comparisons[f"{own} {high} vs {low} in {other} {high}"]
        assert ("g5" in each.listed.index) == (own == "drug")
        controls, cases = (each.genes[name] for name in each.genes.filter(like="mean_"))
        np.testing.assert_allclose(each.genes["log2fc_differs"], cases - controls, atol=1e-9)


def test_contrasts_of_two_columns_are_not_taken_for_each_other(adata, tmp_path):
    contrasts = [("drug", "yes", "no"), ("diet", "yes", "no")]
    result = run(with_shared_classes(adata, "no", "yes"), design="~ drug + diet", contrast=contrasts)
    drug, diet = (result.comparisons[f"{name} yes vs no"] for name in ("drug", "diet"))
    assert "g5" in drug.listed.index and "g5" not in diet.listed.index
    assert "18 samples" in drug.to_string()
    assert "18 samples" not in diet.to_string() and "mean_yes" not in diet.genes
    assert "diet" in result.to_string().partition("\n\n")[0]
    result.save(tmp_path)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (["a", "b", "a or b"], {"positive": ["a", "b"], "negative": "a or b"}),
        (["a", "a vs b", "b", "b vs a"], {}),
    ],
)
def test_a_name_that_would_stand_for_two_things_is_refused(adata, classes, options):
    adata.obs["kind"] = np.resize(classes, 36)
    with pytest.raises(gn.errors.LabelError, match="would stand for two things"):
        run(adata, "kind", **options)


@pytest.mark.parametrize("question", [{}, {"label": "site"}, {"label": "age"}, SURVIVAL])
def test_numeric_fits_a_covariate_named_like_a_batch_as_a_line(adata, question):
    adata.obs["plate"] = adata.obs["amount"] = np.arange(36) // 2 % 4 + 1
    named, plain = (run(adata, covariates=name, numeric=name, **question) for name in ("plate", "amount"))
    np.testing.assert_allclose(
        named.genes["pvalue_differs"].sort_index(), plain.genes["pvalue_differs"].sort_index()
    )


def test_a_fold_change_leaves_the_test_of_any_difference_alone(adata):
    rng = np.random.default_rng(1)
    adata.X += np.outer(rng.normal(0, 1.5, 36), rng.normal(size=120))
    adata.X[adata.obs["site"] == "east", 10:25] += 1.2
    options = {"list": "beyond_factors", "normalization": "none"}
    plain, sized = run(adata, "site", **options), run(adata, "site", min_log2fc=0.1, **options)
    assert (plain.listed["qvalue_differs"] > 0.1).any()
    assert list(sized.listed.index) == list(plain.listed.index)


def test_a_threshold_on_a_slope_is_not_called_a_fold_change(adata):
    result = run(adata, "age", min_log2fc=0.01)
    for text in (" ".join(result.to_string().split()), paragraph(result)):
        assert "log2 change per unit of age beyond 0.01" in text


def test_the_methods_say_what_became_of_a_batch(adata):
    adata.obs["cage"] = adata.obs["site"] + (np.arange(36) // 9).astype(str)
    assert "the samples of each cage taken as repeats" in paragraph(run(adata, "site", batch="cage"))
    adata.obs["room"] = adata.obs["site"] + " wing"
    text = paragraph(run(adata, "site", batch="room"))
    assert "room could not be told from what was compared" in text and "adjusted" not in text
    text = paragraph(run(adata, batch="sex", covariates="age", **SURVIVAL))
    assert "strata by sex" in text and "adjusted for age." in text


def test_a_saved_run_as_input_still_names_the_samples_that_it_lacks(adata, tmp_path):
    adata.X[7] = 0
    run(adata, "site", exclude="s1").save(tmp_path)
    again = run(tmp_path / "result.h5ad", "age", exclude="s2")
    assert "excluded (s1 and s2)" in paragraph(again) and "'s7'" in paragraph(again)
    with pytest.raises(gn.errors.InputError, match=r"holds a saved run.*result\.h5ad"):
        run(tmp_path, "age")


@pytest.mark.parametrize("options", [{"label": "qc_flag"}, {"covariates": "qc_flag"}])
def test_a_column_that_the_checks_would_replace_is_refused(adata, options):
    adata.obs["qc_flag"] = np.arange(36) % 4 < 2
    with pytest.raises(gn.errors.InputError, match="'qc_flag' of their own"):
        run(adata, **options)


@pytest.mark.parametrize("label", ["site", "age"])
def test_a_run_without_a_predictor_says_which_have_one(adata, label):
    with pytest.raises(gn.errors.InputError, match="has one for survival, or for two classes"):
        gn.run(adata, label, pathways=None).predict(adata)


def test_an_option_of_the_last_steps_is_refused_where_they_do_not_run(adata):
    with pytest.raises(gn.errors.InputError, match="Leave out known_confounders_only"):
        run(adata, "site", batch="sex", known_confounders_only=True)


def test_only_p_and_q_values_are_shown_as_probabilities(adata, tmp_path):
    adata.obs["lab_value"] = np.linspace(-20.5, 30, 36)
    run(adata, "lab_value").save(tmp_path)
    sheet = openpyxl.load_workbook(tmp_path / "genes.xlsx")["Samples"]
    assert (sheet["B1"].value, sheet["B2"].number_format) == ("lab_value", "0.00")


def test_z_scores_are_not_called_log2(adata):
    adata.X = (adata.X - adata.X.mean(axis=0)) / adata.X.std(axis=0, ddof=1)
    assert "log2" not in meanings(read_findings(run(adata, "site").adata))["mean"]


def test_the_workbook_says_which_comparison_a_shortened_sheet_holds(adata, tmp_path):
    adata.obs["kind"] = "peripheral blood of patients from the " + adata.obs["site"]
    (result := run(adata, "kind")).save(tmp_path)
    book = openpyxl.load_workbook(tmp_path / "genes.xlsx")
    lines = [row[0].value for row in book["Methods"]]
    for sheet, name in zip(book.sheetnames[1:4], result.comparisons, strict=True):
        assert f"{sheet}: {name}" in lines
