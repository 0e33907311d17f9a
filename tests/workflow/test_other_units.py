"""A run of counts, and new cohorts in other units or with follow-up as clinics record it."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm.errors import InputError

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning"),
]
LEVELS = np.random.default_rng(0).lognormal(5, 1.5, 400)


def cohort(seed, n=30, depths=1.0):
    rng, case = np.random.default_rng(seed), np.arange(n) % 2 == 0
    means = LEVELS * np.where(np.outer(case, np.arange(400) < 20), 3, 1) * np.reshape(depths, (-1, 1))
    obs = pd.DataFrame({"case": case, "months": rng.exponential(20, n), "died": np.arange(n) % 3 > 0})
    counts = rng.poisson(means * rng.gamma(10, 1 / 10, means.shape)).astype(float)
    return ad.AnnData(counts, obs=obs.rename(index="S{}".format))


def z_scores(counts):
    logs = np.log2(counts + 1)
    return (logs - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 1e-9)


@pytest.fixture(scope="module")
def result():
    return gn.run(cohort(1), "case")


@pytest.mark.parametrize("unit", [z_scores, lambda x: x / np.random.default_rng(5).lognormal(1, 1, 400)])
def test_training_samples_are_refused_in_another_unit_and_their_namesakes_are_not(result, unit):
    same, others = cohort(1), cohort(2)
    same.X, others.X = unit(same.X), unit(others.X)
    with pytest.raises(ValueError, match="was trained on 30 of these 30"):
        result.validate(same)
    assert result.validate(others, align="cohort").auc > 0.9


def test_namesakes_that_share_only_a_huge_effect_are_not_refused():
    def experiment(seed):
        case = np.arange(12) < 6
        values = LEVELS / 100 + np.outer(case, np.resize([2, -2], 400))
        values += np.random.default_rng(seed).normal(8, 0.3, values.shape)
        return ad.AnnData(np.minimum(values, 18), obs=pd.DataFrame({"case": case}).rename(index="S{}".format))

    assert gn.run(experiment(1), "case", scale="log").validate(experiment(2), scale="log").auc == 1


def test_a_shuffled_sample_in_log10_is_still_scrambled(result):
    new = cohort(2, n=4)
    new.X = np.log10(new.X + 1)
    new.X[0] = np.random.default_rng(0).permutation(new.X[0])
    assert result.predict(new, scale="log")["reason"].iloc[0] == "scrambled"


def test_the_z_scores_of_a_shallow_library_are_not_called_scrambled(result):
    new = cohort(2, depths=np.r_[0.1, 0.3, np.ones(28)])
    new.X = z_scores(new.X)
    assert result.predict(new, align="cohort")["probability"].notna().all()


def test_one_patient_s_fractions_do_not_change_another_s_probability(result):
    new = cohort(2, n=4, depths=0.05)
    before = result.predict(new)["probability"]
    new.X[3, 5] += 0.5
    np.testing.assert_array_equal(result.predict(new)["probability"][:3], before[:3])


def test_a_table_the_wrong_way_round_says_so(result):
    with pytest.raises(ValueError, match="names of the run's genes"):
        result.predict(cohort(2).T)


@pytest.mark.parametrize(
    "words", [("0:LIVING", "1:DECEASED"), ("Alive", "Dead"), ("N", "Y"), ("relapse: no", "relapse: yes")]
)
def test_an_event_in_words_is_the_same_event(result, words):
    new = cohort(2)
    new.obs["status"] = np.array(words)[new.obs["died"].astype(int)]
    ratios = [
        result.validate(new, time="months", event=name).survival.hazard_ratio for name in ("died", "status")
    ]
    assert ratios[0] == ratios[1]


@pytest.mark.parametrize("blank", ["months", "died"])
def test_survival_is_refused_without_those_who_had_no_event(result, blank):
    new = cohort(2)
    new.obs[blank] = new.obs[blank].astype(float).where(new.obs["died"])
    with pytest.raises(ValueError, match="10 others have only one"):
        result.validate(new, time="months", event="died")


def test_a_column_called_censored_needs_the_events_value(result):
    new = cohort(2)
    new.obs["censored"] = ~new.obs["died"]
    with pytest.raises(InputError, match="not clear which means"):
        result.validate(new, time="months", event="censored")
