"""Does it predict and select as its papers say? Held-out AUC, and causal genes found."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score

import genonorm as gn

from . import cohorts

FIXED_TARGETS = ("gaussian", "uniform", "exponential", "cauchy", "bigaussian")


def split_auc(adata, **options: object) -> float:
    """A very large gamma holds the anchored target at its start, which leaves plain ridge regression."""
    train, y = adata.obs["train"].to_numpy(), adata.obs["label"].to_numpy()
    model = gn.models.Suquan(**options).fit(adata.X[train], y[train])
    return roc_auc_score(y[~train], model.decision_function(adata.X[~train]))


def suquan_simulation(seeds: int = 3) -> Iterator[dict]:
    """The authors' simulation at p = 1000 and n = 2000, with alpha chosen on the training samples."""
    for start in ("cauchy", "exponential"):
        rows = []
        for seed in range(seeds):
            adata = gn.datasets.simulate_suquan(corruption=start, rng=seed)
            row = {
                "true": split_auc(adata, start="gaussian", gamma=1e9),
                "wrong": split_auc(adata, gamma=1e9),
            }
            settings = [(method, n_iter) for method in ("bnd", "spav") for n_iter in (1, 3)]
            rows.append(row | {f"{m}_{k}_passes": split_auc(adata, method=m, n_iter=k) for m, k in settings})
        yield {"start": start, "runs": seeds} | pd.DataFrame(rows).mean().to_dict()


def cifar() -> Iterator[dict]:
    """Airplane against horse, on the standard split."""
    adata = cohorts.load("cifar10_airplane_horse")
    settings = {name: {"start": name, "gamma": 1e9} for name in ("median", *FIXED_TARGETS)}
    settings |= {"svd": {"method": "svd"}} | {
        f"bnd, n_iter={k}": {"method": "bnd", "n_iter": k} for k in (1, 2, 3)
    }
    for name, options in settings.items():
        yield {"method": name, "auc": split_auc(adata, **options)}
    train, y, pixels = adata.obs["train"].to_numpy(), adata.obs["label"].to_numpy(), adata.X / 255
    plain = RidgeClassifierCV(np.logspace(-1, 5, 13)).fit(pixels[train], y[train])
    yield {
        "method": "raw pixels, ridge",
        "auc": roc_auc_score(y[~train], plain.decision_function(pixels[~train])),
    }


def default_suquan() -> Iterator[dict]:
    """The default SUQUAN against the median target, with patients kept whole where they repeat."""
    for name in cohorts.EXPRESSION:
        adata = cohorts.load(name)
        groups = "PatientID" if "PatientID" in adata.obs else None
        summary = gn.evaluate.compare(
            adata, methods=["median", "suquan"], groups=groups, n_repeats=10
        ).summary()
        yield {"cohort": name, "median": summary["auc"]["median"]} | summary.loc["suquan"].drop(
            "accuracy"
        ).to_dict()


def noise(seeds: int = 200) -> Iterator[dict]:
    """Every normalisation and selector on labels that have nothing to do with the genes."""
    methods = ["raw", "mean", "median", *FIXED_TARGETS, "suquan", "suquan-svd", "suquan-bnd", "suquan-spav"]
    aucs = []
    for seed in range(seeds):
        adata = gn.datasets.simulate_confounded(90, 500, n_causal=0, confounding=0, model="authors", rng=seed)
        results = (
            gn.evaluate.compare(adata, methods=methods, n_repeats=1),
            gn.evaluate.compare_selectors(adata, n_repeats=1),
        )
        aucs.append(pd.concat([result.summary()["auc"] for result in results]))
    for method, values in pd.DataFrame(aucs).items():
        yield {"method": method, "auc": values.mean(), "standard_error": values.sem(), "runs": seeds}


def selection(seeds: int = 50) -> Iterator[dict]:
    """In the confounded simulation: the first genes to get a weight, and how they follow the confounder."""
    models = {
        "correlated probit": (gn.models.CorrelatedProbit, {}),
        "structure=False": (gn.models.CorrelatedProbit, {"structure": False}),
        "LMM-Lasso": (gn.models.LMMLasso, {}),
        "sparse probit": (gn.models.SparseProbit, {}),
    }
    rows = []
    for seed in range(seeds):
        adata = gn.datasets.simulate_confounded(rng=seed)
        causal, u = adata.var["causal"].to_numpy(), adata.obs["confounder"].to_numpy()
        following = np.abs((u - u.mean()) @ adata.X) / (len(u) * u.std())
        for name, (estimator, options) in models.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", gn.ConfoundingWarning)
                five, ten = (
                    estimator(n_genes=k, **options).fit(adata.X, adata.obs["label"]) for k in (5, 10)
                )
            rows.append(
                {
                    "model": name,
                    "causal_in_first_five": causal[five.coef_ != 0].sum() / 5,
                    "causal_in_top_five_z": causal[np.argsort(-np.abs(five.z_))[:5]].mean(),
                    "first_ten_with_confounder": following[ten.coef_ != 0].mean(),
                }
            )
    for row in pd.DataFrame(rows).groupby("model", sort=False).mean().reset_index().to_dict("records"):
        yield row | {"runs": seeds}
