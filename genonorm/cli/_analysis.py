"""The main job, as the flags of `genonorm run` set it."""

import logging
from argparse import Namespace
from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from .. import pp, tl
from .._formats.tables.columns import storable_name
from .._store.kinships import DEFAULT_KEY
from .._store.labels import read_label
from .._store.records import is_record
from .._support.levels import group_codes, level_names
from .._support.messages import examples
from ._inputs import has_probes, is_genotypes
from ._phenotype import Phenotype, choose_phenotype, find_column
from ._scale import logged_layer

_log = logging.getLogger(__name__)

SELECTOR = "correlated_probit"


@dataclass(frozen=True)
class Analysis:
    """The results, which are in `adata`, and how they came about."""

    adata: AnnData
    phenotype: Phenotype
    logged: str | None  # the layer that was normalised: "log2", "rma", or None for X
    normalization: str
    tested: str | None  # the layer that the selector read
    kinships: dict[str, str | None]  # each key of obsp, with its column; None is the genes
    covariates: list[str]
    groups: str | None


def analyze(adata: AnnData, options: Namespace) -> Analysis:
    _drop_earlier_results(adata)
    phenotype = choose_phenotype(adata, options)
    batches = _confounders(adata, "--batch", options.batch, phenotype)
    covariates = _confounders(adata, "--covariate", options.covariate, phenotype)
    fitted = read_label(adata, None, None).rows
    for name in covariates:
        _describe_covariate(name, adata.obs[name].iloc[fitted])
    groups = None if options.groups is None else find_column(adata, "--groups", options.groups)
    normalization = options.normalization or ("none" if is_genotypes(adata) else "suquan")
    if is_genotypes(adata) and normalization != "none":
        raise ValueError("Genotypes are never normalised. Leave out --normalization.")
    if options.known_confounders_only and not batches and not covariates:
        _log.warning("--known-confounders-only without --batch or --covariate corrects for nothing at all.")

    logged = logged_layer(adata, options.scale)
    if has_probes(adata):
        _log.info("Computing RMA, which gives log2 values.")
        pp.rma(adata)
        logged = "rma"
    tested = _normalize(adata, normalization, logged)
    kinships = _add_kinships(adata, tested, batches, from_genes=not options.known_confounders_only)
    tl.correlated_probit(
        adata, layer=tested, kinship=list(kinships) or None, covariates=covariates, groups=groups
    )
    if options.stability:
        tl.stability_selection(adata)
    return Analysis(adata, phenotype, logged, normalization, tested, kinships, covariates, groups)


def _drop_earlier_results(adata: AnnData) -> None:
    """Left in, they would pass for this run's, though made with another label or other settings."""
    earlier = [key for key, entry in adata.uns.items() if is_record(entry)]
    for key in earlier:
        slot = getattr(adata, adata.uns.pop(key)["slot"])
        if key in slot:
            del slot[key]
    if earlier:
        _log.info("Starting again from X, without the input's earlier results: %s.", examples(earlier, 12))


def _confounders(adata: AnnData, flag: str, wanted: list[str], phenotype: Phenotype) -> list[str]:
    names = list(dict.fromkeys(find_column(adata, flag, name) for name in wanted))
    if phenotype.column in names:
        raise ValueError(f"{flag} {phenotype.column!r} is the label itself. Name a confounder instead.")
    return names


def _describe_covariate(name: str, values: pd.Series) -> None:
    if pd.api.types.is_numeric_dtype(values):
        _log.info("The covariate %s is taken as a number.", name)
        return
    levels = sorted(set(level_names(values)) - {""})
    _log.info("The covariate %s is taken as %d categories: %s.", name, len(levels), examples(levels))


def _normalize(adata: AnnData, normalization: str, layer: str | None) -> str | None:
    if normalization == "none":
        return layer
    if normalization == "suquan":
        pp.suquan(adata, layer=layer)
        return "suquan"
    pp.quantile_normalize(adata, target=normalization, layer=layer)
    return f"qn_{normalization}"


def _add_kinships(
    adata: AnnData, layer: str | None, batches: list[str], *, from_genes: bool
) -> dict[str, str | None]:
    kinships: dict[str, str | None] = {}
    if from_genes:
        if DEFAULT_KEY in adata.obsp:
            _log.warning(
                "The input's own obsp['kinship'] is not used: the result has one built from the genes."
            )
        tl.kinship(adata, layer=layer)
        kinships[DEFAULT_KEY] = None
    fitted = read_label(adata, None, None).rows
    for name in batches:
        if group_codes(level_names(adata.obs[name])[fitted]).max() + 1 in (1, len(fitted)):
            _log.warning("--batch %r corrects for nothing: all samples share one value, or no two do.", name)
        key = storable_name(f"kinship_{name}", [*adata.uns, *adata.obsp])
        tl.kinship(adata, kind="group", obs=name, key_added=key)
        kinships[key] = name
    return kinships
