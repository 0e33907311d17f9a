"""The tests of a prepared study, in order."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from anndata import AnnData

from .. import pp, tl
from .._formats.tables.columns import storable_name
from .._store.results.kinships import DEFAULT_KEY
from .._store.samples.labels import read_label
from .._store.values.alleles import is_genotypes
from .._support.errors import InputError
from .._support.levels import group_codes, level_names
from .._support.messages import note, warn
from .batches import batches_in_a_linear_model
from .question import Question
from .settings import Settings
from .study import Study


def analyze(study: Study) -> None:
    adata, question, settings = study.adata, study.question, study.settings
    normalization = str(settings.normalization)
    if not is_genotypes(adata):
        # Values that are said to be logged and plainly are not have no fold change, but they do have ranks.
        doubtful = settings.scale == "log" and question.is_two_classes
        with _optional("The test of fold changes") if doubtful else nullcontext():
            _linear_steps(adata, question, settings, study.comparable)
    if question.is_two_classes:
        _strict_steps(adata, question, settings, _normalized(adata, normalization, study.logged, question))
    if question.is_two_classes and not is_genotypes(adata) and not settings.tests_only:
        with _optional("The signature"):
            tl.signature(
                adata,
                normalization=normalization,
                groups=question.groups or question.paired,
                layer=study.logged,
            )


def _linear_steps(adata: AnnData, question: Question, settings: Settings, layer: str | None) -> None:
    fixed, others = batches_in_a_linear_model(adata, question)
    groups = None if question.groups == question.paired or question.groups in fixed else question.groups
    for name in others:
        if groups in (None, name):
            groups = name
            note(f"{name} cannot be fitted beside the label, so its samples count as correlated repeats.")
        else:
            warn(
                f"The first two steps leave out the batch {name!r}, which cannot be fitted beside the label."
            )
    tl.differential(
        adata,
        covariates=[*question.covariates, *fixed],
        paired=question.paired,
        groups=groups,
        design=question.design,
        contrast=question.contrast,
        n_factors=settings.n_factors,
        trend=settings.trend,
        layer=layer,
    )


def _normalized(adata: AnnData, normalization: str, layer: str | None, question: Question) -> str | None:
    if normalization == "none":
        return layer
    if normalization == "suquan":
        pp.suquan(adata, layer=layer, groups=question.groups or question.paired)
        return "suquan"
    if (key := f"qn_{normalization}") not in adata.uns:
        pp.quantile_normalize(adata, target=normalization, layer=layer)
    return key


def _strict_steps(adata: AnnData, question: Question, settings: Settings, layer: str | None) -> None:
    kinships = _add_kinships(adata, question.batch, from_genes=not settings.known_confounders_only)
    tl.correlated_probit(
        adata,
        layer=layer,
        kinship=kinships or None,
        covariates=question.covariates,
        paired=question.paired,
        groups=question.groups,
        predictor=not settings.tests_only,
    )
    if settings.stability:
        tl.stability_selection(adata)
    with _optional("The last step"):
        tl.posterior(adata)


def _add_kinships(adata: AnnData, batches: tuple[str, ...], *, from_genes: bool) -> list[str]:
    keys = []
    if from_genes:
        if DEFAULT_KEY in adata.obsp:
            warn("The input's own obsp['kinship'] is not used: the result has one built from the genes.")
            del adata.obsp[DEFAULT_KEY]
        keys.append(DEFAULT_KEY)  # the selector builds it
    fitted = read_label(adata, None, None).rows
    for name in batches:
        if group_codes(level_names(adata.obs[name])[fitted]).max() + 1 in (1, len(fitted)):
            warn(f"The batch {name!r} corrects for nothing: all samples share one value, or no two do.")
        keys.append(storable_name(f"kinship_{name}", [*adata.uns, *adata.obsp]))
        tl.kinship(adata, kind="group", obs=name, key_added=keys[-1])
    return keys


@contextmanager
def _optional(part: str) -> Iterator[None]:
    """The gene lists are worth having even where the study is too small for what follows them."""
    try:
        yield
    except InputError as error:
        warn(f"{part} is left out. {error.cause}")
