"""Write what a release saves, so that later ones can be tested on it: ``python -m data_recipes.stored_results FOLDER``.

Run it once for each format version, into a new folder of tests/stored, with the release that writes that version.
The arrays are a corner of the shipped leukaemia cohort, and everything else is simulated.
"""

import json
import lzma
import sys
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn
from genonorm.models._state import FORMAT_VERSION

from .formats_v1 import small_arrays
from .formats_v1_run import cohort


def leukaemia() -> ad.AnnData:
    whole = gn.datasets.leukemia()
    genes = whole.var["symbol"].eq("ABL1") | (np.arange(whole.n_vars) % 100 == 0)
    part = whole[whole.obs["bcr_abl"].notna(), genes][:44].copy()
    return ad.AnnData(
        part.X, obs=part.obs[["bcr_abl", "sex", "age"]].astype({"bcr_abl": bool}), var=part.var[["symbol"]]
    )


def followed_up(seed: int, n: int) -> ad.AnnData:
    """Three groups that differ in the first 20 genes, which also set the hazard."""
    rng, group, symbols = np.random.default_rng(seed), np.arange(n) % 3, [f"GENE{j}" for j in range(120)]
    values = rng.normal(np.linspace(5, 11, 120), 0.4, (n, 120)) + np.outer(group, np.arange(120) < 20) / 2
    obs = {"group": np.array(list("ABC"))[group], "age": rng.uniform(30, 80, n), "died": rng.random(n) < 0.8}
    obs["months"] = rng.exponential(40 / 4.0**group)
    samples = pd.DataFrame(obs, [f"{seed}_{i}" for i in range(n)])
    return ad.AnnData(values, obs=samples, var=pd.DataFrame({"symbol": symbols}, symbols))


def runs() -> dict[str, tuple[gn.Result, ad.AnnData | None]]:
    """Each with the new samples that it predicts, if it can."""
    arrays, study = leukaemia(), followed_up(1, 45)
    found = {
        "arrays": (gn.run(arrays[:40].copy(), "bcr_abl"), arrays[40:].copy()),
        "counts": (gn.run(cohort(24, 3), "group", positive="ill", negative=["well", "latent"]), cohort(4, 4)),
        "formula": (gn.run(study, design="~ group + age", contrast="group[C] - group[A]"), None),
        "slope": (gn.run(study, design="~ group + age", contrast="age"), None),
        "any_difference": (gn.run(study, design="~ group", contrast="group"), None),
    }
    if FORMAT_VERSION >= 2:
        sets = {f"set {start}": list(study.var_names[start : start + 20]) for start in range(0, 120, 20)}
        found["comparisons"] = gn.run(study, "group", pathways=sets), None
        found["survival"] = gn.run(study, time="months", event="died", pathways=sets), followed_up(2, 4)
    return found


def write_runs(folder: Path) -> None:
    for name, (result, new) in runs().items():
        (home := folder / name).mkdir()
        result.adata.write_h5ad(home / "result.h5ad")
        result.genes.to_csv(home / "genes.csv.gz")
        facts = {"listed": {step: int(count) for step, count in result.summary()["listed"].items()}}
        if FORMAT_VERSION >= 2:
            facts |= {"list": result.list_name, "comparisons": list(result.comparisons)}
            if result.pathways is not None and len(result.pathways):
                result.pathways.to_csv(home / "pathways.csv.gz")
        (home / "facts.json").write_text(json.dumps(facts) + "\n")
        if new is not None:
            new.write_h5ad(home / "new.h5ad")
            for model in {"signature", "selector"} if name != "survival" else {"signature"}:
                result.predict(new, model=model).to_csv(home / f"predicted_by_{model}.csv", index=False)


def write_models(folder: Path) -> None:
    folder.mkdir()
    study, new = followed_up(5, 30), followed_up(6, 4).to_df()
    X, y = study.to_df(), study.obs["group"] == "C"
    new.to_csv(folder / "new.csv")
    expected = {}
    for model in (
        gn.models.QuantileNormalizer("median"),
        gn.models.Suquan(),
        gn.models.Signature(),
        gn.models.CorrelatedProbit(lambda1=1.0, n_genes=3),
        gn.models.SparseProbit(n_genes=3),
        gn.models.GPClassifier(lambda1=1.0),
        gn.models.LMMLasso(lambda1=1.0, n_genes=3),
    ):
        model.fit(X, y).save(folder / f"{type(model).__name__}.npz")
        expected[type(model).__name__] = (getattr(model, "predict_proba", None) or model.transform)(new)
    np.savez_compressed(folder / "expected.npz", **expected)
    gn.pp.rma(arrays := small_arrays())
    gn.get.model(arrays, "rma").save(folder / "RMA.npz")
    arrays.write_h5ad(folder / "arrays.h5ad")


def main(folder: Path) -> None:
    folder.mkdir(parents=True)  # a folder that exists is never written again
    ad.settings.allow_write_nullable_strings = True
    with warnings.catch_warnings(action="ignore"):
        write_runs(folder)
        write_models(folder / "models")
    for file in folder.rglob("*.h5ad"):  # most of a small HDF5 file is padding
        file.with_suffix(".h5ad.xz").write_bytes(lzma.compress(file.read_bytes()))
        file.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
