# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # SUQUAN on CIFAR-10 images
#
# Quantile normalisation of a grey image is histogram matching: it changes brightness and contrast, and keeps the
# order of the pixels. Le Morvan and Vert (2017) used this to test SUQUAN where samples are plentiful. Each of the
# 45 pairs of classes in CIFAR-10 (Krizhevsky, 2009) is a task, with 10,000 images to train on and 2,000 to test on.
#
# The images are downloaded once. `GENONORM_QUICK=1` takes at most two pairs, and a part of the training images.
# If `GENONORM_TEST_DATA` is set, the one pair in its `cohorts` folder is used and nothing is downloaded.

# %%
import os
import warnings
from itertools import combinations
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit

import genonorm as gn

# scikit-learn 1.10 prefers alpha= to C=, but earlier releases know only C=.
warnings.filterwarnings("ignore", "'C' was deprecated", FutureWarning)

QUICK = os.environ.get("GENONORM_QUICK") == "1"
TEST_DATA = os.environ.get("GENONORM_TEST_DATA")
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
EXAMPLE = ("airplane", "horse")

pairs = [EXAMPLE, ("cat", "dog")] if QUICK else list(combinations(CLASSES, 2))
if TEST_DATA:
    pairs, source = [EXAMPLE], "a JPEG copy of two CIFAR-10 classes, from GENONORM_TEST_DATA"
elif os.environ.get("GENONORM_CIFAR_URL"):
    source = "a mirror (GENONORM_CIFAR_URL), which may hold anything"
else:
    source = "CIFAR-10, from its publisher"
caption = f"Data: {source}{'; quick mode' if QUICK else ''}"

print(f"{caption}. Pairs: {len(pairs)} of 45.")
if QUICK or TEST_DATA or os.environ.get("GENONORM_CIFAR_URL"):
    print("This run is not a reproduction of the published experiment.")


def load(pair):
    """The training and the test images."""
    if TEST_DATA:
        images = ad.read_h5ad(Path(TEST_DATA, "cohorts", "cifar10_airplane_horse.h5ad"))
    else:
        images = gn.datasets.cifar10(*pair)
    images.X = images.X.astype(np.float32)
    images.obs["label"] = images.obs["class"] == pair[1]
    train = np.flatnonzero(images.obs["train"])
    if QUICK:
        train = np.random.default_rng(0).permutation(train)[:2000]
    return images[train].copy(), images[~images.obs["train"]].copy()


# %% [markdown]
# ## One classifier after each normalisation
#
# Every normaliser is fitted on the training images alone. Ridge logistic regression follows, with its penalty
# chosen on a fifth of them. The raw pixels are there too, since the best normalisation may be none.

# %%
FIXED = ["median", "gaussian", "uniform", "exponential", "cauchy"]
NORMALIZERS = {
    "raw": None,
    **{target: gn.models.QuantileNormalizer(target) for target in FIXED},
    "suquan-svd": gn.models.Suquan("svd", alpha=0.1),
    "suquan-bnd": gn.models.Suquan("bnd", alpha=0.1, n_iter=2),
    "suquan-spav": gn.models.Suquan("spav", alpha=0.1, n_iter=2),
}


def held_out_auc(known, known_labels, new, new_labels):
    centre, scale = known.mean(axis=0), known.std()  # one scale for all pixels, so that the penalties compare
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": 1 / (2 * len(known) * np.array([10, 1, 0.1, 0.01]))},
        scoring="roc_auc",
        cv=StratifiedShuffleSplit(1, test_size=0.2, random_state=0),
    )
    search.fit((known - centre) / scale, known_labels)
    return roc_auc_score(new_labels, search.decision_function((new - centre) / scale))


aucs, example_models = {}, {}
for pair in pairs:
    train, test = load(pair)
    row = aucs["/".join(pair)] = {}
    for name, normalizer in NORMALIZERS.items():
        known, new = train.X, test.X
        if normalizer is not None:
            model = clone(normalizer).fit(known, train.obs["label"])
            known, new = model.transform(known), model.transform(new)
            if pair == EXAMPLE:
                example_models[name] = model
        row[name] = held_out_auc(known, train.obs["label"], new, test.obs["label"])

table = pd.DataFrame.from_dict(aucs, orient="index")
print(f"Test AUC, with {train.n_obs:,} images to train on and {test.n_obs:,} to test on:")
print(table.round(3).to_string())

# %% [markdown]
# ## Against the best fixed target
#
# The best fixed target is picked for each pair by its test score, which favours the fixed targets.

# %%
gains = table.drop(columns=FIXED).sub(table[FIXED].max(axis=1), axis=0)
print(
    pd.DataFrame(
        {"mean gain in AUC": gains.mean().round(3), f"pairs won, of {len(table)}": (gains > 0).sum()}
    )
)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(table.to_numpy().T, np.arange(table.shape[1]), ".", color="#BBBBBB")
ax.plot(table.mean().to_numpy(), np.arange(table.shape[1]), "o", color="#0072B2", label="Mean over pairs")
ax.set_yticks(range(table.shape[1]), table.columns)
ax.invert_yaxis()
ax.set(xlabel="Test AUC", ylabel="Normalisation")
ax.legend()
figure.suptitle(caption, fontsize="medium")
plt.show()

# %% [markdown]
# ## The targets learned for airplane against horse
#
# Below each target is one test image after normalisation. `"svd"` is free to give a brighter pixel a lower value.

# %%
image = load(EXAMPLE)[1][:1].copy()
shown = ["median", "suquan-svd", "suquan-bnd", "suquan-spav"]

figure, axes = plt.subplots(2, 4, figsize=(12, 5), height_ratios=[3, 2], layout="constrained")
for name, (top, bottom) in zip(shown, axes.T, strict=True):
    gn.pp.apply(image, example_models[name], key_added=name)
    gn.pl.target(image, name, ax=top).set_title(name)
    bottom.imshow(image.layers[name].reshape(32, 32), cmap="gray")
    bottom.set_axis_off()
figure.suptitle(caption, fontsize="medium")
plt.show()
