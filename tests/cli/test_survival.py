import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm.cli import main
from tests.tl.test_survival import cohort


@pytest.mark.slow
def test_run_predict_and_validate_from_the_shell_equal_the_single_calls(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    adata = cohort(200, effect=1.5)
    adata.obs["censored"], adata.obs["site"] = 1 - adata.obs["died"], np.where(np.arange(200) % 2, "a", "b")
    old, new = adata[:120].copy(), adata[120:].copy()
    old.write_h5ad("old.h5ad")
    new.write_h5ad("new.h5ad")
    command = ["run", "old.h5ad", "--time", "years", "--event", "censored", "--batch", "site", "--out", "run"]
    assert main(command) != 0 and "--event-value" in capsys.readouterr().err
    assert main([*command, "--event-value", "0"]) == 0
    assert f"of which {old.obs['died'].sum()} had the event" in " ".join(capsys.readouterr().out.split())

    result = gn.load_result("run")
    gn.tl.survival(old, "years", "died", strata="site", layer=None)
    assert result.listed.index[0] == "G0"
    np.testing.assert_allclose(
        result.genes["log2hr_differs"][old.var_names], old.varm["survival"]["log2hr"], atol=0.1
    )
    assert "ridge Cox regression" in (tmp_path / "run" / "report.html").read_text()

    gn.tl.signature(old, time="years", event="died", batch="site")
    expected = gn.evaluate.validate(gn.get.model(old, "signature"), new)
    assert main(["predict", "run", "new.h5ad", "--out", "risks.tsv"]) == 0
    np.testing.assert_allclose(
        pd.read_csv("risks.tsv", sep="\t")["risk"], expected.predictions["risk"], atol=1e-4
    )
    assert main(["validate", "run", "new.h5ad", "--out", "validated"]) == 0
    assert f"concordance   {expected.concordance:.3f}" in capsys.readouterr().out
    assert "Harrell" in (tmp_path / "validated" / "validation.html").read_text()
