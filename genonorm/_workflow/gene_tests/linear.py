"""The first two steps for classes, a number or a formula: the moderated test, without and with hidden factors."""

from contextlib import nullcontext

from ... import tl
from ..._design.outcomes import Survival
from ..._store.records import find_record
from ..._store.runs import DIFFERENTIAL
from ..._store.values.genes import is_genotypes
from ..study import Study, optional


def test(study: Study) -> str | None:
    adata, question, settings = study.adata, study.question, study.settings
    if is_genotypes(adata) or isinstance(question.outcome, Survival):
        return None
    # Values that are said to be logged and plainly are not have no fold change, but they do have ranks.
    doubtful = settings.scale == "log" and question.is_two_classes
    with optional("The test of fold changes") if doubtful else nullcontext():
        tl.differential(
            adata,
            covariates=question.covariates,
            batch=question.batch or "none",
            paired=question.paired,
            groups=question.groups_option,
            **question.comparing,
            numeric=question.numeric,
            min_log2fc=settings.min_log2fc,
            n_factors=settings.n_factors,
            trend=settings.trend,
            layer=study.comparable,
        )
    return DIFFERENTIAL if find_record(adata, DIFFERENTIAL) else None
