"""What a run does with a prepared study: its gene tests, and the signature."""

from dataclasses import replace
from importlib import import_module
from itertools import islice

from .. import tl
from .._design.outcomes import Survival
from .._report.findings import read_findings
from .._store.runs import read_run, store_run
from .._store.values.genes import is_genotypes
from .._support.messages import stage
from .gene_tests import GENE_TESTS
from .later_fits import unasked
from .study import Study


def analyze(study: Study) -> None:
    adata = study.adata
    tests = filter(
        None, (import_module(f".gene_tests.{name}", __package__).test(study) for name in GENE_TESTS)
    )
    stage("Testing the genes")
    keys = list(islice(tests, 1))
    # After the first test has had its chance to refuse, and before the later ones add their layer to memory.
    if not is_genotypes(adata) and not study.settings.tests_only:
        with unasked(adata, "The signature"):
            _signature(study)
    keys += tests
    store_run(adata, replace(read_run(adata), tests=keys))
    if study.settings.list != "auto":
        read_findings(adata).list  # noqa: B018  refuses a step that did not run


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
