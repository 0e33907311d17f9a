# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Breast cancer relapse
#
# Which normalisation best predicts relapse within six years? Le Morvan and Vert (2017) compared ten on four
# cohorts from GEO, all on the HG-U133A array. This runs the same ten, and genonorm's default, `"suquan"`. It then
# trains a signature on one cohort and follows the patients of the other three.
#
# RMA needs the probes, so the cohorts' CEL files are downloaded, once. They are large. `GENONORM_QUICK=1` takes
# the same files and fewer folds. If `GENONORM_TEST_DATA` is set, nothing is downloaded: part of one cohort
# in that folder is used, and three other breast cohorts there stand in for the series that validate it.

# %%
import os
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import genonorm as gn

QUICK = os.environ.get("GENONORM_QUICK") == "1"
TEST_DATA = os.environ.get("GENONORM_TEST_DATA")
MIRROR = os.environ.get("GENONORM_GEO_URL") or os.environ.get("GENONORM_LAYOUT_URL")
COMPARABLE = not (QUICK or TEST_DATA or MIRROR)


def part_of_gse2034():
    adata = ad.read_h5ad(Path(TEST_DATA, "cohorts", "GSE2034_top1000.h5ad"))
    gn.pp.log2(adata)
    return ad.AnnData(adata.layers["log2"], obs=adata.obs, var=adata.var, uns={"label": "relapse_6y"})


if TEST_DATA:
    source = "1,000 probe sets of GSE2034, from GENONORM_TEST_DATA"
    loaders = {"GSE2034 (part)": part_of_gse2034}
else:
    source = "a mirror in place of GEO, which may hold anything" if MIRROR else "CEL files from GEO"
    loaders = {
        "GSE1456": lambda: gn.datasets.gse1456(raw=True),
        "GSE2034": lambda: gn.datasets.gse2034(raw=True),
        "GSE2990": lambda: gn.datasets.gse2990(raw=True),
        "GSE4922": lambda: gn.datasets.gse4922(raw=True),
    }
caption = f"Data: {source}{'; quick mode' if QUICK else ''}"
print(f"{caption}.")

# %% [markdown]
# ## Cross-validate every normalisation
#
# All methods share the folds, and each is followed by ridge logistic regression. The target, RMA's fit and the
# penalty come from the training fold alone. With CEL files, `"raw"` is each probe set's median log2 probe value,
# and the quantile methods start from it.
#
# The loop also fits SUQUAN on each whole cohort. That is only to draw its targets, and is never scored.

# %%
PUBLISHED_METHODS = ["raw", "rma", "cauchy", "exponential", "uniform", "gaussian", "median"]
PUBLISHED_METHODS += ["suquan-svd", "suquan-bnd", "suquan-spav"]
METHODS = [*PUBLISHED_METHODS, "suquan"]

comparisons, targets = {}, {}
for cohort, load in loaders.items():
    adata = load()
    label = adata.obs["relapse_6y"]
    print(f"{cohort}: {label.count()} labelled, {label.sum():.0f} with relapse, {adata.n_vars:,} probe sets.")
    methods = ["median", *(name for name in METHODS if name != "median")]  # the first is the reference
    if "probes" not in adata.obsm:
        print("These data have no probes, so RMA is left out, and 'raw' is log2 of the deposited values.")
        methods.remove("rma")
    comparisons[cohort] = gn.evaluate.compare(adata, methods=methods, cv=3, n_repeats=1 if QUICK else 5)

    for method in ("svd", "bnd", "spav", "anchored"):
        gn.pp.suquan(adata, method=method)
        targets[cohort, method] = gn.get.model(adata, "suquan")

# %% [markdown]
# ## Beside the published table
#
# The published figures are the authors' AUC, in per cent. Their folds and preprocessing are not these, so even a
# full run will not match them to the digit.

# %%
published = pd.DataFrame(
    {
        "GSE1456": [65.94, 68.73, 59.56, 68.86, 68.72, 69.00, 69.06, 57.60, 71.44, 69.60],
        "GSE2034": [74.52, 75.42, 61.91, 74.53, 75.22, 76.45, 74.92, 52.61, 70.50, 76.11],
        "GSE2990": [57.01, 60.43, 54.72, 61.25, 56.25, 58.66, 59.72, 52.51, 59.22, 59.94],
        "GSE4922": [58.52, 58.86, 55.24, 58.81, 55.66, 60.01, 59.18, 52.39, 61.82, 61.41],
    },
    index=PUBLISHED_METHODS,
)
measured = pd.DataFrame({cohort: 100 * result.summary()["auc"] for cohort, result in comparisons.items()})
tables = {"this run": measured, "published": published}
tables = {name: table.assign(mean=table.mean(axis=1)).reindex(METHODS) for name, table in tables.items()}

if COMPARABLE:
    beside = pd.concat(tables, axis=1).swaplevel(axis=1)[[*published, "mean"]]
    print(beside.round(1).to_string(na_rep="-"))
else:
    print(f"{caption}.\nThis run is not a reproduction: do not read one table against the other.")
    for name, table in tables.items():
        print(f"\n{name.capitalize()}:\n{table.round(1).to_string(na_rep='-')}")

# %% [markdown]
# ## Are the differences real?
#
# A table of means hides the noise. Each bar is the 95% interval of the paired difference from the median target,
# and one that crosses the dashed line shows no clear difference.

# %%
columns = min(2, len(comparisons))
rows = len(comparisons) // columns
figure, axes = plt.subplots(
    rows, columns, figsize=(6.2 * columns, 4.4 * rows), squeeze=False, layout="constrained"
)
for (cohort, comparison), ax in zip(comparisons.items(), axes.flat, strict=True):
    gn.pl.comparison(comparison, ax=ax).set_xlabel(f"Held-out AUC, {cohort}")
figure.suptitle(caption, fontsize="medium")
plt.show()

# %% [markdown]
# ## The learned targets
#
# Each is drawn over the median target, on the same scale.

# %%
figure, axes = plt.subplots(
    len(loaders), 4, figsize=(11, 0.8 + 2.2 * len(loaders)), sharex=True, squeeze=False, layout="constrained"
)
for ((cohort, method), model), ax in zip(targets.items(), axes.flat, strict=True):
    quantiles = np.arange(1, len(model.target_) + 1) / (len(model.target_) + 1)
    ax.plot(quantiles, model.target_, color="#0072B2", label="Learned")
    ax.plot(quantiles, model.start_, color="#555555", linestyle="--", linewidth=1, label="Median")
    ax.set_title(f"{cohort}, {method}", fontsize="medium")
axes[0, -1].legend()
figure.supxlabel("Rank, as a quantile", fontsize="medium")
figure.supylabel("Target value", fontsize="medium")
figure.suptitle(caption, fontsize="medium")
plt.show()

# %% [markdown]
# ## Train on GSE2034, and validate on the others
#
# A *signature* is SUQUAN with its ridge classifier, frozen. It is fitted on the values that GSE2034 deposited,
# and then scores patients from other hospitals, whose arrays were processed in other ways. That shifts each gene,
# so each cohort is aligned to the training one, which assumes a similar share of relapses.
#
# The AUC is over the patients whose outcome at six years is known. The survival curves hold everyone who was
# followed. The cohorts do not all count the same event, and GSE2990 and GSE4922 share patients from Uppsala, so
# they are not two independent confirmations.


# %%
def stand_in(file, outcome):
    """A cohort on another platform, with the columns that the loaders give."""
    cohort = ad.read_h5ad(Path(TEST_DATA, "validation", f"breast_{file}.h5ad"))
    years, event = cohort.obs[f"{outcome}_months"] / 12, cohort.obs[f"{outcome}_event"]
    early = (event == 1) & (years <= 6)
    cohort.obs = pd.DataFrame(
        {
            "time_years": years,
            "event": event,
            "relapse_6y": early.astype("boolean").where(early | (years > 6)),
        }
    )
    return cohort


if TEST_DATA:
    training = part_of_gse2034()
    gn.io.add_symbols(training, Path(TEST_DATA, "geo", "GPL96.txt.gz"))
    others = {
        "van 't Veer 2002, metastasis": stand_in("vantveer2002", "dmfs"),
        "Sotiriou 2003, relapse": stand_in("sotiriou2003", "rfs"),
        "SCAN-B, death": stand_in("gse96058_scanb", "os"),
    }
    source = (
        "1,000 probe sets of GSE2034, then three cohorts that are not the paper's, from GENONORM_TEST_DATA"
    )
else:
    training = gn.datasets.gse2034()
    others = {name: getattr(gn.datasets, name.lower())() for name in ("GSE1456", "GSE2990", "GSE4922")}
    source = "a mirror in place of GEO, which may hold anything" if MIRROR else "deposited values from GEO"
caption = f"Data: {source}"

gn.tl.signature(training)
signature = gn.get.model(training, "signature")
print(f"{caption}.\nCross-validated AUC within GSE2034: {signature.cv_auc_:.2f}")

figure, axes = plt.subplots(2, 2, figsize=(11, 9), layout="constrained")
validations = {}
for (name, cohort), ax in zip(others.items(), axes.flat[1:], strict=True):
    validations[name] = gn.evaluate.validate(
        signature, cohort, "relapse_6y", align="cohort", time="time_years", event="event"
    )
    print(f"\n{name}\n{validations[name]}")
    gn.pl.survival(validations[name], ax=ax).set(xlabel=f"Years; {name}", ylabel="Share without the event")
gn.pl.roc(validations, ax=axes[0, 0])
figure.suptitle(caption, fontsize="medium")
plt.show()
