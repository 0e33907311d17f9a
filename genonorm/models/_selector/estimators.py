"""The correlated probit model and the three baselines that its authors set beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..._numerics.folds import CV
from ..._numerics.mixed.null_model import WEIGHTS
from ..._support.parameters import Seed
from .base import Selector

KernelWeights = float | Sequence[float | None] | None


@dataclass(kw_only=True, repr=False, eq=False)
class CorrelatedProbit(Selector):
    """Sparse probit regression with correlated noise (Mandt et al., 2017).

    ``y = sign(Z b + X w + e)`` with ``e ~ N(0, lambda0 I + lambda1 G + further kernels)`` and an L1 penalty
    on ``w``. Genes are standardised on the training samples, and ``G = X X' / p`` is built from them.
    Predicting needs the training matrix, so the fitted model and its file hold a copy of it.

    Parameters
    ----------
    lambda0
        The variance of the independent noise. It only sets the scale of `coef_`.
    lambda1
        The weight of G, or one weight for G and each kernel. What is `None` or not given is estimated.
        ``lambda1=0`` still corrects, for G's leading eigencomponents, unless `structure` is `False` too.
    structure
        Give G's leading eigencomponents a weight of their own. `False` is the authors' model, which
        under-corrects for strong structure.
    linear_kinship
        Whether to use G. `False` leaves only the kernels given to `fit`.
    alpha
        The L1 penalty as a share of the least one that keeps every gene out. `None` cross-validates.
        It changes `coef_` and the predictions, and never `z_`. It is no significance level, and not on the
        scale of :class:`Suquan`'s `alpha`, which is a ridge penalty.
    n_genes
        In place of `alpha`: how many genes get a weight.
    solver
        ``"newton"``, or ``"admm"``, the authors' much slower algorithm, for the final fit.
    rng
        Seed for the folds that choose `alpha`.
    cv
        Those folds: their number, any scikit-learn splitter, or a list of (training, test) rows. A model file
        keeps only a number.

    Attributes
    ----------
    z_ : numpy.ndarray
        Each gene's score statistic, which is what to list genes by. NaN for a gene that was not tested.
    z_unadjusted_ : numpy.ndarray
        The same without any kinship.
    confounding_ : numpy.ndarray
        Each gene's largest absolute correlation with a leading eigenvector of the kinship.
    coef_ : numpy.ndarray
        The sparse weights of the standardised genes. They predict, and are not a gene list.
    intercept_ : float
        The intercept.
    alpha_, lambda_max_ : float
        The penalty used is their product.
    lambda1_, structure_weight_ : numpy.ndarray
        For each kinship, its weight and that of its leading eigencomponents.
    log_evidence_ : float
        The log probability of the training labels at `coef_`, by expectation propagation.
    classes_ : numpy.ndarray
        The two classes; the second is the positive one.
    converged_ : bool
        Whether every fit reached its tolerance.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(120, 300, confounding=1.0, rng=0)
    >>> model = gn.models.CorrelatedProbit(n_genes=5).fit(adata.to_df(), adata.obs["label"])
    >>> model.transform(adata.to_df()).shape
    (120, 5)
    """

    lambda0: float = 1.0
    lambda1: KernelWeights = None
    structure: bool = True
    linear_kinship: bool = True
    alpha: float | None = None
    n_genes: int | None = None
    solver: str = "newton"
    rng: Seed = 0
    cv: CV = 5


@dataclass(kw_only=True, repr=False, eq=False)
class SparseProbit(Selector):
    """The probit lasso: :class:`CorrelatedProbit` without the linear kinship, and so without its correction.

    It takes `alpha`, `n_genes`, `rng` and `cv`, and has the same attributes.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(120, 300, rng=0)
    >>> len(gn.models.SparseProbit(n_genes=3).fit(adata.X, adata.obs["label"]).get_support(indices=True))
    3
    """

    alpha: float | None = None
    n_genes: int | None = None
    rng: Seed = 0
    cv: CV = 5

    _fixed: ClassVar = {"linear_kinship": False}


@dataclass(kw_only=True, repr=False, eq=False)
class GPClassifier(Selector):
    """Gaussian process classification: :class:`CorrelatedProbit` with no gene given a weight of its own.

    It takes `lambda1` and `structure`, and has the same attributes.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(120, 300, rng=0)
    >>> gn.models.GPClassifier().fit(adata.X[:100], adata.obs["label"][:100]).predict_proba(adata.X[100:]).shape
    (20, 2)
    """

    lambda1: KernelWeights = None
    structure: bool = False

    _fixed: ClassVar = {"alpha": 1.0, "linear_weights": WEIGHTS, "warns_of_confounding": False}


@dataclass(kw_only=True, repr=False, eq=False)
class LMMLasso(Selector):
    """The lasso in a linear mixed model: :class:`CorrelatedProbit` with the labels taken as Gaussian.

    It takes `lambda1`, `structure`, `alpha`, `n_genes`, `rng` and `cv`, and has the same attributes.
    `log_evidence_` is the restricted log likelihood.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(120, 300, confounding=1.0, rng=0)
    >>> gn.models.LMMLasso(alpha=0.5).fit(adata.X, adata.obs["label"]).z_.shape
    (300,)
    """

    lambda1: KernelWeights = None
    structure: bool = False
    alpha: float | None = None
    n_genes: int | None = None
    rng: Seed = 0
    cv: CV = 5

    _fixed: ClassVar = {"gaussian": True, "linear_weights": WEIGHTS}
