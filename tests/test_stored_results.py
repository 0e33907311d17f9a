"""What each release saved opens whole, predicts the same and can be reported again.

data_recipes/stored_results.py wrote each folder of tests/stored, once.
"""

import json
import lzma
import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._store.records import find_record
from genonorm._store.results.gene_tables import read_gene_table
from genonorm._store.upgrade import upgraded_table

pytestmark = pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
STORED = Path(__file__).with_name("stored")
RUNS = sorted(str(file.parent.relative_to(STORED)) for file in STORED.glob("*/*/facts.json"))
MODELS = sorted(str(file.relative_to(STORED)) for file in STORED.glob("*/models/[A-Z]*.npz"))


def unpacked(name, tmp_path):
    folder = Path(shutil.copytree(STORED / name, tmp_path / "stored"))
    for file in folder.glob("*.xz"):
        file.with_suffix("").write_bytes(lzma.decompress(file.read_bytes()))
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_whole_and_is_reported_again(name, tmp_path):
    folder = unpacked(name, tmp_path)
    before, result = (folder / "result.h5ad").read_bytes(), gn.load_result(folder)
    facts = json.loads((folder / "facts.json").read_text())
    assert result.summary()["listed"].to_dict() == facts["listed"]

    expected = pd.read_csv(folder / "genes.csv.gz", index_col=0).rename(index=str)
    expected = expected.select_dtypes(float).dropna(axis=1, how="all")
    if "list" in facts:
        assert (result.list_name, list(result.comparisons)) == (facts["list"], facts["comparisons"])
    else:
        # Version 1 gave the plain names to one step each, and not to the reported list.
        expected = expected.rename(columns={"qvalue": "qvalue_kinship", "log2fc": "log2fc_differs"})
        expected = expected.drop(columns=["pvalue", "ci_low", "ci_high"], errors="ignore")
    genes = result.genes.loc[expected.index, list(expected)]
    np.testing.assert_allclose(genes.to_numpy(float), expected, rtol=1e-9)
    if (file := folder / "pathways.csv.gz").exists():
        np.testing.assert_allclose(result.pathways["qvalue"], pd.read_csv(file)["qvalue"], rtol=1e-9)

    result.save(tmp_path / "again")
    assert "</html>" in (tmp_path / "again" / "report.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(gn.load_result(tmp_path / "again").genes, result.genes)
    assert (folder / "result.h5ad").read_bytes() == before


@pytest.mark.parametrize("name", [name for name in RUNS if (STORED / name / "new.h5ad.xz").exists()])
def test_a_run_predicts_the_same(name, tmp_path):
    folder = unpacked(name, tmp_path)
    result = gn.load_result(folder)
    for file in folder.glob("predicted_by_*.csv"):
        expected = pd.read_csv(file).select_dtypes(float)
        table = result.predict(folder / "new.h5ad", model=file.stem.removeprefix("predicted_by_"))
        assert expected.size and np.allclose(table[list(expected)], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_gives_the_same(name, tmp_path):
    model, folder = gn.load_model(STORED / name), unpacked(Path(name).parent, tmp_path)
    assert type(model).__name__ == Path(name).stem
    if isinstance(model, gn.models.RMA):
        arrays = ad.read_h5ad(folder / "arrays.h5ad")
        gn.pp.apply(arrays, model, key_added="again")
        np.testing.assert_allclose(arrays.layers["again"], arrays.layers["rma"], atol=1e-6)
        return
    output = getattr(model, "predict_proba", None) or model.transform
    with np.load(folder / "expected.npz") as expected:
        found = output(pd.read_csv(folder / "new.csv", index_col=0))
        np.testing.assert_allclose(found, expected[Path(name).stem], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("counts", {"kind": "two classes", "column": "group", "negative": "well or latent"}),
        ("formula", {"kind": "two classes", "name": "C vs A", "column": "group"}),
        ("slope", {"kind": "number", "name": "age"}),
        ("any_difference", {"kind": "any difference", "column": "group"}),
    ],
)
def test_version_1_gains_its_outcome(name, expected, tmp_path):
    adata = gn.load_result(unpacked(f"f396814/{name}", tmp_path)).adata
    assert expected.items() <= find_record(adata, "differential")["outcome"].items()


def test_derived_standard_errors_give_the_intervals_that_version_1_stored(tmp_path):
    table = read_gene_table(gn.load_result(unpacked("f396814/arrays", tmp_path)).adata, "differential")
    derived = upgraded_table(table.frame[["log2fc", "t", "pvalue"]], table.record)
    np.testing.assert_allclose(derived[["ci_low", "ci_high"]], table.frame[["ci_low", "ci_high"]], atol=1e-6)
    assert (table.frame["se_factors"] > 0).all()


def test_the_earliest_result_is_reported_again(tmp_path):
    result = gn.load_result(STORED.with_name("formats_v1"))
    result.save(tmp_path)
    assert len(gn.load_result(tmp_path).genes) == 40
    assert find_record(result.adata, "correlated_probit")["outcome"]["name"] == "True vs False"


def test_a_newer_format_says_to_upgrade_and_is_left_as_it_was(tmp_path):
    file = unpacked("f396814/slope", tmp_path) / "result.h5ad"
    adata = ad.read_h5ad(file)
    adata.uns["differential"]["format_version"] = 99
    with ad.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(file)
    before = file.read_bytes()
    with pytest.raises(ValueError, match="Upgrade genonorm"):
        gn.load_result(file)
    assert file.read_bytes() == before
