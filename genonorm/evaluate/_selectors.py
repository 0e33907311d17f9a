"""Which model predicts the phenotype best?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._numerics.folds import CV
from .._numerics.mixed.kinship.kinds import is_built_from, rebuilt_on
from .._store.results.kinships import DEFAULT_KEY, selector_recipes
from .._store.results.selectors import read_training
from .._store.samples.design import read_design
from .._store.values.lineage import read_prepared
from .._support.errors import InputError
from .._support.parallel import serial_blas
from .._support.parameters import Seed, as_names, as_seed
from ..models import CorrelatedProbit, GPClassifier, LMMLasso, SparseProbit
from ..models._selector.base import Selector, settings_of
from ..models._selector.design import Design
from ..models._selector.predictor import fit_sparse
from ..models._selector.training import Training
from ._comparison import Comparison, named_methods, refuse_leak, run_comparison
from ._splits import Split, make_splits

_KNOWN = {
    "correlated-probit": CorrelatedProbit(),
    "sparse-probit": SparseProbit(),
    "gp": GPClassifier(),
    "lmm-lasso": LMMLasso(),
}


def compare_selectors(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    train_size: float | Sequence[float] | None = None,
    kinship: str | Sequence[str] | None = DEFAULT_KEY,
    cv: CV = 3,
    n_repeats: int = 5,
    groups: str | ArrayLike | None = None,
    layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Comparison:
    """Compare the correlated probit model with its baselines by held-out AUC and accuracy.

    Every method sees the same splits. Kinships, their weights and the penalty come from the training samples.

    Parameters
    ----------
    adata
        Samples by genes, normalised without the labels.
    label, positive, cv, n_repeats, groups, layer, n_jobs, rng
        As in :func:`compare`.
    methods
        Any of ``"correlated-probit"``, ``"sparse-probit"``, ``"gp"`` and ``"lmm-lasso"``, by default all; or a
        mapping from names to those estimators of :mod:`genonorm.models`, with settings of your own.
    train_size
        A number or a share of the labelled samples, or several. In place of folds, each size then gets
        ``cv * n_repeats`` random stratified splits, each tested on all the other samples.
    kinship
        As in :func:`genonorm.tl.correlated_probit`, for every method but sparse probit.

    Returns
    -------
    The scores of each split, with a :meth:`~Comparison.summary`.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(60, 200, rng=0)
    >>> result = gn.evaluate.compare_selectors(adata, methods=["sparse-probit", "gp"], n_repeats=1, n_jobs=1)
    >>> result.scores["method"].unique().tolist()
    ['sparse-probit', 'gp']
    """
    matrix, design = read_prepared(adata, layer), read_design(adata, label, positive, groups=groups)
    refuse_leak(adata, layer, design.label.rows)
    recipes = selector_recipes(adata, as_names(kinship), layer)
    for recipe in recipes:
        if recipe["kind"] == "linear":
            refuse_leak(adata, recipe.get("layer"), design.label.rows)
    models = named_methods(_KNOWN if methods is None else methods, _KNOWN, "fit")
    for name, model in models.items():
        if not isinstance(model, Selector):
            raise InputError(f"The method {name!r} is not one of the selectors in genonorm.models.")
        settings_of(model)

    splits = make_splits(design.signs, design.groups, cv, n_repeats, as_seed(rng), train_size)
    training = read_training(adata, matrix, layer, design.rows, recipes, design).checked(matrix)
    return run_comparison(_margins, training, design.signs, models, splits, n_jobs=n_jobs, lazy=matrix.lazy)


def _margins(whole: Training, task: tuple[Selector, Split]) -> np.ndarray:
    """The predictor alone is fitted: no gene test has a say in it."""
    model, split = task
    settings, genes = replace(settings_of(model), rng=split.seed), whole.genes.subset(split.train)
    used = [] if isinstance(model, SparseProbit) else whole.kinships
    if not settings.linear_kinship:
        used = [kinship for kinship in used if not is_built_from(kinship, whole.genes)]
    kinships = rebuilt_on(used, split.train, whole.genes, genes)
    design = Design(whole.design.is_positive[split.train], groups=split.of_training(whole.design.groups))
    cohort = Training(genes, design, kinships, (), settings.gaussian).for_prediction()
    fit = fit_sparse(settings.fit_null(cohort), design, settings)
    with serial_blas():
        crosses = [
            None if term.unused else rebuilt.cross(kinship.data(split.test))
            for term, rebuilt, kinship in zip(fit.predictor.terms, kinships, used, strict=True)
        ]
        new = replace(genes, rows=whole.genes.rows[split.test])
        return fit.predictor.scores(new, fit.coef, np.ones((len(split.test), 1)), crosses)
