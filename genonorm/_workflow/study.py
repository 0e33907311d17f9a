"""A study, prepared once for all its comparisons: scaled, checked and normalised."""

from dataclasses import dataclass

from anndata import AnnData

from .. import pp, tl
from .._store.results.quality import COLUMNS, has_flags
from .._store.values.genes import is_genotypes
from .._store.values.probes import has_probes
from .._support.errors import InputError
from .._support.messages import note, stage
from .question import Question
from .samples import with_repeats_merged, with_tied_batches, without_empty_samples
from .scale import comparable_layer, logged_layer
from .settings import Settings


@dataclass(frozen=True)
class Study:
    """`adata` may be another object than the input's, with fewer samples. A layer of `None` is X."""

    adata: AnnData
    question: Question
    settings: Settings
    logged: str | None = None  # log2 values, which the rank normalisations and the signature start from
    comparable: str | None = None  # log2 values whose differences are fold changes


def prepare(adata: AnnData, question: Question, settings: Settings) -> Study:
    stage("Looking for the scale, repeats and batches")
    if is_genotypes(adata):
        pp.set_scale(adata, settings.scale, missing=settings.missing)
        return Study(adata, with_tied_batches(adata, question), settings)
    adata = without_empty_samples(adata)
    pp.set_scale(adata, settings.scale, missing=settings.missing)
    adata, question = with_repeats_merged(adata, question)
    question = with_tied_batches(adata, question)
    logged = logged_layer(adata, question.label, question.design)
    if has_probes(adata):
        note("Computing RMA, which gives log2 values.")
        pp.rma(adata)
        logged = "rma"
    _refuse_quality_columns(adata, question)
    stage("Checking the samples")
    tl.sample_qc(adata, label=question.label, batch=question.batch, sex=settings.sex, layer=logged)
    stage("Normalising")
    comparable = comparable_layer(adata, logged, settings.normalization)
    return Study(adata, question, settings, logged, comparable)


def _refuse_quality_columns(adata: AnnData, question: Question) -> None:
    """The checks would write over the user's column before the test reads it."""
    named = {
        *question.compared,
        *question.terms,
        *question.covariates,
        *question.batch,
        question.paired,
        question.groups,
    }
    if not has_flags(adata) and (taken := [name for name in COLUMNS if name in named]):
        raise InputError(
            f"The checks of the samples write a column {taken[0]!r} of their own.", "Rename yours."
        )
