"""A run under way: its data, its question and how it is to go about it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from anndata import AnnData

from .._annotation.collections import DEFAULT, Sets, collections_of
from .._annotation.species import species_named
from .._design.outcomes import Survival
from .._store.runs import Run
from .._store.values.genes import is_genotypes
from .._support.errors import ConfoundingWarning, InputError
from .._support.messages import journal, note, require_choice, warn
from .question import Question

NORMALIZATIONS = ("suquan", "median", "gaussian", "none")
_NO_SETS = ("none", ["none"])


@dataclass(frozen=True)
class Settings:
    normalization: str | None = None
    scale: str = "auto"
    missing: float | str | None = None
    min_log2fc: float | None = None
    pathways: Sets | None = DEFAULT
    species: str | None = None
    n_factors: int | None = None
    trend: bool | None = None
    sex: str | bool = True
    known_confounders_only: bool = False
    stability: bool = False
    tests_only: bool = False


@dataclass
class Study:
    """Preparing it may put fewer samples in `adata`, and add to `question` what was found. A layer of `None` is X."""

    adata: AnnData
    question: Question
    settings: Settings
    run: Run  # which is stored at the end
    logged: str | None = None  # log2 values, which the rank normalisations and the signature start from
    comparable: str | None = None  # log2 values whose differences are fold changes

    @contextmanager
    def unasked(self, part: str) -> Iterator[None]:
        """Keep a fit's notes and warnings for the foot of the report, since none of them bears on the list."""
        try:
            with journal(silent=True) as said:
                yield
        except InputError as error:
            note(f"{part} is left out. {error.cause}")
            return
        # The report says what an absorbing kinship means for the list, in its place.
        remarks = [warning for warning in said.warnings if not isinstance(warning, ConfoundingWarning)]
        self.run.remarks += [f"{part}: {warning}" for warning in remarks]


@contextmanager
def optional(part: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        warn(f"{part} is left out. {error.cause}")


def checked(settings: Settings, adata: AnnData, question: Question) -> Settings:
    """The settings with their normalisation named, if they suit the data and the question."""
    normalization = settings.normalization or ("none" if is_genotypes(adata) else "suquan")
    require_choice("normalization", normalization, NORMALIZATIONS)
    if is_genotypes(adata) and normalization != "none":
        raise InputError("Genotypes are never normalised.", "Leave out {normalization}.")
    if is_genotypes(adata) and not (question.is_two_classes or question.is_number):
        raise InputError(
            "Genotypes are tested against two classes or a number.",
            "Name it with {label}, and two of several classes with {positive} and {negative}.",
        )
    if settings.stability and (settings.tests_only or not question.is_two_classes):
        raise InputError("Stability selection needs the predictor of two classes.", "Leave out {stability}.")
    if settings.known_confounders_only and not (question.is_two_classes or question.is_number):
        raise InputError(
            "Only two classes or a number get the last two steps, whose kinship this option sets.",
            "Leave out {known_confounders_only}. To fit no hidden factors, pass {n_factors:0}.",
        )
    if settings.known_confounders_only and not (question.batch or question.covariates or question.paired):
        warn(
            "No confounder is named, and the kinship from the genes is left out, so the strict test corrects "
            "for nothing at all.",
            "Name those that you know with {batch} or {covariates}.",
        )
    if settings.min_log2fc and is_genotypes(adata):
        raise InputError("Genotypes have no fold change.", "Leave out {min_log2fc}.")
    if settings.min_log2fc and isinstance(question.outcome, Survival):
        raise InputError("Survival has hazard ratios, not fold changes.", "Leave out {min_log2fc}.")
    if settings.trend and isinstance(question.outcome, Survival):
        raise InputError("A Cox model has no variances to give a trend.", "Leave out {trend}.")
    species = None if settings.species is None else species_named(settings.species).name
    sets = None if is_genotypes(adata) or settings.pathways in _NO_SETS else settings.pathways
    pathways = collections_of(sets) if sets else None
    return replace(settings, pathways=pathways, species=species, normalization=normalization)
