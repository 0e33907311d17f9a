"""Several studies in one AnnData."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.classes import as_categories
from .._numerics.scale_decision import decide
from .._store.overlap import refuse_shared_samples
from .._store.samples.labels import read_label
from .._store.studies import carried_values, check_studies, layer_of, shared_genes
from .._store.values.layers import placed
from .._support.errors import LabelError, NotFoundError
from .._support.levels import level_names
from .._support.matrix import Matrix
from .._support.messages import examples, note, warn

STUDY, _COMMON_LABEL = "study", "is_case"


def merge_studies(
    studies: Mapping[str, AnnData], *, layer: str | Mapping[str, str | None] | None = None
) -> AnnData:
    """Make a new AnnData of several studies' samples, on the genes that all of them share.

    Studies of one platform are matched by name. Others are matched by symbol, with the mean of a gene's probes.
    The values are not corrected: pass ``study="study"`` to :func:`genonorm.tl.signature`, or name that column
    as a covariate. Studies that share a sample, by its accession or by its values, are refused.

    Parameters
    ----------
    studies
        Each study by its name, on a log scale.
    layer
        The layer to read, or one for each study's name; `None` is X.

    Returns
    -------
    A new AnnData with ``X``; every study's obs columns and ``obs["study"]``; ``var["symbol"]``; and
    ``var["expressed"]`` if a gene is not expressed in all. If sample names recur, each gets its study in front.
    ``uns["label"]`` names the studies' label or, if they spell it differently, a new ``obs["is_case"]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> merged = gn.pp.merge_studies({"first": adata[:60], "second": adata[60:, :9000]})
    >>> merged.shape, merged.uns["label"]
    ((128, 9000), 'bcr_abl')
    """
    check_studies(studies)
    values = {name: carried_values(adata, layer_of(layer, name, studies)) for name, adata in studies.items()}
    linear = [name for name, block in values.items() if decide(Matrix(block)).is_linear]
    if 0 < len(linear) < len(studies):
        warn(
            f"The values of {examples(linear)} look linear, and the other studies' look logged.",
            "Run pp.log2 or pp.log_cpm on those, and name each study's layer in a dict for {layer}.",
        )
    genes = shared_genes(studies)
    refuse_shared_samples(studies, layer)
    obs, uns = _with_label(_joined_obs(studies), studies)
    X = np.vstack([genes.values(name, block) for name, block in values.items()])
    return AnnData(X, obs=obs, var=genes.var, uns=uns)


def _joined_obs(studies: Mapping[str, AnnData]) -> pd.DataFrame:
    obs = pd.concat([adata.obs.astype(object) for adata in studies.values()])
    names = np.repeat(list(studies), [adata.n_obs for adata in studies.values()])
    if obs.index.has_duplicates:
        note("Sample names recur between the studies, so each has its study's name in front.")
        obs.index = pd.Index([f"{study}:{sample}" for study, sample in zip(names, obs.index, strict=True)])
    obs = pd.DataFrame({name: _storable(values) for name, values in obs.items()}, index=obs.index)
    return _with_column(obs, STUDY, pd.Categorical(names, list(studies)))


def _with_column(obs: pd.DataFrame, name: str, values: object) -> pd.DataFrame:
    if name in obs:
        note(f"The studies' own column {name!r} is kept as 'original_{name}'.")
    return obs.rename(columns={name: f"original_{name}"}).assign(**{name: values})


def _storable(values: pd.Series) -> pd.Series:
    """A column may be absent from one study, or hold numbers in one and text in another."""
    kind = pd.api.types.infer_dtype(values.dropna())
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind in ("integer", "floating", "mixed-integer-float"):
        return pd.to_numeric(values.where(values.notna(), np.nan))
    return pd.Series(as_categories(level_names(values)), values.index)


def _with_label(obs: pd.DataFrame, studies: Mapping[str, AnnData]) -> tuple[pd.DataFrame, dict[str, str]]:
    try:
        phenotypes = [read_label(adata) for adata in studies.values()]
    except (LabelError, NotFoundError):
        named = {str(adata.uns.get("label", "")) for adata in studies.values()}
        return obs, {"label": named.pop()} if len(named) == 1 and named <= set(obs) - {STUDY} else {}
    first = phenotypes[0]
    if len({(one.column, one.positive, one.negative) for one in phenotypes}) == 1 and first.column != STUDY:
        return obs, {"label": first.column, "positive": first.positive}
    pairs = zip(studies.values(), phenotypes, strict=True)
    is_case = np.concatenate([placed(one.is_positive, one.rows, adata.n_obs) for adata, one in pairs])
    told = "; ".join(f"{one.positive!r} in {name!r}" for name, one in zip(studies, phenotypes, strict=True))
    note(f"The studies' labels differ, so obs[{_COMMON_LABEL!r}] marks the cases: {told}.")
    return _with_column(obs, _COMMON_LABEL, pd.array(is_case, "boolean")), {"label": _COMMON_LABEL}
