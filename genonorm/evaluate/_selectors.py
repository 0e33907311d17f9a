"""Which model predicts the phenotype best?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._numerics.mixed.kinships import is_built_from, rebuilt_on
from .._store.kinships import DEFAULT_KEY, selector_recipes
from .._store.labels import read_groups, read_label
from .._store.layers import read_layer
from .._store.selectors import Inputs, read_inputs
from .._support.parameters import Seed, as_names, as_seed
from ..models import CorrelatedProbit, GPClassifier, LMMLasso, SparseProbit
from ..models._selector import Selector
from ._comparison import Comparison
from ._run import named_methods, refuse_leak, run_comparison
from ._splits import Split, make_splits

_KNOWN = {
    "correlated-probit": CorrelatedProbit,
    "sparse-probit": SparseProbit,
    "gp": GPClassifier,
    "lmm-lasso": LMMLasso,
}


@dataclass(frozen=True)
class _Cohort:
    inputs: Inputs
    y: np.ndarray
    groups: np.ndarray | None


def compare_selectors(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    train_size: float | Sequence[float] | None = None,
    kinship: str | Sequence[str] | None = DEFAULT_KEY,
    cv: int = 3,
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
    """
    matrix, phenotype = read_layer(adata, layer), read_label(adata, label, positive)
    refuse_leak(adata, layer, phenotype)
    recipes = selector_recipes(adata, as_names(kinship), layer)
    for recipe in recipes:
        if recipe["kind"] == "linear":
            refuse_leak(adata, recipe.get("layer"), phenotype)
    chosen = named_methods(list(_KNOWN) if methods is None else methods, _KNOWN)
    models = {
        name: _KNOWN[method]() if isinstance(method, str) else method for name, method in chosen.items()
    }
    for name, model in models.items():
        if not isinstance(model, Selector):
            raise ValueError(f"The method {name!r} is not one of the selectors in genonorm.models.")
        model._settings()

    y, codes = np.where(phenotype.is_positive, 1.0, -1.0), read_groups(adata, groups, phenotype.rows)
    splits = make_splits(y, codes, cv, n_repeats, as_seed(rng), train_size)
    cohort = _Cohort(read_inputs(adata, matrix, layer, phenotype.rows, recipes, ()), y, codes)
    return run_comparison(_margins, cohort, y, models, splits, n_jobs=n_jobs, lazy=matrix.lazy)


def _margins(cohort: _Cohort, task: tuple[Selector, Split]) -> np.ndarray:
    model, split = clone(task[0]), task[1]
    whole, genes = cohort.inputs, cohort.inputs.genes.subset(split.train)
    if "rng" in model.get_params():
        model.set_params(rng=split.seed)
    used = [] if isinstance(model, SparseProbit) else whole.kinships
    if not model._settings().linear_kinship:
        used = [kinship for kinship in used if not is_built_from(kinship, whole.genes)]
    kinships = rebuilt_on(used, split.train, whole.genes, genes)
    groups = None if cohort.groups is None else cohort.groups[split.train]
    model._fit(
        whole.matrix, genes, cohort.y[split.train], kinships, [{"own": False} for _ in used], None, groups
    )
    pairs = [rebuilt.cross(kinship.data(split.test)) for rebuilt, kinship in zip(kinships, used, strict=True)]
    return model.decision_function(whole.matrix.take(whole.genes.rows[split.test]), kernels=pairs)
