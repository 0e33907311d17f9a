"""Which normalisation predicts the phenotype best?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone

from .._numerics.folds import CV
from .._numerics.ranks.targets import TARGETS
from .._numerics.suquan.losses import LOSSES
from .._numerics.suquan.ridge import fit_ridge
from .._store.samples.labels import read_groups, read_label
from .._store.values.genes import only_expressed
from .._store.values.layers import read_layer
from .._store.values.probes import probe_set_positions, unfitted_rma
from .._support.matrix import Matrix, as_floats
from .._support.messages import warn
from .._support.parameters import Seed, as_seed
from ..models import RMA, QuantileNormalizer, Suquan
from ._comparison import Comparison, named_methods, refuse_leak, run_comparison
from ._splits import Split, make_splits

_SUQUAN = {"suquan": "anchored", "suquan-svd": "svd", "suquan-bnd": "bnd", "suquan-spav": "spav"}
_KNOWN = {"raw": None, "rma": RMA()} | {name: QuantileNormalizer(name) for name in TARGETS}
_KNOWN |= {name: Suquan(method) for name, method in _SUQUAN.items()}
_DEFAULT = ("median", "raw", "rma", "gaussian", "uniform", "exponential", "cauchy", *_SUQUAN)


@dataclass(frozen=True)
class _Cohort:
    matrix: Matrix
    rows: np.ndarray  # the labelled samples, which the splits, y and groups number
    y: np.ndarray
    groups: np.ndarray | None
    probes: Matrix | None
    probe_sets: np.ndarray | None  # those among the data's genes


def compare(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    cv: CV = 3,
    n_repeats: int = 5,
    groups: str | ArrayLike | None = None,
    layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Comparison:
    """Compare normalisations by the held-out AUC of ridge logistic regression.

    Every method sees the same repeated stratified folds. Its target, RMA's fit and the ridge penalty all come
    from the training fold alone. A layer that SUQUAN fitted on these samples is refused.

    Parameters
    ----------
    adata
        Samples by genes, on a log scale.
    label, positive
        The phenotype, as in :func:`genonorm.pp.suquan`. Samples without a label are left out.
    methods
        Any of ``"raw"``, ``"rma"``, a target's name, ``"suquan"``, ``"suquan-svd"``, ``"suquan-bnd"`` and
        ``"suquan-spav"``; or a mapping from names to scikit-learn transformers. The first is the reference
        of the paired differences. By default: ``"median"``, then those of the SUQUAN paper and ``"suquan"``,
        with ``"rma"`` only where there are probes.
    cv, n_repeats
        How many folds, and how many times they are dealt. `cv` may also be any scikit-learn splitter.
    groups
        An obs column, such as the patient, whose samples stay in one fold.
    layer
        The layer to read; `None` is X.
    n_jobs
        How many fits to run at once; `None` is every core, or what ``joblib.parallel_config`` sets.
    rng
        Seed for the folds.

    Returns
    -------
    The scores of each fold, with a :meth:`~Comparison.summary`.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(60, 200)
    >>> comparison = gn.evaluate.compare(adata, methods=["median", "raw"], n_repeats=1)
    >>> comparison.summary().index.tolist()
    ['median', 'raw']
    """
    matrix, _ = only_expressed(adata, read_layer(adata, layer))
    phenotype = read_label(adata, label, positive)
    refuse_leak(adata, layer, phenotype.rows)
    if methods is None:
        methods = [name for name in _DEFAULT if name != "rma" or "probes" in adata.obsm]
    transformers, probes, probe_sets = named_methods(methods, _KNOWN, "transform"), None, None
    if any(isinstance(transformer, RMA) for transformer in transformers.values()):
        chip, probes = unfitted_rma(adata)
        transformers |= {name: chip for name, one in transformers.items() if one is _KNOWN["rma"]}
        positions = probe_set_positions(adata, chip)
        probe_sets = positions[positions >= 0]

    y, codes = np.where(phenotype.is_positive, 1.0, -1.0), read_groups(adata, groups, phenotype.rows)
    splits = make_splits(y, codes, cv, n_repeats, as_seed(rng))
    cohort = _Cohort(matrix, phenotype.rows, y, codes, probes, probe_sets)
    return run_comparison(_margins, cohort, y, transformers, splits, n_jobs=n_jobs, lazy=matrix.lazy)


def _margins(cohort: _Cohort, task: tuple[Any, Split]) -> np.ndarray:
    transformer, split = task
    source = cohort.probes if cohort.probes is not None and isinstance(transformer, RMA) else cohort.matrix
    train, test = (
        source.take(cohort.rows[rows]).in_memory("Compare on a subset.") for rows in (split.train, split.test)
    )
    y, groups = cohort.y[split.train], split.of_training(cohort.groups)

    if isinstance(transformer, Suquan):  # its last step is the same ridge classifier
        model = clone(transformer).set_params(rng=split.seed).fit(train, y, groups=groups)
        return model.decision_function(test)
    known, new = train.values, test.values
    if isinstance(transformer, RMA | QuantileNormalizer):
        model = clone(transformer)
        known, new = np.asarray(model.fit_transform(train)), np.asarray(model.transform(test))
    elif transformer is not None:
        model = clone(transformer).fit(known.copy(), (y > 0).astype(int))
        outputs = (model.transform(values.copy()) for values in (known, new))
        known, new = (as_floats(out if sparse.issparse(out) else np.asarray(out)) for out in outputs)
    if isinstance(transformer, RMA):
        known, new = known[:, cohort.probe_sets], new[:, cohort.probe_sets]

    def columns(genes: Any) -> np.ndarray:
        return known[:, genes].astype(np.float64)

    ridge = fit_ridge(columns, known.shape[1], y, LOSSES["logistic"], None, split.seed, groups)
    if not ridge.converged:
        warn("A ridge classifier has not converged, so some scores may be off.")
    return ridge.margins(new)
