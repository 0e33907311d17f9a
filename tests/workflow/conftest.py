import io
from contextlib import redirect_stderr, redirect_stdout

import anndata as ad
import pandas as pd
import pytest

from genonorm.cli import main
from tests.cli.studies import simulate_study

# Each would create an element called "injected" if it were taken as HTML.
GENE = '</script><img class="injected" src="x">'
SYMBOL = "=<b class='injected'>&amp;</b>"
SAMPLE = '<i class="injected">'
LABEL = '<u class="injected">status $_$'
CASE = "<a class=injected>$\\case$"


@pytest.fixture(scope="session")
def hostile_run(tmp_path_factory):
    """A run in which every name holds HTML, with a constant gene, a failed sample and other warnings."""
    folder = tmp_path_factory.mktemp("report")
    values, sheet = simulate_study(genes=300)
    values, sheet = (
        values.rename(index={"g0": GENE}, columns={"s38": SAMPLE}),
        sheet.rename(index={"s38": SAMPLE}),
    )
    values[SAMPLE] = values[SAMPLE].sample(frac=1, random_state=0).to_numpy()
    values.iloc[50] = -5
    symbols = [SYMBOL, "PARP1", "ARL2", *[None] * 295, "KIT /// AR", "AR"]
    ad.AnnData(values.T, var=pd.DataFrame({"symbol": symbols}, values.index)).write_h5ad(
        folder / "study.h5ad"
    )
    sheet = sheet[:-1].replace({"status": {"case": CASE}}).rename(columns={"status": LABEL}).assign(lab="one")
    sheet.to_csv(folder / "sheet.csv")
    words = [
        "run",
        folder / "study.h5ad",
        "--samples",
        folder / "sheet.csv",
        "--label",
        LABEL,
        "--positive",
        CASE,
    ]
    with redirect_stderr(io.StringIO()) as messages, redirect_stdout(io.StringIO()):
        status = main([*words, "--batch", "lab", "--covariate", "age", "--stability", "--out", folder])
    assert status == 0, messages.getvalue()
    (folder / "messages.txt").write_text(messages.getvalue())
    return folder
