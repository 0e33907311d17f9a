"""The result of a comparison, and its paired intervals."""

import numpy as np
import pandas as pd
from scipy import stats

from .._support.messages import require_choice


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
        tables = {
            size: _summarize(
                self.scores[self.scores["train_size"] == size] if size else self.scores, reference, ratio
            )
            for size, ratio in self._test_to_train.items()
        }
        if len(tables) == 1:
            return next(iter(tables.values()))
        return pd.concat(tables, names=["train_size"]).swaplevel().loc[methods]

    def __repr__(self) -> str:
        return (
            f"Comparison, with differences from {self.scores['method'].iloc[0]!r}:\n{self.summary().round(3)}"
        )


def _summarize(scores: pd.DataFrame, reference: str, test_to_train: float) -> pd.DataFrame:
    aucs = scores.pivot(index=["repeat", "fold"], columns="method", values="auc")
    differences, splits = aucs.sub(aucs[reference], axis=0), len(aucs)
    margin = stats.t.ppf(0.975, splits - 1) * np.sqrt((1 / splits + test_to_train) * differences.var())
    mean = differences.mean()
    table = scores.groupby("method", sort=False)[["auc", "accuracy"]].mean()
    return table.assign(difference=mean, ci_low=mean - margin, ci_high=mean + margin)
