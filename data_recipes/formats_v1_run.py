"""Write tests/formats_v1_run, a whole run as it is saved. It was written once, and is never remade."""

import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn


def cohort(n: int, seed: int) -> ad.AnnData:
    rng, means = np.random.default_rng(seed), np.random.default_rng(0).normal(7, 2, 110)
    values = rng.normal(means, 0.4, (n, 110)) + np.outer(rng.normal(size=n), np.resize([0.3, -0.3], 110))
    values[::2, :2] += [1, -1]
    obs = {"group": np.resize(["ill", "well", "ill", "latent"], n), "site": np.resize(["a", "b", "c"], n)}
    return ad.AnnData(rng.poisson(2**values), obs=pd.DataFrame(obs, [f"{seed}_{i}" for i in range(n)]))


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    result, new = (
        gn.run(cohort(30, 1), "group", positive="ill", negative=["well", "latent"], batch="site"),
        cohort(4, 2),
    )
    result.adata.write_h5ad(folder / "result.h5ad", compression="gzip")
    result.genes.to_csv(folder / "genes.csv")
    new.to_df().T.to_csv(folder / "new.csv")
    expected = {model: result.predict(new, model=model)["probability"] for model in ("signature", "selector")}
    new.obs.assign(**expected).to_csv(folder / "new_samples.csv")
