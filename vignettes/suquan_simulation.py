# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # SUQUAN on simulated data
#
# Can SUQUAN find the right target when it is handed a wrong one? This follows the simulation of Le Morvan and
# Vert, *Supervised quantile normalisation* (2017).
#
# Each sample is a random shuffle of a Gaussian target, and its label comes from a logistic model of those values.
# The learner sees the same ranks on a corrupted target: Cauchy, exponential, uniform or bigaussian.
#
# Set `GENONORM_QUICK=1` for a small version that only shows the code at work.

# %%
import os
import warnings
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import genonorm as gn

# scikit-learn 1.10 prefers alpha= to C=, but earlier releases know only C=.
warnings.filterwarnings("ignore", "'C' was deprecated", FutureWarning)

QUICK = os.environ.get("GENONORM_QUICK") == "1"
N_GENES, SIZES, N_SEEDS = (100, [100, 500], 1) if QUICK else (1000, [100, 200, 500, 1000, 2000], 5)
CORRUPTIONS = ["cauchy", "exponential", "uniform", "bigaussian"]
ALPHA = 0.03

print(f"Data: simulated, with {N_GENES:,} genes, {SIZES} training samples and {N_SEEDS} seed(s).")
print(
    "Quick mode: smaller than the published experiment, and no reproduction of it." if QUICK else "Full mode."
)

# %% [markdown]
# ## Four targets, one classifier
#
# The true and the corrupted target are the bounds to judge by. `"bnd"` and `"spav"` start from the corrupted one
# and make three passes. Every target is scaled to mean 0 and variance 1, and is followed by ridge logistic
# regression with the same penalty, so that only the target differs.


# %%
def candidate_targets(train, corruption):
    shown = np.sort(train.X[0])
    targets = {"true": train.uns["true_target"], "corrupted": (shown - shown.mean()) / shown.std()}
    for method, gamma in (("bnd", None), ("spav", 1e-5)):
        model = gn.models.Suquan(method, start=corruption, alpha=ALPHA, gamma=gamma, n_iter=3)
        targets[method] = model.fit(train.X, train.obs["label"]).target_
    return targets


def held_out_auc(target, train, test):
    normalizer = gn.models.QuantileNormalizer(target).fit(train.X)
    ridge = LogisticRegression(C=1 / (2 * ALPHA * train.n_obs), max_iter=1000)
    ridge.fit(normalizer.transform(train.X), train.obs["label"])
    return roc_auc_score(test.obs["label"], ridge.decision_function(normalizer.transform(test.X)))


rows, last_targets = [], {}
for corruption, size, seed in product(CORRUPTIONS, SIZES, range(N_SEEDS)):
    adata = gn.datasets.simulate_suquan(size, N_GENES, corruption=corruption, rng=seed)
    train, test = adata[adata.obs["train"]].copy(), adata[~adata.obs["train"]].copy()
    last_targets[corruption] = targets = candidate_targets(train, corruption)
    for name, target in targets.items():
        distance = np.sqrt(np.mean((target - targets["true"]) ** 2))
        rows.append((corruption, size, name, held_out_auc(target, train, test), distance))

scores = pd.DataFrame(rows, columns=["corruption", "n", "target", "auc", "distance"])
means = scores.pivot_table(["auc", "distance"], ["corruption", "n"], "target", sort=False)
print(means.round(3).to_string())

# %% [markdown]
# ## Accuracy, and distance from the truth
#
# The AUC is on 1,000 further samples. The distance is the root mean square difference from the true target.

# %%
STYLES = {
    "true": {"color": "black", "linestyle": "--"},
    "corrupted": {"color": "#999999"},
    "bnd": {"color": "#0072B2"},
    "spav": {"color": "#D55E00"},
}

figure, axes = plt.subplots(2, 4, figsize=(11, 5.5), sharex=True, sharey="row", layout="constrained")
for corruption, (top, bottom) in zip(CORRUPTIONS, axes.T, strict=True):
    for name, style in STYLES.items():
        top.plot(means.loc[corruption]["auc", name], marker=".", label=name, **style)
        bottom.plot(means.loc[corruption]["distance", name], marker=".", **style)
    top.set_title(corruption)
    bottom.set_xlabel("Training samples")
axes[0, 0].set_ylabel("Held-out AUC")
axes[1, 0].set_ylabel("Distance from the true target")
figure.legend(*axes[0, 0].get_legend_handles_labels(), title="Target", loc="outside right upper")
figure.suptitle(f"Simulated, {N_GENES:,} genes{' (quick mode)' if QUICK else ''}")
plt.show()

# %% [markdown]
# ## The learned targets

# %%
quantiles = np.arange(1, N_GENES + 1) / (N_GENES + 1)
figure, axes = plt.subplots(1, 4, figsize=(11, 3.2), sharey=True, layout="constrained")
for corruption, ax in zip(CORRUPTIONS, axes, strict=True):
    for name, style in STYLES.items():
        ax.plot(quantiles, last_targets[corruption][name], label=name, **style)
    ax.set(title=corruption, xlabel="Rank, as a quantile", ylim=(-4, 4))
axes[0].set_ylabel("Target value")
figure.legend(*axes[0].get_legend_handles_labels(), title="Target", loc="outside right upper")
figure.suptitle(f"Simulated, {SIZES[-1]:,} training samples, one seed{' (quick mode)' if QUICK else ''}")
plt.show()

# %% [markdown]
# The default method, `"anchored"`, is left out. It keeps close to its start by design, which suits real arrays,
# where the median distribution is a good start, and does not suit this test.
