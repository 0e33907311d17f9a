import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import genonorm as gn
from genonorm.models import RMA
from tests import affymetrix_files as files

CHIP = files.make_chip()
SIZES = [len(cells) for cells in CHIP.probe_sets.values()]
PROBES = files.simulate_scans(CHIP, 8)[:, CHIP.cells]


def test_a_training_array_alone_gets_its_value_again_from_the_saved_model(tmp_path):
    model = RMA(SIZES, probe_sets=list(CHIP.probe_sets))
    values = model.fit_transform(PROBES)
    model.save(tmp_path / "rma.npz")
    loaded = gn.load_model(tmp_path / "rma.npz")
    for row in range(len(PROBES)):
        np.testing.assert_array_equal(loaded.transform(PROBES[[row]]), values[[row]], strict=True)
    assert list(loaded.get_feature_names_out()) == list(CHIP.probe_sets)


def test_a_new_array_depends_only_on_its_own_ranks():
    model = RMA(SIZES).fit(PROBES[:5])
    changed = np.sqrt(PROBES[5:6].astype(float)) + 3
    np.testing.assert_allclose(model.transform(changed), model.transform(PROBES)[5:6], rtol=1e-7)


def test_type_memory_order_and_threads_change_nothing(monkeypatch):
    whole = PROBES.round()
    expected = RMA(SIZES).fit_transform(whole.astype(float))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    np.testing.assert_array_equal(
        RMA(SIZES).fit_transform(np.asfortranarray(whole, int)), expected, strict=True
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    np.testing.assert_array_equal(RMA(SIZES).fit_transform(whole), expected.astype(np.float32), strict=True)


def test_it_is_refitted_in_each_fold_of_a_pipeline():
    label = np.arange(24) % 2
    shift = 2.0 * np.outer(label, np.arange(len(SIZES)) % 9 == 0)
    probes = files.simulate_scans(CHIP, 24, shift=shift)[:, CHIP.cells]
    assert cross_val_score(make_pipeline(RMA(SIZES), LogisticRegression()), probes, label, cv=3).mean() == 1
    with pytest.raises(NotFittedError):
        clone(RMA(SIZES).fit(probes)).transform(probes)


def test_without_sizes_each_probe_is_its_own_set():
    model = RMA()
    values = model.fit_transform(PROBES[:1].astype(float))
    assert len(model.get_feature_names_out()) == PROBES.shape[1]
    np.testing.assert_allclose(np.sort(values[0]), np.log2(model.target_), rtol=1e-12)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (RMA(SIZES[1:]), "probe sets have 966 probes.*967 columns"),
        (RMA([0, *SIZES]), "positive integers"),
        (RMA([2.5, 964.5]), "positive integers"),
        (RMA(SIZES, probe_sets=["a"]), "one name for each"),
    ],
)
def test_a_wrong_description_is_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(PROBES)


@pytest.mark.parametrize(
    ("columns", "value", "cause"),
    [(3, np.nan, "missing"), (3, np.inf, "infinite"), (slice(None), 7, "too few")],
)
def test_a_bad_array_is_named_and_the_earlier_fit_is_kept(columns, value, cause):
    model = RMA(SIZES)
    before = model.fit_transform(PROBES)
    probes = PROBES.copy()
    probes[2, columns] = value
    with pytest.raises(ValueError, match=cause) as raised:
        model.fit(probes)
    assert "row 2" in str(raised.value)
    np.testing.assert_array_equal(model.transform(PROBES), before)


@pytest.mark.parametrize("name", ["target_", "probe_effects_"])
def test_a_state_of_the_wrong_length_is_refused(name):
    model = RMA(SIZES).fit(PROBES)
    setattr(model, name, getattr(model, name)[:10])
    with pytest.raises(ValueError, match="damaged"):
        model.transform(PROBES)
