"""What a run does with a prepared study: its gene tests, the signature and the pathways."""

from contextlib import suppress
from importlib import import_module
from itertools import islice

from anndata import AnnData

from .. import io, tl
from .._annotation.collections import Sets
from .._annotation.gene_names import UnknownGenesError
from .._annotation.matching import NoPathwaysError
from .._design.outcomes import Survival
from .._report.findings import read_findings
from .._store.runs import DIFFERENTIAL, SURVIVAL, store_run
from .._store.values.genes import is_genotypes
from .._support.errors import Explained
from .._support.messages import spelled, stage
from .gene_tests import GENE_TESTS
from .study import Study


def name_genes(adata: AnnData, species: str | None) -> None:
    if not is_genotypes(adata):
        with suppress(UnknownGenesError):
            io.add_symbols(adata, species=species)


def analyze(study: Study) -> None:
    adata, run = study.adata, study.run
    tests = filter(
        None, (import_module(f".gene_tests.{name}", __package__).test(study) for name in GENE_TESTS)
    )
    stage("Testing the genes")
    run.tests = list(islice(tests, 1))
    # After the first test has had its chance to refuse, and before the later ones add their layer to memory.
    if not is_genotypes(adata) and not study.settings.tests_only:
        with study.unasked("The signature"):
            _signature(study)
    run.tests += tests
    if run.list_step != "auto":
        store_run(adata, run)
        read_findings(adata).list  # noqa: B018  refuses a step that did not run
    if study.settings.pathways and (keys := [key for key in run.tests if key in (DIFFERENTIAL, SURVIVAL)]):
        _pathways(study, keys[0], study.settings.pathways)


def _signature(study: Study) -> None:
    question, outcome = study.question, study.question.outcome
    if question.is_two_classes or isinstance(outcome, Survival):
        stage("Training the signature")
        tl.signature(
            study.adata,
            time=question.time,
            event=question.event,
            event_value=question.event_value,
            normalization=str(study.settings.normalization),
            batch=question.batch or "none",
            groups=question.groups_option,
            paired=question.paired,
            layer=study.logged,
        )


def _pathways(study: Study, key: str, sets: Sets) -> None:
    """Where there can be none, the genes stand and one line says why."""
    stage("Testing the pathways")
    try:
        tl.pathways(study.adata, key, sets=sets, species=study.settings.species)
    except UnknownGenesError as error:
        remedy = "For probes, pass {annotate}; for another species, a GMT file in its own ids as {pathways}."
        study.run.no_pathways = spelled(Explained(error.cause, remedy))
    except NoPathwaysError as error:
        study.run.no_pathways = error.cause
