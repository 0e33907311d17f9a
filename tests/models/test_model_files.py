import json
import pickle
import warnings
import zipfile
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import genonorm as gn
from genonorm.models._state import read_state, write_state
from tests.affymetrix_files import mutations
from tests.cohorts import expression


@pytest.fixture
def saved(tmp_path):
    adata = expression(40, 60)
    gn.models.CorrelatedProbit(lambda1=1.0, alpha=0.5).fit(adata.to_df(), adata.obs["case"]).save(
        tmp_path / "model"
    )
    return tmp_path / "model"


def test_a_file_holds_a_version_and_no_pickle(saved):
    with np.load(saved, allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)
        assert json.loads(archive["header"].tobytes())["format_version"] == 2


def test_text_classes_and_settings_come_back(tmp_path):
    adata = expression()
    labels = np.where(adata.obs["case"], "tumeur é", "normal")
    model = gn.models.LMMLasso(lambda1=[None], n_genes=3, rng=7).fit(adata.X, labels)
    model.save(tmp_path / "model")
    loaded = gn.load_model(tmp_path / "model")
    assert list(loaded.predict(adata.X)) == list(model.predict(adata.X))
    np.testing.assert_array_equal(loaded.fit(adata.X, labels).coef_, model.coef_)


def test_a_newer_format_is_refused(saved):
    write_state(read_state(saved) | {"format_version": 3, "version": "9.0"}, saved)
    with pytest.raises(ValueError, match=r"format version 3, from genonorm 9\.0.*Upgrade"):
        gn.load_model(saved)
    adata = gn.tl.correlated_probit(expression(p=120), alpha=1, copy=True)
    adata.uns["correlated_probit"]["format_version"] = 3
    with pytest.raises(ValueError, match=r"format version 3.*Upgrade"):
        gn.get.top_genes(adata)


@pytest.mark.parametrize(
    "change", [{"estimator": "os"}, {"fitted": {}}, {"params": {"colour": 1}}, {"format_version": "1"}]
)
def test_a_wrong_header_is_refused(saved, change):
    write_state(read_state(saved) | change, saved)
    with pytest.raises(ValueError, match="model"):
        gn.load_model(saved)


def test_pickles_are_never_loaded(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(gn.models.Suquan()))
    np.savez(tmp_path / "model.npz", header=np.array([{}], object))
    for name in ("model.pkl", "model.npz"):
        with pytest.raises(ValueError, match="not a genonorm model file"):
            gn.load_model(tmp_path / name)


def test_a_file_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(2_000_000))
    monkeypatch.setenv("GENONORM_MAX_DECOMPRESSED_BYTES", "1e6")
    with pytest.raises(ValueError, match=r"too large.*GENONORM_MAX_DECOMPRESSED_BYTES"):
        gn.load_model(tmp_path / "big")


def test_a_damaged_file_is_refused_or_predicts_as_before(saved):
    values, refusals = expression(40, 60).X, 0
    expected = gn.load_model(saved).predict_proba(values)
    for content in mutations(saved.read_bytes(), 400, 0):
        saved.write_bytes(content)
        try:
            model = gn.load_model(saved)
        except ValueError as error:
            refusals += str(saved) in str(error)
        else:
            np.testing.assert_array_equal(model.predict_proba(values), expected)
    assert refusals > 300


def test_a_failed_save_keeps_the_earlier_file(saved, monkeypatch):
    before, model = saved.read_bytes(), gn.load_model(saved)

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    with pytest.raises(ValueError, match="not fitted"):
        gn.models.Suquan().save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_selector_saves_every_key_of_format_version_1():
    def keys(tree, above=()):
        paths = {(*above, key) for key in tree}
        return paths.union(
            *(keys(item, (*above, key)) for key, item in tree.items() if isinstance(item, dict))
        )

    folder = Path(__file__).parents[1] / "formats_v1"
    adata, released = ad.read_h5ad(folder / "result.h5ad"), read_state(folder / "CorrelatedProbit.npz")
    with warnings.catch_warnings(action="ignore"):
        model = gn.load_model(folder / "CorrelatedProbit.npz").fit(adata.to_df(), np.arange(adata.n_obs) % 2)
    assert keys(released) <= keys(model.to_state())
