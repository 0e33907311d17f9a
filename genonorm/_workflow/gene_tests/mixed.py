"""The last two steps, for two classes or a number: the test beyond the kinship, and the posterior."""

from contextlib import nullcontext

import numpy as np
from anndata import AnnData

from ... import pp, tl
from ..._formats.tables.columns import storable_name
from ..._store.records import find_record
from ..._store.results.gene_tables import BEYOND_KINSHIP, OWN_SIGNAL
from ..._store.results.kinships import DEFAULT_KEY
from ..._store.runs import DIFFERENTIAL, SELECTOR
from ..._store.values.genes import expressed_genes
from ..._support.levels import group_codes, level_names
from ..._support.messages import stage, warn
from ...models._selector.gene_test import can_list_genes
from ..study import Study, optional


def test(study: Study) -> str | None:
    adata, question, settings = study.adata, study.question, study.settings
    if not (question.is_two_classes or question.is_number):
        return None
    is_asked = (
        not find_record(adata, DIFFERENTIAL)
        or study.run.list_step in (BEYOND_KINSHIP, OWN_SIGNAL)
        or settings.stability
        or settings.known_confounders_only
    )
    if find_record(adata, DIFFERENTIAL) and not settings.stability and not _can_list(study):
        n_samples = len(question.rows(adata))
        study.run.skipped = (
            f"The last two steps were skipped: with {n_samples} samples they cannot pass any gene."
        )
        return None
    with nullcontext() if is_asked else study.unasked("The test beyond the kinship"):
        _fit(study)
    return SELECTOR if find_record(adata, SELECTOR) else None


def _can_list(study: Study) -> bool:
    adata, question = study.adata, study.question
    obs = adata.obs.iloc[question.rows(adata)]
    n_terms = len(question.covariates) + (obs[question.paired].nunique() if question.paired else 1)
    return can_list_genes(len(obs), int(expressed_genes(adata).sum()), n_terms, number=question.is_number)


def _fit(study: Study) -> None:
    adata, question, settings = study.adata, study.question, study.settings
    stage("Normalising by ranks")
    layer = _normalized(study)
    stage("Testing beyond the kinship")
    kinships = _add_kinships(
        adata, question.batch, question.rows(adata), from_genes=not settings.known_confounders_only
    )
    tl.correlated_probit(
        adata,
        question.label,
        numeric=question.is_number,
        layer=layer,
        kinship=kinships or None,
        covariates=question.covariates,
        paired=question.paired,
        groups=question.groups,
        predictor=question.is_two_classes and not settings.tests_only,
    )
    if settings.stability:
        tl.stability_selection(adata)
    stage("Looking for genes with a signal of their own")
    with optional("The last step"):
        tl.posterior(adata)


def _normalized(study: Study) -> str | None:
    adata, question, normalization = study.adata, study.question, str(study.settings.normalization)
    if normalization == "none":
        return study.logged
    if normalization == "suquan" and question.is_two_classes:
        pp.suquan(adata, layer=study.logged, groups=question.groups or question.paired)
        return "suquan"
    target = "median" if normalization == "suquan" else normalization  # SUQUAN learns from classes
    if (key := f"qn_{target}") not in adata.uns:
        pp.quantile_normalize(adata, target=target, layer=study.logged)
    return key


def _add_kinships(
    adata: AnnData, batches: tuple[str, ...], fitted: np.ndarray, *, from_genes: bool
) -> list[str]:
    keys = []
    if from_genes:
        if DEFAULT_KEY in adata.obsp:
            warn("The input's own obsp['kinship'] is not used: the result has one built from the genes.")
            del adata.obsp[DEFAULT_KEY]
        keys.append(DEFAULT_KEY)  # the selector builds it
    for name in batches:
        if group_codes(level_names(adata.obs[name])[fitted]).max() + 1 in (1, len(fitted)):
            warn(f"The batch {name!r} corrects for nothing: all samples share one value, or no two do.")
        keys.append(storable_name(f"kinship_{name}", [*adata.uns, *adata.obsp]))
        tl.kinship(adata, kind="group", obs=name, key_added=keys[-1])
    return keys
