# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The correlated probit model on simulated data
#
# Mandt et al., *Sparse probit linear mixed model* (2017), test their model on data drawn from it:
# `y = sign(X w + e)`, where few of the weights `w` are not zero, and the noise `e` is correlated between samples.
# This follows that experiment, with sizes of our own. It asks how accuracy changes with the number of non-zero
# weights, for four models:
#
# | Model | Sparse weights | Correlated noise | Labels taken as |
# |---|---|---|---|
# | Correlated probit | yes | yes | yes or no |
# | Sparse probit | yes | no | yes or no |
# | Gaussian process (GP) classification | no | yes | yes or no |
# | LMM-Lasso | yes | yes | Gaussian |
#
# Set `GENONORM_QUICK=1` for a small version that only shows the code at work.

# %%
import os
from itertools import product

import matplotlib.pyplot as plt
import pandas as pd

import genonorm as gn

QUICK = os.environ.get("GENONORM_QUICK") == "1"
N_SAMPLES, N_GENES = 200, 50
NON_ZERO, N_SEEDS = ([2, 10, 50], 2) if QUICK else ([1, 2, 5, 10, 20, 35, 50], 20)

print(
    f"Data: simulated, {N_SAMPLES} samples by {N_GENES} genes, {N_SEEDS} draws for each of {NON_ZERO} weights."
)
print(
    "Quick mode: too few draws to rank the models, and no reproduction of the paper."
    if QUICK
    else "Full mode."
)

# %% [markdown]
# ## Fit on one half, test on the other
#
# The noise's covariance comes with the data, as `obsp["true_kinship"]`. The three models with correlated noise
# get it, and also the linear kinship of the genes, which is the GP's only view of them. Kernel weights and
# penalties are chosen on the training half. `structure=False` is the model as its authors defined it.

# %%
MODELS = {
    "Correlated probit": gn.models.CorrelatedProbit(structure=False),
    "Sparse probit": gn.models.SparseProbit(),
    "GP classification": gn.models.GPClassifier(),
    "LMM-Lasso": gn.models.LMMLasso(),
}

draws = []
for count, seed in product(NON_ZERO, range(N_SEEDS)):
    adata = gn.datasets.simulate_confounded(N_SAMPLES, N_GENES, n_causal=count, model="authors", rng=seed)
    comparison = gn.evaluate.compare_selectors(
        adata, methods=MODELS, kinship=["kinship", "true_kinship"], cv=2, n_repeats=1, rng=seed
    )
    draws.append(comparison.scores.assign(non_zero=count, seed=seed))

accuracy = pd.concat(draws).pivot_table("accuracy", ["non_zero", "seed"], "method")[list(MODELS)]
means, errors = accuracy.groupby("non_zero").mean(), accuracy.groupby("non_zero").sem()
print("Mean held-out accuracy:")
print(means.round(3).to_string())

# %%
figure, ax = plt.subplots(figsize=(6.5, 4.2), layout="constrained")
for name, color, marker in zip(MODELS, ["#0072B2", "#D55E00", "#009E73", "#E69F00"], "os^D", strict=True):
    ax.errorbar(means.index, means[name], errors[name], color=color, marker=marker, capsize=2, label=name)
ax.set_xscale("log")
ax.set_xticks(NON_ZERO, map(str, NON_ZERO))
ax.minorticks_off()
ax.set(xlabel=f"Non-zero weights, of {N_GENES}", ylabel="Held-out accuracy, with standard error")
ax.set_title(f"Simulated, {N_SEEDS} draws a point{' (quick mode)' if QUICK else ''}")
ax.legend()
plt.show()

# %% [markdown]
# ## Paired differences
#
# The models share each draw, so they are best compared draw by draw. A positive number favours
# the correlated probit model.

# %%
lead = (
    accuracy.drop(columns="Correlated probit").rsub(accuracy["Correlated probit"], axis=0).groupby("non_zero")
)
print("Correlated probit's accuracy less each other model's, with its standard error:")
print((lead.mean().map("{:+.3f}".format) + lead.sem().map(" ({:.3f})".format)).to_string())
