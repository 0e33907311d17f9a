"""Running every method on every split, and the guards that come first."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import roc_auc_score

from .._store.records import describe
from .._store.samples.labels import Label
from .._store.values.lineage import note_if_untraced, supervision
from .._support.errors import InputError
from .._support.messages import examples, require_choice
from .._support.parallel import run_jobs
from ._comparison import Comparison
from ._splits import Split


def refuse_leak(adata: AnnData, layer: str | None, phenotype: Label) -> None:
    seen, tested = supervision(adata, layer), adata.obs_names[phenotype.rows]
    if seen is None:
        note_if_untraced(adata, layer)
    elif (leaked := tested[tested.isin(seen["samples"])]).size:
        raise ValueError(
            f"{describe(layer)} comes from a SUQUAN fit that saw the labels of {len(leaked):,} samples that would be "
            f"tested on, such as {examples(leaked, 3)}, so its scores would leak. Use the layer from before "
            "SUQUAN; evaluate.compare refits the target in each fold."
        )


def named_methods(methods: Any, known: Collection[str], ability: str) -> dict[str, Any]:
    """Each method under its name: one of `known`, or the user's own estimator, which has the method `ability`."""
    if not isinstance(methods, Mapping):
        names = methods if isinstance(methods, Collection) and not isinstance(methods, str) else [methods]
        methods = {str(name): name for name in names}
    if not methods:
        choices = examples(known, len(known))
        raise InputError("The list of methods is empty.", "Give {methods} any of {known}.", known=choices)
    for name, method in methods.items():
        if isinstance(method, str):
            require_choice("method", method, known)
        elif isinstance(method, type) or not (hasattr(method, ability) and hasattr(method, "get_params")):
            raise InputError(
                f"The method {name!r} is not a scikit-learn estimator: an instance with {ability}."
            )
    return {str(name): method for name, method in methods.items()}


def run_comparison(
    margins: Callable[[Any, tuple[Any, Split]], np.ndarray],
    cohort: Any,
    y: np.ndarray,
    methods: dict[str, Any],
    splits: list[Split],
    *,
    n_jobs: int | None,
    lazy: bool,
) -> Comparison:
    """`margins(cohort, (method, split))` fits on the split's training samples and scores its test samples."""
    tasks = [(name, split) for name in methods for split in splits]
    items = [(methods[name], split) for name, split in tasks]
    results = run_jobs(margins, cohort, items, "Comparing", n_jobs=n_jobs, lazy=lazy)

    rows = []
    for (name, split), scores in zip(tasks, results, strict=True):
        truth = y[split.test] > 0
        row = {"method": name, "repeat": split.repeat, "fold": split.fold}
        row |= {"auc": roc_auc_score(truth, scores), "accuracy": np.mean((scores > 0) == truth)}
        rows.append(row | ({"train_size": split.train_size} if split.train_size else {}))
    ratios = {
        size: float(
            np.mean([len(split.test) / len(split.train) for split in splits if split.train_size == size])
        )
        for size in dict.fromkeys(split.train_size for split in splits)
    }
    return Comparison(pd.DataFrame(rows), ratios)
