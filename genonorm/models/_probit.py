"""The correlated probit model and the three baselines that its authors set beside it."""

from collections.abc import Sequence

from .._numerics.mixed.noise import WEIGHTS
from .._support.parameters import Seed
from ._selector import Selector
from ._settings import Settings

KernelWeights = float | Sequence[float | None] | None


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
    structure
        Give G's leading eigencomponents a weight of their own. `False` is the authors' model, which
        under-corrects for strong structure.
    linear_kinship
        Whether to use G. `False` leaves only the kernels given to `fit`.
    alpha
        The L1 penalty as a share of the least one that keeps every gene out. `None` cross-validates.
    n_genes
        In place of `alpha`: how many genes get a weight.
    solver
        ``"newton"``, or ``"admm"``, the authors' much slower algorithm, for the final fit.
    rng
        Seed for the folds that choose `alpha`.

    Attributes
    ----------
    z_ : numpy.ndarray
        Each gene's score statistic, which is what to list genes by. NaN for a constant gene.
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
    """

    def __init__(
        self,
        *,
        lambda0: float = 1.0,
        lambda1: KernelWeights = None,
        structure: bool = True,
        linear_kinship: bool = True,
        alpha: float | None = None,
        n_genes: int | None = None,
        solver: str = "newton",
        rng: Seed = 0,
    ) -> None:
        self.lambda0 = lambda0
        self.lambda1 = lambda1
        self.structure = structure
        self.linear_kinship = linear_kinship
        self.alpha = alpha
        self.n_genes = n_genes
        self.solver = solver
        self.rng = rng


class SparseProbit(Selector):
    """The probit lasso: :class:`CorrelatedProbit` without the linear kinship, and so without its correction.

    It takes `alpha`, `n_genes` and `rng`, and has the same attributes.
    """

    def __init__(self, *, alpha: float | None = None, n_genes: int | None = None, rng: Seed = 0) -> None:
        self.alpha = alpha
        self.n_genes = n_genes
        self.rng = rng

    def _settings(self) -> Settings:
        return Settings(linear_kinship=False, **self.get_params())


class GPClassifier(Selector):
    """Gaussian process classification: :class:`CorrelatedProbit` with no gene given a weight of its own.

    It takes `lambda1` and `structure`, and has the same attributes.
    """

    def __init__(self, *, lambda1: KernelWeights = None, structure: bool = False) -> None:
        self.lambda1 = lambda1
        self.structure = structure

    def _settings(self) -> Settings:
        return Settings(alpha=1.0, linear_weights=WEIGHTS, warns_of_confounding=False, **self.get_params())


class LMMLasso(Selector):
    """The lasso in a linear mixed model: :class:`CorrelatedProbit` with the labels taken as Gaussian.

    It takes `lambda1`, `structure`, `alpha`, `n_genes` and `rng`, and has the same attributes.
    `log_evidence_` is the restricted log likelihood.
    """

    def __init__(
        self,
        *,
        lambda1: KernelWeights = None,
        structure: bool = False,
        alpha: float | None = None,
        n_genes: int | None = None,
        rng: Seed = 0,
    ) -> None:
        self.lambda1 = lambda1
        self.structure = structure
        self.alpha = alpha
        self.n_genes = n_genes
        self.rng = rng

    def _settings(self) -> Settings:
        return Settings(gaussian=True, linear_weights=WEIGHTS, **self.get_params())
