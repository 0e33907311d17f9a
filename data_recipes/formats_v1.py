"""How tests/formats_v1 was made, with `python -m data_recipes.formats_v1`. Do not run it again.

The files there stand for what users saved in format version 1, so every release must open them as they are.
All of their data are simulated. The script refuses to replace them.
"""

import tempfile
from pathlib import Path

import numpy as np

import genonorm as gn
from tests import affymetrix_files as files
from tests.cohorts import confounded

OUT = Path(__file__).parents[1] / "tests" / "formats_v1"


def small_arrays():
    chip = files.make_chip("Small", columns=30, rows=30, sizes=[8] * 40)
    with tempfile.TemporaryDirectory() as name:
        cels = files.write_scans(Path(name, "cel"), chip, files.simulate_scans(chip, 3))
        return gn.io.read_cel(cels, layout=files.write(Path(name, "smallcdf.rda"), files.cdf_rda(chip)))


def main() -> None:
    OUT.mkdir()
    adata = confounded(36, 40, confounding=0.5)
    X, y = adata.to_df(), adata.obs["label"]
    expected = {}
    for model in (gn.models.QuantileNormalizer("median"), gn.models.Suquan()):
        expected[type(model).__name__] = model.fit(X, y).transform(X)
        model.save(OUT / f"{type(model).__name__}.npz")
    for model in (
        gn.models.CorrelatedProbit(lambda1=1.0, n_genes=3),
        gn.models.SparseProbit(n_genes=3),
        gn.models.GPClassifier(lambda1=1.0),
        gn.models.LMMLasso(lambda1=1.0, n_genes=3),
    ):
        expected[type(model).__name__] = model.fit(X, y).predict_proba(X)
        model.save(OUT / f"{type(model).__name__}.npz")
    arrays = small_arrays()
    gn.pp.rma(arrays)
    gn.get.model(arrays, "rma").save(OUT / "RMA.npz")
    arrays.write_h5ad(OUT / "arrays.h5ad")

    gn.pp.log2(adata, floor=0.1)
    gn.pp.quantile_normalize(adata)
    gn.pp.suquan(adata, train="train")
    gn.tl.kinship(adata, layer="suquan")
    gn.tl.kinship(adata, mask_var="control", key_added="controls")
    gn.tl.kinship(adata, kind="group", obs="group", key_added="batch")
    gn.tl.kinship(adata, kind="rbf", obs="age", key_added="ages")
    adata.obsp["mine"] = np.diag(np.arange(1.0, 37))
    keys = ["kinship", "controls", "batch", "ages", "mine"]
    gn.tl.correlated_probit(
        adata, layer="suquan", kinship=keys, lambda1=[0.3] * 5, covariates="age", n_genes=3
    )
    gn.tl.stability_selection(adata, n_pairs=2)
    gn.tl.predict(adata, gn.get.model(adata, "correlated_probit"), layer="suquan")
    adata.write_h5ad(OUT / "result.h5ad")
    gn.get.top_genes(adata).to_csv(OUT / "genes.csv")
    np.savez_compressed(OUT / "expected.npz", **expected)


if __name__ == "__main__":
    main()
