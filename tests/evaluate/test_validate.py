import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

import genonorm as gn
from genonorm._design.follow_up import follow_up_from
from genonorm._numerics.auc import auc, auc_interval
from genonorm.errors import DataWarning, InputError, LabelError
from genonorm.evaluate._survival import survival
from genonorm.evaluate._validation import _wilson, calibration
from tests.platforms import cohort, predicted, selector_of, signature_of

pytestmark = pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")

TIME = [5, 8, 8, 12, 3, 9, 14, 14, 2, 20, 7, 7, 11, 16, 4, 18, 6, 10, 8, 15]
EVENT = np.array([1, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 0, 0, 1, 1, 0])
SCORE = np.array([12, 4, -3, -10, 20, 4, -7, -20, 9, -15, -2, 11, 3, -9, -4, 6, -11, 8, 15, -6]) / 10


@pytest.fixture(scope="module")
def model():
    return signature_of(cohort(50))


def followed(n=60, **options):
    new, rng = cohort(n, 1, **options), np.random.default_rng(0)
    months = rng.exponential(np.where(new.obs["state"] == "ill", 10, 40))
    new.obs["months"], new.obs["died"] = np.minimum(months, 36), months < 36
    return new


def follow_up(events):
    return follow_up_from(pd.Series(TIME, name="time"), pd.Series(events, name="event"))


def test_survival_equals_r():
    """survdiff, coxph, concordance and survfit of the survival package."""
    result = survival(follow_up(EVENT), SCORE, ("low", "high"))
    assert (result.logrank_statistic, result.logrank_pvalue) == pytest.approx(
        (1.982599988918, 0.159116771109)
    )
    ratios = result.hazard_ratio, *result.hazard_ratio_interval
    assert ratios == pytest.approx((2.324328071406, 0.703760797293, 7.676615412942))
    assert result.concordance == pytest.approx(0.773381294964)
    high = result.curves[result.curves["group"] == "high"]
    assert high["time"].tolist() == [2, 3, 5, 7, 8, 9, 10, 11, 18]
    assert high["at_risk"].tolist() == [10, 9, 8, 7, 6, 4, 3, 2, 1]
    assert high["survival"].tolist() == pytest.approx([0.9, 0.8, 0.7, 0.6, 0.4, 0.4, 4 / 15, 4 / 15, 4 / 15])


def test_calibration_and_the_interval_of_a_share_equal_r():
    """glm, and prop.test without its continuity correction."""
    result = calibration(EVENT == 1, expit(SCORE), SCORE)
    assert (result.intercept, result.slope) == pytest.approx((0.476216276266, 0.998957556643), rel=1e-5)
    assert _wilson(7 / 9, 9) == pytest.approx((0.452588969107, 0.936774892882))


def test_survival_where_the_usual_answer_cannot_be_had():
    assert survival(follow_up(EVENT), SCORE + 10).curves["group"].unique().tolist() == [
        "lower half",
        "upper half",
    ]
    with pytest.warns(DataWarning, match="cannot be estimated"):
        result = survival(follow_up(EVENT * (SCORE > 0)), SCORE, ("low", "high"))
    assert (
        np.isnan(result.hazard_ratio)
        and result.logrank_pvalue < 0.01
        and "cannot be estimated" in repr(result)
    )


@pytest.mark.parametrize(("n_cases", "distance"), [(40, 1.0), (8, 2.5)])
def test_the_auc_interval_covers_the_truth(n_cases, distance):
    rng, is_case, truth = np.random.default_rng(0), np.arange(n_cases + 25) < n_cases, ndtr(distance / 2**0.5)
    intervals = np.array([auc_interval(is_case, rng.normal(distance * is_case)) for _ in range(1000)])
    assert 0.92 < np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) < 0.98


def test_the_auc_with_ties_and_with_perfect_separation():
    assert auc(EVENT == 1, SCORE.round()) == pytest.approx(roc_auc_score(EVENT, SCORE.round()))
    low, high = auc_interval(SCORE > 0, SCORE)
    assert 0.7 < low < 0.9 and high == 1


@pytest.mark.parametrize("fit", [signature_of, selector_of])
def test_it_reports_on_the_scored_and_labelled_samples(fit):
    model, new = fit(cohort(50)), followed(effect=0.6)
    new.obs.loc["S0", "state"], new.X[1], new.uns = None, 0, {}
    with pytest.warns(DataWarning, match="'S1'"):
        result = gn.evaluate.validate(model, new, time="months", event="died")
    ill, probabilities = new.obs["state"][2:] == "ill", predicted(new[2:], model)
    assert result.auc == pytest.approx(roc_auc_score(ill, probabilities))
    assert result.auc_interval[0] < result.auc < result.auc_interval[1]
    assert result.sensitivity == recall_score(ill, probabilities > 0.5)
    assert result.balanced_accuracy == pytest.approx(balanced_accuracy_score(ill, probabilities > 0.5))
    assert result.predictions.loc["S1"].isna().tolist() == [True, True, True, False, False]
    assert (result.n_cases + result.n_controls, result.survival.n_samples) == (58, 59)
    curve = result.roc()
    assert np.trapezoid(curve["sensitivity"], 1 - curve["specificity"]) == pytest.approx(result.auc)
    assert f"{result.auc:.3f}" in repr(result) and "1 sample(s) could not" in repr(result)
    assert list(new.obs) == ["state", "months", "died"]


@pytest.mark.parametrize("fit", [signature_of, selector_of, lambda adata: selector_of(adata, kinship=None)])
def test_a_training_sample_is_refused_under_any_name_and_a_namesake_is_not(fit):
    old, new = cohort(50), cohort(20, 1)
    model = fit(old)
    assert new.obs_names.isin(old.obs_names).all() and gn.evaluate.validate(model, new).auc > 0.7
    new.X[3] = old.X[17].round(3)
    with pytest.raises(InputError, match="trained on 1 of these 20 samples, 'S3'"):
        gn.evaluate.validate(model, new[:, ::-1])


def test_errors_name_their_cause(model):
    new = followed()
    with pytest.raises(LabelError, match="must have two classes, but has 1"):
        gn.evaluate.validate(model, new[new.obs["state"] == "ill"])
    new.obs["minus"], new.obs["text"], new.obs["never"] = new.obs["months"] - 1, "5 years", 0
    for time, event, message in [
        ("minus", "died", "'minus' is negative for 'S"),
        ("text", "died", "must be a number, but holds '5 years'"),
        ("months", "state", "holds 'ill', 'well'"),
        ("months", None, "both a time and an event"),
        ("months", "never", "no events: none of the 60 samples"),
    ]:
        with pytest.raises(InputError, match=message):
            gn.evaluate.validate(model, new, time=time, event=event)
    with pytest.warns(DataWarning, match="controls score higher"):
        gn.evaluate.validate(model, new, positive="well")
    gn.pp.suquan(new)
    with pytest.raises(InputError, match="would leak"):
        gn.evaluate.validate(model, new, layer="suquan")


def test_the_figures_draw_the_result(model):
    new = followed()
    result = gn.evaluate.validate(model, new, time="months", event="died")
    ax = gn.pl.roc({r"_$\oops{$": result}, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    _, curve, calls = ax.lines
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(result.auc)
    assert calls.get_xydata().tolist() == [[1 - result.specificity, result.sensitivity]]
    steps = gn.pl.survival(result, ax=Figure().subplots()).lines[::2]
    assert np.concatenate([line.get_ydata()[1:] for line in steps]).tolist() == list(
        result.survival.curves["survival"]
    )
    assert result.survival.hazard_ratio_interval[0] > 1
    with pytest.raises(InputError, match="no survival times"):
        gn.pl.survival(gn.evaluate.validate(model, new))


@pytest.mark.slow
def test_across_studies_equals_fitting_and_validating_by_hand():
    studies = {name: cohort(30, seed, probes=name, shift=0.6 * seed) for seed, name in enumerate("abc")}
    methods = {"signature": "signature", "mine": LogisticRegression()}
    table = (
        gn.evaluate.across_studies(studies, methods=methods)
        .set_index(["method", "train", "test"])
        .sort_index()
    )
    assert table["design"].value_counts().to_dict() == {"pair": 12, "left out": 6}
    assert table.loc["mine", "aligned_auc"].mean() > 0.8
    pooled = gn.pp.merge_studies({name: studies[name] for name in "ab"})
    for train, model in (("a", signature_of(studies["a"])), ("a + b", signature_of(pooled, study="study"))):
        result, row = (
            gn.evaluate.validate(model, studies["c"], align="cohort"),
            table.loc["signature", train, "c"],
        )
        assert (row["aligned_auc"], row["aligned_balanced_accuracy"]) == (
            result.auc,
            result.balanced_accuracy,
        )


def test_across_studies_refuses_shared_samples_and_one_class():
    a, b = cohort(20), cohort(20, 1)
    with pytest.raises(LabelError, match=r"In the study 'b'.* has 1"):
        gn.evaluate.across_studies({"a": a, "b": b[b.obs["state"] == "ill"]})
    b.X[4] = a.X[0]
    with pytest.raises(InputError, match="'S4' of 'b' are also in 'a'"):
        gn.evaluate.across_studies({"a": a, "b": b})
