from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests import affymetrix_files as files


@pytest.fixture
def study(tmp_path):
    return files.write_reference_study(tmp_path / "study")


@pytest.fixture
def adata(study):
    return gn.io.read_cel(study[0], layout=study[1])


def values(adata, **options):
    return gn.pp.rma(adata, copy=True, **options).to_df("rma")


def assert_matches(adata, expected):
    assert sorted(expected.index) == list(adata.var_names)
    np.testing.assert_allclose(values(adata).T, expected.loc[adata.var_names], rtol=0, atol=1e-5)


@pytest.mark.parametrize("arrays", [1, 2, 6, 7])
def test_it_matches_affy(adata, arrays):
    path = Path(__file__).parents[1] / f"reference/affy_rma_{arrays}.tsv.gz"
    assert_matches(adata[:arrays], pd.read_csv(path, sep="\t", index_col=0))


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("Test3_calvinx2", "Test3.ascii.CDF"),
        ("Test3_mixedx6", "Test3.xda.CDF"),
        ("Test3_v3x2", "Test3.ascii.CDF"),
        ("Test3_v4x4", "Test3.xda.CDF"),
        ("HG-Focus_x2", "HG-Focus.CDF.gz"),
        ("HG-U133A_brainarray18_x1", "hgu133ahsentrezgcdf_18.0.0.rda"),
    ],
)
@pytest.mark.slow
def test_real_arrays_match_affy(shared_data, name, layout):
    folder = shared_data / "affymetrix"
    expected = pd.read_csv(folder / f"expected/{name}.rma.tsv.gz", sep="\t", index_col=0)
    with pytest.warns(UserWarning, match="custom layout") if "brainarray" in name else nullcontext():
        adata = gn.io.read_cel(
            [folder / "cel" / file for file in expected], layout=folder / "layout" / layout
        )
    assert_matches(adata, expected)


def test_the_input_never_changes(adata):
    before = adata.copy()
    view = adata[:3]
    assert gn.pp.rma(view, key_added="mine") is None
    assert view.layers["mine"].dtype == np.float32
    assert gn.pp.rma(adata, copy=True) is not adata
    assert set(adata.uns) == {"probes"}
    assert set(adata.layers) <= {None}
    gn.pp.rma(adata)
    np.testing.assert_array_equal(adata.X, before.X)
    np.testing.assert_array_equal(adata.obsm["probes"], before.obsm["probes"])


def test_training_arrays_are_not_shifted_by_the_others(adata):
    train = np.array([True, False, True, True, False, True, False])
    pd.testing.assert_frame_equal(values(adata, train=train)[train], values(adata[train]), check_exact=True)


def test_genes_can_be_subset_and_reordered_through_h5ad(tmp_path, adata):
    adata[:, [50, 3, 20]].copy().write_h5ad(tmp_path / "a.h5ad")
    subset = anndata.read_h5ad(tmp_path / "a.h5ad")
    np.testing.assert_array_equal(values(subset), values(adata).iloc[:, [50, 3, 20]])


def test_renamed_genes(adata):
    expected = values(adata).to_numpy()
    adata.var_names = ["mine", *adata.var_names[1:]]
    with pytest.warns(UserWarning, match="'mine' are not probe sets"):
        np.testing.assert_array_equal(values(adata), np.c_[np.full(7, np.nan), expected[:, 1:]])
    adata.var_names = "gene " + adata.var_names
    with pytest.raises(ValueError, match="before renaming genes"):
        gn.pp.rma(adata)


def test_one_new_array_is_normalised_by_the_model_from_h5ad(tmp_path, study, adata):
    gn.pp.rma(adata, train=np.arange(7) < 5)
    adata.write_h5ad(tmp_path / "a.h5ad")
    gn.get.model(anndata.read_h5ad(tmp_path / "a.h5ad"), "rma").save(tmp_path / "rma.npz")
    package = files.write(tmp_path / "tinycdf", files.cdf_package(files.make_chip()))
    new = gn.io.read_cel(study[0][6], layout=package)[:, 9::-1].copy()
    gn.pp.apply(new, gn.load_model(tmp_path / "rma.npz"), key_added="rma")
    np.testing.assert_array_equal(new.layers["rma"], adata.layers["rma"][6:, 9::-1])


@pytest.mark.parametrize("other", [replace(files.make_chip(), name="TinyB"), files.make_chip(seed=1)])
def test_a_model_refuses_another_chip_or_layout(tmp_path, adata, other):
    paths = files.write_scans(tmp_path, other, files.simulate_scans(other, 1))
    new = gn.io.read_cel(paths, layout=files.write(tmp_path / "other.CDF", files.text_cdf(other)))
    model = gn.models.RMA(**adata.uns["probes"]).fit(adata.obsm["probes"])
    with pytest.raises(ValueError, match=f"fitted on Tiny .* these arrays are {other.name} "):
        gn.pp.apply(new, model)


def test_joined_batches(adata):
    parts = [adata[:3], adata[3:]]
    np.testing.assert_array_equal(values(anndata.concat(parts, uns_merge="same")), values(adata))
    with pytest.raises(ValueError, match="uns_merge='same'"):
        gn.pp.rma(anndata.concat(parts))
    adata.obs["chip"] = ["A"] * 3 + ["B"] * 4
    with pytest.raises(ValueError, match="different chips, 'A', 'B'"):
        gn.pp.rma(adata)


def test_data_without_probes_point_to_read_cel():
    with pytest.raises(ValueError, match=r"raw probes.*read_cel"):
        gn.pp.rma(anndata.AnnData(np.ones((3, 4))))


def test_a_blank_array_is_named_and_nothing_is_written(adata):
    adata.obsm["probes"][4] = 100
    with pytest.raises(ValueError, match="background of array 'GSM5'"):
        gn.pp.rma(adata)
    assert "rma" not in adata.uns
    assert "rma" not in adata.layers


def test_the_description_of_the_probes_cannot_be_overwritten(adata):
    with pytest.raises(ValueError, match="another key_added"):
        gn.pp.rma(adata, key_added="probes")
