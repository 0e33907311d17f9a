"""The table of hidden factors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from .._numerics.linear.model import Clusters, Model, orthonormal
from .._store.fingerprints import warn_if_stale
from .._store.results.linear_fits import read_factors
from .._support.levels import group_codes, level_names

_LEVEL = 0.05
_NOT_FIELDS = ("qc_reason",)


def factors(adata: AnnData, key: str = "differential") -> pd.DataFrame:
    """What each hidden factor explains, how it is tied to the label, and which sample field it follows.

    A field is compared with a factor within the classes, so one that merely restates the label follows nothing.
    Nor does one with a different word for nearly every sample. It is named only if the match is beyond chance
    (p < 0.05, allowing for the number of fields and factors tried).

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.differential` has been run.
    key
        The key of that result.

    Returns
    -------
    One row a factor, numbered from 1, largest first, as the columns of ``obsm[key + "_factors"]``. ``share``
    is its part of the variance that the design leaves, each gene counting alike. ``label_correlation`` is its
    correlation with what was tested, given the covariates. ``follows`` is the obs column that it matches best,
    or empty; ``follows_r2`` is the share of the factor that this explains, adjusted for its number of levels,
    and ``follows_pvalue`` the p-value.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata)
    >>> "lineage" in gn.get.factors(adata)["follows"].tolist()
    True
    """
    stored = read_factors(adata, key)
    warn_if_stale(adata, key)
    count, names, matches = stored.values.shape[1], [], []
    for name, field in adata.obs.iloc[stored.rows].items():
        for known, codes, numbers in () if name in _NOT_FIELDS else _readings(field):
            if (match := _match(stored.values[known], stored.directions[known], codes, numbers)) is not None:
                names.append(str(name))
                matches.append(match)
    table = pd.DataFrame(dict(stored.record["factors"]), index=pd.RangeIndex(1, count + 1, name="factor"))
    table = table[["share", "label_correlation"]].assign(follows="", follows_r2=np.nan, follows_pvalue=np.nan)
    for number in range(count) if matches else ():
        shares, pvalues = np.array([match[:, number] for match in matches]).T
        best = np.lexsort((-shares, pvalues))[0]
        if (pvalue := pvalues[best] * len(matches) * count) < _LEVEL:
            table.iloc[number, 2:] = [names[best], shares[best], pvalue]
    return table


def _readings(field: pd.Series) -> Iterator[tuple[np.ndarray, np.ndarray | None, np.ndarray | None]]:
    """The samples that have a value, with their categories or their numbers. A date is both: days, and time."""
    names = level_names(field)
    known, numbers = names != "", pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(float)
    if not np.isfinite(numbers[known]).all():
        dates = pd.to_datetime(pd.Series(names[known]), errors="coerce", format="ISO8601", utc=True)
        if dates.notna().all():
            names[known] = dates.dt.strftime("%F")
            numbers[known] = (dates - dates.min()).dt.total_seconds()
    count = len(set(names[known]))
    if 2 <= count <= known.sum() / 2:
        yield known, group_codes(names[known]), None
    if count > 2 and np.isfinite(numbers[known]).all() and (spread := numbers[known].std()) > 0:
        yield known, None, ((numbers[known] - numbers[known].mean()) / spread)[:, None]


def _match(
    values: np.ndarray, tested: np.ndarray, codes: np.ndarray | None, numbers: np.ndarray | None
) -> np.ndarray | None:
    """For each factor, the adjusted R squared and the p-value of the field, given what was tested."""
    known, nothing = np.column_stack([np.ones(len(values)), tested]), np.empty((len(values), 0))
    basis = orthonormal(known)
    before, df = np.sum((values - basis @ (basis.T @ values)) ** 2, axis=0), len(values) - basis.shape[1]
    with_field = Model(
        known if numbers is None else np.hstack([known, numbers]),
        nothing,
        None if codes is None else Clusters(codes),
    )
    if not 2 <= with_field.df < df:
        return None
    left = np.clip(np.sum(with_field.split(values)[1] ** 2, axis=0) / np.maximum(before, 1e-300), 0, 1)
    pvalues = special.betainc(with_field.df / 2, (df - with_field.df) / 2, left)
    return np.array([1 - left * df / with_field.df, pvalues])
