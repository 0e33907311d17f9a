"""How well a classifier carries from one real cohort to another, on other platforms.

Needs $GENONORM_TEST_DATA, and R with glmnet for `glmnet`.
"""

import os
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import genonorm as gn

from .measure import best_of, rscript

TASKS = {
    "tuberculosis": ("cohorts/berry_rnaseq_101", *(f"validation/tb_gse{n}" for n in (101705, 34608, 42825))),
    "ER status": tuple(
        f"validation/breast_{name}" for name in ("gse96058_scanb", "sotiriou2003", "vantveer2002")
    ),
}
# The breast cohorts again, with a far weaker signal: whether the event that each one followed came within six years.
OUTCOME = "outcome"
_ENDPOINTS = ("os", "rfs", "dmfs")
Row = dict[str, Any]

_GLMNET = """
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[1]
read <- function(name, rows) matrix(readBin(file.path(folder, name), "double", 1e8), rows, byrow = TRUE)
y <- read("y", {n})[, 1]; w <- read("weights", {n})[, 1]; X <- read("train", {n}); new <- read("test", {m})
set.seed(0)
folds <- integer(length(y)); folds[order(y, runif(length(y)))] <- rep_len(1:5, length(y))
fit <- suppressWarnings(cv.glmnet(X, y, weights = w, family = "binomial", alpha = {alpha}, foldid = folds,
                                  nlambda = 20, standardize = FALSE))
cat(predict(fit, new, s = "lambda.min"), "\\n")
"""


@cache
def studies(task: str) -> dict[str, ad.AnnData]:
    """The labelled samples, with log values in X. Tuberculosis is PTB against LTBI and Control."""
    if not (folder := os.environ.get("GENONORM_TEST_DATA")):
        raise SystemExit("Set GENONORM_TEST_DATA to the folder that holds cohorts/ and validation/.")
    warnings.simplefilter("ignore", gn.errors.DataWarning)  # every pair is shifted
    loaded = {}
    for number, name in enumerate(TASKS["ER status" if task == OUTCOME else task]):
        adata = ad.read_h5ad(Path(folder, f"{name}.h5ad"))
        if task == OUTCOME:
            later = adata.obs[f"{_ENDPOINTS[number]}_months"] > 72
            case = adata.obs[f"{_ENDPOINTS[number]}_event"].eq(1) & adata.obs[
                f"{_ENDPOINTS[number]}_months"
            ].le(72)
            known = case | later
        else:
            status = adata.obs["TBStatus" if task == "tuberculosis" else "er"]
            case, known = status.isin(["PTB", "positive"]), status.notna() & (status != "OD")
        adata.obs["case"], adata.uns["label"] = case, "case"
        adata = adata[known].copy()
        if np.nanmax(adata.X) > 1000:
            gn.pp.filter_counts(adata)
            gn.pp.log_cpm(adata)
            adata = ad.AnnData(adata.layers["log_cpm"], obs=adata.obs, var=adata.var, uns={"label": "case"})
        loaded[Path(name).name] = adata
    return loaded


def _designs(task: str) -> Iterator[tuple[str, list[str], str]]:
    names = list(studies(task))
    yield from (("pair", [train], test) for train, test in permutations(names, 2))
    yield from (("left out", [name for name in names if name != test], test) for test in names)


@cache
def _merged(task: str, names: tuple[str, ...]) -> ad.AnnData:
    merged = gn.pp.merge_studies({name: studies(task)[name] for name in names})
    return merged[:, merged.var["expressed"]].copy() if "expressed" in merged.var else merged


def _split(task: str, train: list[str], test: str) -> tuple[ad.AnnData, ad.AnnData]:
    merged = _merged(task, tuple(sorted([*train, test])))
    return merged[merged.obs["study"] != test].copy(), merged[merged.obs["study"] == test].copy()


def _summary(table: pd.DataFrame) -> list[Row]:
    columns = {"fits": ("auc", "size"), "mean AUC": ("auc", "mean"), "worst AUC": ("auc", "min")}
    columns |= {
        name.replace("_", " "): (name, "mean")
        for name in ("balanced_accuracy", "aligned_auc", "aligned_balanced_accuracy", "weight_found")
        if name in table
    }
    return (
        table.groupby(["task", "design", "method"], sort=False)
        .agg(**columns)
        .reset_index()
        .to_dict("records")
    )


def _across(methods: list[str]) -> list[Row]:
    tables = [gn.evaluate.across_studies(studies(task), methods=methods).assign(task=task) for task in TASKS]
    return _summary(pd.concat(tables))


def signature() -> list[Row]:
    """SUQUAN's learned target beside two fixed ones, on the genes that the studies of each fit share."""
    return _across(["signature", "median", "gaussian"])


def selector() -> list[Row]:
    return _across(["selector"])


def as_saved() -> list[Row]:
    """As a user would: fit once on all of a study's own probes, then validate on whatever another one has."""
    rows = []
    for task in TASKS:
        for name, train in studies(task).items():
            model = gn.get.model(gn.tl.signature(train, copy=True), "signature")
            for test in (adata for other, adata in studies(task).items() if other != name):
                alone, aligned = (
                    gn.evaluate.validate(model, test, align=align) for align in (None, "cohort")
                )
                rows.append(
                    {"task": task, "design": "pair", "method": "signature, as saved", "auc": alone.auc}
                    | {"balanced_accuracy": alone.balanced_accuracy, "aligned_auc": aligned.auc}
                    | {"aligned_balanced_accuracy": aligned.balanced_accuracy}
                    | {"withheld": alone.predictions["probability"].isna().sum()}
                    | {key: alone.facts[key] for key in ("weight_found", "shifted")}
                )
    print(f"{sum(row['shifted'] for row in rows)} of {len(rows)} pairs were reported as shifted.")
    print(f"{sum(row['withheld'] for row in rows)} samples were not scored.")
    return _summary(pd.DataFrame(rows))


def _z_scores(values: np.ndarray, study: np.ndarray) -> np.ndarray:
    groups = pd.DataFrame(values, dtype=float).groupby(study)
    return np.nan_to_num(
        ((values - groups.transform("mean")) / groups.transform("std")).to_numpy(), posinf=0, neginf=0
    )


def _weights(train: ad.AnnData) -> np.ndarray:
    return 1 / train.obs.groupby(["study", "case"], observed=True)["case"].transform("size").to_numpy(float)


def _aligned_row(task: str, design: str, method: str, y: Any, margins: np.ndarray) -> Row:
    scores = {
        "auc": roc_auc_score(y, margins),
        "aligned_balanced_accuracy": balanced_accuracy_score(y, margins > 0),
    }
    return {"task": task, "design": design, "method": method} | scores


def glmnet() -> list[Row]:
    """Ridge and the lasso on each cohort's own z-scores, with equal class weights. z-scores need a cohort."""
    rows = []
    for task in TASKS:
        for design, names, name in _designs(task):
            train, test = _split(task, names, name)
            arrays = {"y": train.obs["case"].to_numpy(float), "weights": _weights(train)}
            arrays |= {
                key: _z_scores(adata.X, adata.obs["study"].to_numpy())
                for key, adata in (("train", train), ("test", test))
            }
            with tempfile.TemporaryDirectory() as folder:
                for key, values in arrays.items():
                    values.tofile(Path(folder, key))
                for method, alpha in (("glmnet ridge", 0), ("glmnet lasso", 1)):
                    margins = rscript(_GLMNET.format(n=train.n_obs, m=test.n_obs, alpha=alpha), Path(folder))
                    rows.append(_aligned_row(task, design, method, test.obs["case"], np.array(margins)))
    return _summary(pd.DataFrame(rows))


def _fit(adata: ad.AnnData, **options: Any) -> gn.models.Signature:
    return gn.models.Signature(cv=False, **options).fit(
        adata.to_df(), adata.obs["case"], study=adata.obs["study"]
    )


def dropped_genes() -> list[Row]:
    """The AUC that is lost by scoring without 40% of the genes, against a signature refitted on the rest."""
    rows, rng = [], np.random.default_rng(0)
    for task in TASKS:
        for _, names, name in (design for design in _designs(task) if design[0] == "pair"):
            train, test = _split(task, names, name)
            model, y = _fit(train), test.obs["case"]
            orders = {
                "random": rng.permutation(train.n_vars),
                "least expressed": np.argsort(train.to_df().mean().to_numpy()),
            }
            for dropped, order in orders.items():
                kept = np.sort(order[round(0.4 * len(order)) :])
                saved, refitted = (
                    roc_auc_score(y, one.decision_function(test[:, kept].to_df()))
                    for one in (model, _fit(train[:, kept]))
                )
                rows.append({"task": task, "dropped": dropped, "saved": saved, "refitted": refitted})
    table = pd.DataFrame(rows).eval("cost = refitted - saved").groupby(["task", "dropped"], sort=False)
    return table.mean().assign(worst_cost=table["cost"].max()).reset_index().to_dict("records")


def _gene_weights(values: np.ndarray, y: np.ndarray, study: np.ndarray) -> dict[str, np.ndarray]:
    """Weights that favour the genes on which the training studies agree."""
    z = _z_scores(values, study)
    effects = np.array([z[(study == one) & y].mean(0) - z[(study == one) & ~y].mean(0) for one in set(study)])
    # Integrative correlation: does a gene go with the same other genes in each study? It uses no labels.
    anchors = np.argsort(-np.nan_to_num(values).var(axis=0))[:300]
    profiles = [z[study == one].T @ z[study == one][:, anchors] for one in set(study)]
    profiles = [one / np.maximum(np.linalg.norm(one, axis=1, keepdims=True), 1e-12) for one in profiles]
    agreement = np.mean([np.sum(one * other, axis=1) for one, other in permutations(profiles, 2)], axis=0)
    return {
        "mean effect (a control, blind to agreement)": np.sqrt(np.abs(effects.mean(axis=0))),
        "same sign in every study": 1.0 * (np.abs(np.sign(effects).sum(axis=0)) == len(effects)),
        "weakest study's effect": np.sqrt(np.maximum(0, np.maximum(effects.min(0), -effects.max(0)))),
        "effects that differ little": 1 / np.sqrt(1 + effects.var(axis=0) / np.median(effects.var(axis=0))),
        "like neighbours in every study": np.maximum(agreement, 0),
    }


def learned_for_transfer() -> list[Row]:
    """With each study left out: does a target, or a weight for each gene, learned between the others pay?"""
    rows = []
    for task in (*TASKS, OUTCOME):
        for design, names, name in (design for design in _designs(task) if design[0] == "left out"):
            train, test = _split(task, names, name)
            y, study = train.obs["case"].to_numpy(bool), train.obs["study"].to_numpy()
            targets = {
                target: gn.models.Signature(target).fit(train.to_df(), y, study=study)
                for target in ("suquan", "median", "gaussian", "uniform", "exponential", "bigaussian")
            }
            models = {"SUQUAN (the default)": targets["suquan"], "median target": targets["median"]}
            models["target that transfers best"] = max(targets.values(), key=lambda model: model.cv_auc_)
            margins = {
                key: model.decision_function(test.to_df(), align="cohort") for key, model in models.items()
            }

            normalizer = gn.models.QuantileNormalizer(targets["suquan"].target_).fit(train.X)
            old, new = normalizer.transform(train.X), normalizer.transform(test.X)
            for key, weights in _gene_weights(old, y, study).items():
                kept = weights > 0
                old_kept, new_kept = (
                    ((part - pd.DataFrame(part).mean().to_numpy()) * weights)[:, kept] for part in (old, new)
                )
                model = gn.models.Signature("none", cv=False).fit(old_kept, y, study=study)
                margins[f"gene weights: {key}"] = model.decision_function(new_kept, align="cohort")
            rows += [
                _aligned_row(task, design, key, test.obs["case"], values) | {"test": name}
                for key, values in margins.items()
            ]
    table = pd.DataFrame(rows)
    gain = table["auc"] - table.groupby(["task", "test"])["auc"].transform("first")
    outcomes = table.assign(wins=gain > 0, losses=gain < 0).groupby(["task", "method"], sort=False)
    return [
        row | counts
        for row, counts in zip(
            _summary(table), outcomes[["wins", "losses"]].sum().to_dict("records"), strict=True
        )
    ]


def checks() -> Iterator[Row]:
    """Fit on half of each cohort. Is the other half left in peace, and is each damaged copy of it named?"""
    rng = np.random.default_rng(0)
    cohorts = {name: adata for task in TASKS for name, adata in studies(task).items()}
    for name, adata in cohorts.items():
        half = rng.permutation(adata.n_obs) % 2 == 0
        model = gn.models.Signature(cv=False).fit(adata[half].to_df(), adata.obs["case"][half])
        new = adata[~half].to_df()
        sound, some = model.assess(new), new[:20]
        damaged = {
            "95% missing": some.mask(rng.random(some.shape) < 0.95),
            "all zero": some.fillna(0) * 0,
            "shuffled": some.sample(frac=1, axis=1, random_state=0).set_axis(some.columns, axis=1),
        }
        yield (
            {"cohort": name, "held out": len(new), "withheld": np.sum(sound.reasons != "")}
            | {"taken as trained on": sound.trained_on.sum(), "shift": sound.facts["shift"]}
            | {"shifted": sound.facts["shifted"]}
            | {
                f"caught: {key}": np.mean(model.assess(values).reasons != "")
                for key, values in damaged.items()
            }
            | {"own samples known, rounded": model.assess(adata[half].to_df().round(2)).trained_on.mean()}
        )


def speed() -> Iterator[Row]:
    """The step that every run takes, with its five folds, against one cv.glmnet on the same leukaemia samples."""
    adata = gn.datasets.leukemia()
    adata = adata[adata.obs["bcr_abl"].notna()].copy()
    ours, _ = best_of(3, lambda: gn.tl.signature(adata))
    with tempfile.TemporaryDirectory() as folder:
        np.c_[adata.obs["bcr_abl"].to_numpy(float), adata.X].tofile(Path(folder, "data"))
        (peer,) = rscript(
            f"""suppressMessages(library(glmnet))
            data <- matrix(readBin(file.path(commandArgs(TRUE)[1], "data"), "double", 1e7), {adata.n_obs}, byrow = TRUE)
            fit <- function() cv.glmnet(data[, -1], data[, 1], family = "binomial", alpha = 0, nfolds = 5, nlambda = 20)
            cat(min(replicate(2, system.time(fit())[["elapsed"]])), "\\n")""",
            Path(folder),
        )
    yield {
        "job": "signature with nested folds",
        "peer": "cv.glmnet",
        "ours (s)": ours,
        "peer (s)": peer,
        "times faster": peer / ours,
    }
