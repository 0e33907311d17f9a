"""Several methods on the same splits: the guards that come first, their scores, and paired intervals."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats
from sklearn.metrics import roc_auc_score

from .._store.records import describe
from .._store.values.lineage import note_if_untraced, supervision
from .._support.errors import InputError
from .._support.messages import examples, require_choice
from .._support.parallel import run_jobs
from ._splits import Split


class Comparison:
    """Held-out scores of several methods on the same splits, as :func:`compare` returns them.

    Attributes
    ----------
    scores : pandas.DataFrame
        One row per method and split: ``method``, ``repeat``, ``fold``, ``auc`` and ``accuracy``; and
        ``train_size``, if that was given.

    Examples
    --------
    >>> import genonorm as gn
    >>> comparison = gn.evaluate.compare(gn.datasets.simulate_confounded(60, 200), methods="raw", n_repeats=2)
    >>> len(comparison.scores)
    6
    """

    def __init__(self, scores: pd.DataFrame, _test_to_train: dict[int | None, float]) -> None:
        self.scores = scores
        self._test_to_train = _test_to_train  # by train_size, or under None

    def summary(self, reference: str | None = None) -> pd.DataFrame:
        """Each method's mean scores, and its paired difference in AUC from a reference method.

        The 95% interval is that of Nadeau and Bengio (2003). It widens the variance of the mean of J
        differences from ``s^2 / J`` to ``s^2 (1 / J + n_test / n_train)``, because the splits share samples.

        Parameters
        ----------
        reference
            The method to subtract; by default the first.

        Returns
        -------
        ``auc``, ``accuracy``, ``difference``, ``ci_low`` and ``ci_high``, indexed by method; by method and
        ``train_size`` if several sizes were compared.
        """
        methods = list(self.scores["method"].unique())
        reference = methods[0] if reference is None else reference
        require_choice("reference", reference, methods)
        tables = {}
        for size, test_to_train in self._test_to_train.items():
            scores = self.scores[self.scores["train_size"] == size] if size else self.scores
            aucs = scores.pivot(index=["repeat", "fold"], columns="method", values="auc")
            differences, n = aucs.sub(aucs[reference], axis=0), len(aucs)
            margin = stats.t.ppf(0.975, n - 1) * np.sqrt((1 / n + test_to_train) * differences.var())
            mean, table = differences.mean(), scores.groupby("method", sort=False)[["auc", "accuracy"]].mean()
            tables[size] = table.assign(difference=mean, ci_low=mean - margin, ci_high=mean + margin)
        if len(tables) == 1:
            return next(iter(tables.values()))
        return pd.concat(tables, names=["train_size"]).swaplevel().loc[methods]

    def __repr__(self) -> str:
        reference = self.scores["method"].iloc[0]
        return f"Comparison, with differences from {reference!r}:\n{self.summary().round(3)}"


def refuse_leak(adata: AnnData, layer: str | None, rows: np.ndarray) -> None:
    """For the `rows` that would be tested on."""
    seen, tested = supervision(adata, layer), adata.obs_names[rows]
    if seen is None and adata.n_obs > 1:
        note_if_untraced(adata, layer)
    elif seen and (leaked := tested[tested.isin(seen["samples"])]).size:
        raise InputError(
            f"{describe(layer)} comes from a SUQUAN fit that saw the labels of {len(leaked):,} samples that would be "
            f"tested on, such as {examples(leaked, 3)}, so its scores would leak.",
            "Use the layer from before SUQUAN: evaluate.compare refits the target in each fold. To validate a "
            "selector, apply its training samples' normaliser with pp.apply.",
        )


def named_methods(methods: Any, known: Mapping[str, Any], ability: str) -> dict[str, Any]:
    """Each estimator under its name: one of `known`, or the user's own, which has the method `ability`."""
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
    return {str(name): known[one] if isinstance(one, str) else one for name, one in methods.items()}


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

    rows, ratios = [], defaultdict(list)
    for (name, split), scores in zip(tasks, results, strict=True):
        truth = y[split.test] > 0
        row = {"method": name, "repeat": split.repeat, "fold": split.fold}
        row |= {"auc": roc_auc_score(truth, scores), "accuracy": np.mean((scores > 0) == truth)}
        rows.append(row | ({"train_size": split.train_size} if split.train_size else {}))
        ratios[split.train_size].append(len(split.test) / len(split.train))
    return Comparison(pd.DataFrame(rows), {size: float(np.mean(each)) for size, each in ratios.items()})
