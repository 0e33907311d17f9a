# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Quick start
#
# Which genes set BCR/ABL leukaemia apart from leukaemia with no known abnormality? The answer is known, which
# makes it a good first test: the disease is defined by a fusion that involves the gene ABL1. The cohort
# (Chiaretti et al., 2004) ships with genonorm, so nothing is downloaded.
#
# ## In one call

# %%
import genonorm as gn

cohort = gn.datasets.leukemia()
result = gn.run(cohort)
print(result.to_string())

# %% [markdown]
# `result.listed` is the list to report, at a false discovery rate (FDR) of 0.1: one gene in ten is expected to be
# false. `result.pathways` has its pathways, and `result.save("results")` writes both with a report.
#
# ## Why each gene has its evidence
#
# A study is an AnnData, with samples in rows and genes in columns, and `obs` describes the samples. This cohort
# knows its own label; for yours, pass `label=` and `positive=`. `result.adata` holds what every step found.

# %%
import os

import matplotlib.pyplot as plt
import pandas as pd

QUICK = os.environ.get("GENONORM_QUICK") == "1"

adata = result.adata
print(f"Data: the real leukaemia cohort, {adata.n_obs} patients by {adata.n_vars:,} probe sets.")
print("Quick mode: fewer resamples." if QUICK else "Full mode.")
print(pd.crosstab(adata.obs["lineage"], adata.obs["bcr_abl"]))

gn.pl.pca(adata, color="lineage")
plt.show()

# %% [markdown]
# The table shows the trap. Cell lineage is tied to the label, so a gene that only tells B cells from T cells
# will seem to be associated with BCR/ABL. The run was not told of lineage. The named samples are those that it
# warned of, whose genes contradict their recorded sex.
#
# ## The first two steps
#
# The first asks whether a gene differs at all. The second also allows for *hidden factors*: patterns that move
# many genes together. `follows` names the column that a factor matches, and two of the first six have found lineage.

# %%
print(gn.get.factors(adata)[["share", "label_correlation", "follows"]].head(6).round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
gn.pl.volcano(adata, "differential", step="differs", ax=left)
gn.pl.volcano(adata, "differential", step="beyond_factors", ax=right)
plt.show()

# %% [markdown]
# ## Beyond kinship
#
# The *kinship* is the samples' likeness over all genes. At the third step a gene scores only for what it explains
# beyond that likeness. Compare the two curves of the Q-Q plot with the diagonal, which is chance.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
gn.pl.kinship(adata, color="lineage", ax=left)
gn.pl.qq(adata, "correlated_probit", ax=right)
plt.show()

# %% [markdown]
# ## A signal of its own
#
# At the last step the genes compete. The three probes of ABL1 measure one thing, so they share one signal and its
# probability. Always look at the values behind a finding, too.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
gn.pl.signals(adata, ax=left)
gn.pl.gene(adata, "ABL1", ax=right)
plt.show()

# %% [markdown]
# ## Pathways
#
# A pathway is listed if its genes move more than the others do.

# %%
gn.pl.pathways(adata)
plt.show()

# %% [markdown]
# ## Score other patients
#
# The run also fitted a *signature*, which gives a new patient a probability of being a case. The patients below have
# other molecular abnormalities, so they belong to neither class and it was not fitted on them.

# %%
others = cohort[cohort.obs["bcr_abl"].isna()].copy()
others.obs["probability"] = result.predict(others)["probability"].to_numpy()
print("Probability of BCR/ABL:")
print(others.obs.groupby("molecular_type", observed=True)["probability"].agg(["size", "min", "max"]).round(2))

# %% [markdown]
# ## Compare normalisations
#
# Quantile normalisation gives every sample the same distribution, the *target*. SUQUAN, which the last two steps
# use, adjusts the target to separate the classes.
#
# Its layer has therefore seen the labels, so cross-validating on it would flatter it. `evaluate.compare` fits
# each normalisation afresh in every training fold. An interval that covers 0 shows no clear difference from the
# first method.

# %%
comparison = gn.evaluate.compare(
    cohort, methods=["median", "raw", "gaussian", "suquan"], n_repeats=1 if QUICK else 5
)
print(comparison.summary().round(3))
gn.pl.comparison(comparison)
plt.show()
