"""Simulated cohorts whose truth is known."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.ranks.targets import FIXED_TARGETS, fixed_target, standardized
from .._support.limits import MATRIX_VALUES
from .._support.messages import require_choice
from .._support.parameters import Seed, as_seed, require_count, require_number


def simulate_suquan(
    n_samples: int = 2000,
    n_genes: int = 1000,
    *,
    n_test: int = 1000,
    corruption: str = "cauchy",
    rng: Seed = 0,
) -> AnnData:
    """The simulation of Le Morvan and Vert (2017): labels made from one target, and values shown on another.

    Each sample is a random shuffle x of the Gaussian target, w is standard normal, and
    ``P(y = 1) = logistic(w'x)``.

    Parameters
    ----------
    n_samples, n_test
        How many samples to train on, and how many more to test on.
    n_genes
        How many genes.
    corruption
        The fixed target that X shows in place of the true one; ``"gaussian"`` leaves it true.
    rng
        The seed.

    Returns
    -------
    AnnData
        Simulated data, with the label in ``obs["label"]`` and the split in ``obs["train"]``. The truth is
        ``var["true_coef"]`` and ``uns["true_target"]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> gn.datasets.simulate_suquan(100, 50, n_test=20).shape
    (120, 50)
    """
    from scipy.special import expit

    require_count("n_test", n_test, least=0)
    _check_size(n_samples, n_genes, n_test)
    require_choice("corruption", corruption, FIXED_TARGETS)
    generator, n = np.random.default_rng(as_seed(rng)), n_samples + n_test
    truth, coef = standardized(fixed_target("gaussian", n_genes)), generator.standard_normal(n_genes)
    ranks = generator.permuted(np.tile(np.arange(n_genes), (n, 1)), axis=1)
    label = generator.random(n) < expit(truth[ranks] @ coef)
    adata = _simulated(fixed_target(corruption, n_genes)[ranks], label, coef)
    adata.obs["train"] = np.arange(n) < n_samples
    adata.uns["true_target"] = truth
    return adata


def simulate_confounded(
    n_samples: int = 300,
    n_genes: int = 3000,
    *,
    n_causal: int = 5,
    effect: float = 0.8,
    confounding: float = 2.0,
    model: str = "groups",
    rng: Seed = 0,
) -> AnnData:
    """A phenotype ``y = sign(X w + u + noise)`` whose confounder u is tied to the genes.

    Parameters
    ----------
    n_samples, n_genes
        The size.
    n_causal
        How many weights are not zero.
    effect
        Their size; the signs alternate.
    confounding
        The standard deviation of u. The noise has 1.
    model
        ``"groups"``: four equal groups shift 30% of the genes, five hidden factors load on all, and u follows
        the group and the first factor. ``"authors"``: the generative model of Mandt et al. (2017), with
        independent genes and Gaussian u, whose covariance is a random matrix given as side information.
    rng
        The seed.

    Returns
    -------
    AnnData
        Simulated data, with the label in ``obs["label"]``. The truth is ``var["true_coef"]``, ``var["causal"]``
        and ``obs["confounder"]``, with ``obs["group"]`` for ``"groups"`` and ``obsp["true_kinship"]`` for
        ``"authors"``. ``uns["simulation"]`` holds the settings.

    Examples
    --------
    >>> import genonorm as gn
    >>> int(gn.datasets.simulate_confounded(60, 200, n_causal=3).var["causal"].sum())
    3
    """
    _check_size(n_samples, n_genes)
    require_count("n_causal", n_causal, least=0)
    require_number("effect", effect, zero=True)
    require_number("confounding", confounding, zero=True)
    require_choice("model", model, ("groups", "authors"))
    if n_causal > n_genes:
        raise ValueError(f"n_causal={n_causal} is more than n_genes={n_genes}.")
    seed = as_seed(rng)
    generator = np.random.default_rng(seed)
    values = generator.standard_normal((n_samples, n_genes))
    if model == "groups":
        group, levels = np.arange(n_samples) % 4, standardized(np.arange(4.0))
        shifts = generator.standard_normal((4, n_genes)) * (generator.random(n_genes) < 0.3)
        factors = generator.standard_normal((n_samples, 5))
        values += shifts[group] + factors @ generator.normal(0, 0.3, (5, n_genes))
        confounder = confounding * (np.sqrt(0.75) * levels[group] + 0.5 * factors[:, 0])
    else:
        side = generator.standard_normal((n_samples, max(1, n_samples // 20)))
        side /= np.sqrt(np.mean(np.sum(side**2, axis=1)))
        confounder = confounding * side @ generator.standard_normal(side.shape[1])
    values = (values - values.mean(axis=0)) / values.std(axis=0)

    coef = np.zeros(n_genes)
    coef[generator.choice(n_genes, n_causal, replace=False)] = effect * (-1.0) ** np.arange(n_causal)
    adata = _simulated(values, values @ coef + confounder + generator.standard_normal(n_samples) > 0, coef)
    adata.var["causal"] = coef != 0
    adata.obs["confounder"] = confounder
    if model == "groups":
        adata.obs["group"] = pd.Categorical.from_codes(group, list("ABCD"))
    else:
        adata.obsp["true_kinship"] = side @ side.T
    adata.uns["simulation"] = {
        "model": model,
        "effect": float(effect),
        "confounding": float(confounding),
        "rng": seed,
    }
    return adata


def _check_size(n_samples: int, n_genes: int, n_test: int = 0) -> None:
    require_count("n_samples", n_samples, least=2)
    require_count("n_genes", n_genes, least=2)
    MATRIX_VALUES.check((n_samples + n_test) * n_genes, "The simulated matrix")


def _simulated(values: np.ndarray, label: np.ndarray, coef: np.ndarray) -> AnnData:
    obs = pd.DataFrame({"label": label}, index=[f"sample{i}" for i in range(len(label))])
    var = pd.DataFrame({"true_coef": coef}, index=[f"gene{j}" for j in range(len(coef))])
    return AnnData(values, obs=obs, var=var, uns={"label": "label"})
