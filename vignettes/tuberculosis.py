# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tuberculosis in blood
#
# Mandt et al. (2017) predicted active tuberculosis from the blood arrays of Berry et al. (2010), GSE19491. They
# asked how accuracy grows with the training set, and how closely the selected genes follow the main axis of the
# kinship. The loader's 103 cases and 40 controls match the authors' counts; that they are the same samples is
# inferred from that. The last part takes a signature from this cohort to others, on other platforms.
#
# The series are downloaded once. `GENONORM_QUICK=1` takes fewer splits and methods. If `GENONORM_TEST_DATA` is
# set, the cohorts in that folder are used and nothing is downloaded.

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
MIRROR = os.environ.get("GENONORM_GEO_URL")

if TEST_DATA:
    source = "part of GSE19491, by gene, from GENONORM_TEST_DATA"
    adata = ad.read_h5ad(Path(TEST_DATA, "cohorts", "berry_array_119.h5ad"))
    adata = adata[adata.obs["paper143"]].copy()
    adata.obs["patient"], adata.uns["label"] = adata.obs["PatientID"], "tb"
else:
    source = "a mirror in place of GEO, which may hold anything" if MIRROR else "GSE19491, from GEO"
    adata = gn.datasets.tuberculosis()
    adata = adata[adata.obs["tb"].notna()].copy()

gn.pp.quantile_normalize(adata, target="median", key_added="normalized")

caption = f"Data: {source}{'; quick mode' if QUICK else ''}"
print(f"{caption}.\n{adata.n_obs} samples, {adata.obs['tb'].sum()} of them cases, by {adata.n_vars:,} genes.")
if QUICK or TEST_DATA or MIRROR:
    print("This run is not a reproduction of the published experiment.")

# %% [markdown]
# The median target is taken from all the samples at once. It uses no labels, and every model gets the same values.
#
# ## What the kinship holds
#
# The cohort mixes whole blood with sorted cells, and some patients gave several samples.

# %%
gn.tl.kinship(adata, layer="normalized")
gn.pl.kinship(adata, color="cell_type").figure.suptitle(caption, fontsize="small")
plt.show()

# %% [markdown]
# ## Accuracy against training size
#
# `groups="patient"` keeps each patient's samples on one side of a split. Without it, a model could score by
# recognising the patient. The classes are unequal, so the accuracy to beat is that of always naming the larger.

# %%
sizes = [round(share * adata.n_obs) for share in ((0.4, 0.7) if QUICK else (0.3, 0.4, 0.5, 0.6, 0.7))]
comparison = gn.evaluate.compare_selectors(
    adata, layer="normalized", groups="patient", train_size=sizes, cv=3, n_repeats=1 if QUICK else 10
)
summary = comparison.summary()
print(summary.round(3).to_string())

COLORS = ["#0072B2", "#D55E00", "#009E73", "#E69F00"]
figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4.4), layout="constrained")
for method, color, marker in zip(summary.index.unique("method"), COLORS, "os^D", strict=True):
    left.plot(summary.loc[method, "accuracy"], color=color, marker=marker, label=method)
majority = adata.obs["tb"].value_counts(normalize=True).max()
left.axhline(majority, color="#555555", linestyle="--", linewidth=0.8, label="always the larger class")
left.set(xlabel="Training samples", ylabel="Held-out accuracy", xticks=sizes)
left.legend(fontsize="small")
gn.pl.comparison(comparison, ax=right)
figure.suptitle(caption, fontsize="medium")
plt.show()

# %% [markdown]
# ## Do the selected genes follow the kinship?
#
# Each sparse model picks the same number of genes from all the samples. A gene that is strongly correlated with
# the kinship's first eigenvector may be standing in for that structure. The curves are running means, from the
# largest weight down. `structure=False` is the authors' model, and `structure=True` is genonorm's default.
#
# A `ConfoundingWarning` here says that a model's kinship alone tells cases from controls. Bear in mind that it
# leaves out one sample at a time, so a patient's other samples help it.

# %%
N_SELECTED = 15
MODELS = {
    "Correlated probit": gn.models.CorrelatedProbit(n_genes=N_SELECTED),
    "Sparse probit": gn.models.SparseProbit(n_genes=N_SELECTED),
    "Correlated probit, structure=False": gn.models.CorrelatedProbit(n_genes=N_SELECTED, structure=False),
    "LMM-Lasso": gn.models.LMMLasso(n_genes=N_SELECTED),
}
values = adata.to_df("normalized")
values = values.loc[:, values.std() > 0]
first_axis = pd.Series(np.linalg.eigh(adata.obsp["kinship"]).eigenvectors[:, -1], adata.obs_names)
correlations = values.corrwith(first_axis).abs()

figure, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
print(f"Mean |correlation| with the first eigenvector\n{correlations.mean():.2f}  All genes")
for (name, model), color in zip(MODELS.items(), ["#0072B2", "#D55E00", "#56B4E9", "#E69F00"], strict=True):
    weights = pd.Series(model.fit(values, adata.obs["tb"].astype(bool)).coef_, values.columns).abs()
    selected = correlations[weights[weights > 0].sort_values(ascending=False).index]
    ax.plot(range(1, len(selected) + 1), selected.expanding().mean(), color=color, marker=".", label=name)
    print(f"{selected.mean():.2f}  {name}, {len(selected)} genes")
ax.axhline(correlations.mean(), color="#555555", linestyle="--", linewidth=0.8, label="All genes")
ax.set(xlabel="Selected genes, largest weight first", ylabel="Mean |correlation| with the first eigenvector")
ax.set(ylim=(0, None), xticks=range(1, N_SELECTED + 1, 2))
ax.legend(fontsize="small")
figure.suptitle(caption, fontsize="medium")
plt.show()

# %% [markdown]
# ## The gene list
#
# Sparse weights are for predicting. The evidence for a gene comes from the score test. With `groups="patient"`,
# a patient's samples do not count as independent evidence. A list that shrinks with it was leaning on the repeats.

# %%
print(f"{caption}.")
for groups in ("none", "patient"):
    gn.tl.correlated_probit(adata, layer="normalized", groups=groups, predictor=False)
    print(f"\nWith {groups=}, {len(gn.get.top_genes(adata, fdr=0.1))} gene(s) pass FDR 0.1. The five best:")
    best = gn.get.top_genes(adata, n=5)[["symbol", "z", "qvalue", "z_unadjusted", "confounding"]]
    print(best.to_string(float_format="{:.3g}".format))

# %% [markdown]
# ## Other cohorts, other platforms
#
# Accuracy within one cohort says little about the next. A *signature* is a frozen normalisation and a ridge
# classifier on all genes, which it finds on another platform by their symbols. It is fitted here on the whole
# blood, and tested on cohorts that it has never seen. Patients with other diseases are left out, which makes the
# task easier than it is in a clinic.


# %%
def tuberculosis_against_controls(cohort):
    """Label the samples by the first column that names both groups, and say which that was."""
    for name, values in cohort.obs.astype(str).items():
        cases = values.str.match(r"(?i)(active |pulmonary )?(p?tb|tuberculosis)(?![a-z])")
        controls = values.str.match(r"(?i)healthy|control|ltbi")
        if cases.any() and controls.any():
            print(f"  {cases.sum()} cases and {controls.sum()} controls, by the column {name!r}")
            cohort.obs["tb"], cohort.uns["label"] = cases, "tb"
            return cohort[cases | controls].copy()
    raise ValueError(f"No column names both groups. Look in {list(cohort.obs)}, and use pp.set_label.")


def on_a_log_scale(cohort):
    if np.nanmax(cohort.X) < 100:
        return cohort
    if (np.round(cohort.X) == cohort.X).all():
        gn.pp.filter_counts(cohort)
        values = gn.pp.log_cpm(cohort, copy=True).layers["log_cpm"]
    else:
        values = gn.pp.log2(cohort, copy=True).layers["log2"]
    return ad.AnnData(values, obs=cohort.obs, var=cohort.var, uns={"label": "tb"})


PLATFORMS = {"GSE42825": "GPL10558", "GSE34608": "GPL6480"}  # Illumina and Agilent arrays
others = {}
for series in [*PLATFORMS, "GSE101705"] if TEST_DATA else PLATFORMS:  # the third is RNA-seq
    print(series)
    if TEST_DATA:
        cohort = ad.read_h5ad(Path(TEST_DATA, "validation", f"tb_{series.lower()}.h5ad"))
    else:
        cohort = gn.io.read_geo(series, platform=PLATFORMS[series])
    others[series] = on_a_log_scale(tuberculosis_against_controls(cohort))
origin = "GENONORM_TEST_DATA" if TEST_DATA else "a mirror in place of GEO" if MIRROR else "GEO"
caption = f"Data: GSE19491, then {', '.join(others)}, from {origin}{'; quick mode' if QUICK else ''}"

blood = adata[adata.obs["cell_type"].str.lower() == "whole blood"].copy()
gn.tl.signature(blood, groups="patient")
signature = gn.get.model(blood, "signature")
print(f"{caption}.\nCross-validated AUC on {blood.n_obs} samples of whole blood: {signature.cv_auc_:.2f}")

# %% [markdown]
# Each platform moves each gene by its own amount, and genonorm warns of that. The ranking of the patients
# survives it, so the curves are good. The calls, which are the dots, may not. `align="cohort"` gives each gene the
# training mean and spread. It assumes a similar share of cases, and these cohorts have fewer than the training one.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 5.2), layout="constrained")
for ax, align, title in zip(
    axes, (None, "cohort"), ("Each sample alone", "Aligned as a cohort"), strict=True
):
    validations = {
        name: gn.evaluate.validate(signature, cohort, align=align) for name, cohort in others.items()
    }
    gn.pl.roc(validations, ax=ax).set_title(title)
figure.suptitle(caption, fontsize="small")
plt.show()
print(validations["GSE42825"])

# %% [markdown]
# ## Every pair of studies, and each left out
#
# Pooling studies, each standardised by itself, usually travels better than any one of them.

# %%
table = gn.evaluate.across_studies(
    {"GSE19491": blood} | others, methods=["signature"] if QUICK else ["signature", "selector"]
)
scores = ["auc", "balanced_accuracy", "aligned_balanced_accuracy"]
print(f"{caption}.\n{table.groupby(['method', 'design'], sort=False)[scores].mean().round(2).to_string()}")
