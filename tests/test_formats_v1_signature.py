"""A signature saved in format version 1 still opens whole, and gives what it gave. Its files are never remade."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn

FOLDER = Path(__file__).with_name("formats_v1_signature")


@pytest.mark.parametrize(("column", "align"), [("alone", None), ("aligned", "cohort")])
def test_it_opens_and_predicts(column, align):
    model = gn.load_model(FOLDER / "Signature.npz")
    new = ad.AnnData(pd.read_csv(FOLDER / "samples.csv", index_col=0))
    gn.tl.predict(new, model, align=align)
    np.testing.assert_allclose(
        new.obs["prediction"], pd.read_csv(FOLDER / "expected.csv")[column], atol=1e-10
    )
    assert list(model.classes_) == ["well", "ill"] and model.provenance == {
        "label": "state",
        "positive": "ill",
    }
    facts = new.uns["prediction"]
    assert (facts["genes"], facts["genes_by_symbol"], list(facts["trained_on"])) == (120, 105, ["S0"])
