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
# ## In five lines

# %%
import genonorm as gn

adata = gn.datasets.leukemia()
gn.pp.suquan(adata)
gn.tl.kinship(adata, layer="suquan")
gn.tl.correlated_probit(adata, layer="suquan")
print(gn.get.top_genes(adata, fdr=0.1).to_string(float_format="{:.3g}".format))

# %% [markdown]
# ## Step by step
#
# ### The data
#
# A study is an AnnData, with samples in rows and genes in columns. `uns["label"]` names the phenotype's column
# in `obs`; for data of your own, pass `label=` to each step. Samples without a label are normalised but not
# fitted on.

# %%
import os
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

QUICK = os.environ.get("GENONORM_QUICK") == "1"

adata = gn.datasets.leukemia()
print(f"Data: the real leukaemia cohort, {adata.n_obs} patients by {adata.n_vars:,} probe sets.")
print("Quick mode: fewer resamples." if QUICK else "Full mode.")
print(pd.crosstab(adata.obs["lineage"], adata.obs["bcr_abl"]))

# %% [markdown]
# The table shows the trap. Cell lineage is tied to the label, so a gene that only tells B cells from T cells
# will seem to be associated with BCR/ABL.
#
# ### Normalise
#
# Quantile normalisation gives every sample the same distribution, the *target*. SUQUAN starts from the median
# distribution and adjusts it to separate the classes. The result is a new layer, and `X` stays as it was.

# %%
gn.pp.suquan(adata)

figure, (before, after, target) = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
gn.pl.densities(adata, color="lineage", ax=before)
gn.pl.densities(adata, layer="suquan", color="lineage", ax=after)
gn.pl.target(adata, ax=target)
plt.show()

# %% [markdown]
# ### Measure how alike the samples are
#
# The kinship is the samples' likeness over all genes. It picks up lineage, batches and whatever else moves many
# genes at once, whether or not anyone recorded it.

# %%
gn.tl.kinship(adata, layer="suquan")
gn.pl.kinship(adata, color="lineage")
plt.show()

# %% [markdown]
# ### Test each gene
#
# The correlated probit model lets samples that are alike share their noise. A gene then scores only for what
# it explains beyond that likeness. Compare the two curves of the Q-Q plot with the diagonal, which is chance.

# %%
gn.tl.correlated_probit(adata, layer="suquan")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
gn.pl.qq(adata, ax=left)
gn.pl.volcano(adata, ax=right)
plt.show()

# %% [markdown]
# ### Question the list
#
# Does a gene follow the kinship, and would half of the patients have picked it too?

# %%
gn.tl.stability_selection(adata, n_pairs=5 if QUICK else 50)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
gn.pl.confounding(adata, ax=left)
gn.pl.stability(adata, ax=right)
plt.show()

print(gn.get.top_genes(adata, n=10).to_string(float_format="{:.3g}".format))

# %% [markdown]
# | Column | Meaning |
# |---|---|
# | `z`, `pvalue`, `qvalue` | The corrected test. Positive is higher in the cases. Choose genes by `qvalue`. |
# | `coef` | The gene's weight in a sparse predictor. That is for predicting, and is not a gene list. |
# | `z_unadjusted` | The test without the kinship. |
# | `confounding` | The largest correlation with a main axis of the kinship. |
# | `stability` | The share of half-samples in which the gene is among the first selected. |
#
# ### Compare normalisations
#
# The SUQUAN layer has seen the labels, so cross-validating on it would flatter it. `evaluate.compare` fits each
# normalisation afresh in every training fold. An interval that covers 0 shows no clear difference from the
# first method.

# %%
comparison = gn.evaluate.compare(
    adata, methods=["median", "raw", "gaussian", "suquan"], n_repeats=1 if QUICK else 5
)
print(comparison.summary().round(3))
gn.pl.comparison(comparison)
plt.show()

# %% [markdown]
# ### Score other patients
#
# Both fitted models can be saved, and applied to samples without labels. The patients below have other molecular
# abnormalities, so they belong to neither class and neither model was fitted on them.

# %%
with tempfile.TemporaryDirectory() as folder:
    for key in ("suquan", "correlated_probit"):
        gn.get.model(adata, key).save(Path(folder, f"{key}.model"))
    normalizer = gn.load_model(Path(folder, "suquan.model"))
    selector = gn.load_model(Path(folder, "correlated_probit.model"))

others = gn.datasets.leukemia()[adata.obs["bcr_abl"].isna()].copy()
gn.pp.apply(others, normalizer)
gn.tl.predict(others, selector, layer="suquan")
print("Probability of BCR/ABL:")
print(others.obs.groupby("molecular_type", observed=True)["prediction"].agg(["size", "min", "max"]).round(2))
