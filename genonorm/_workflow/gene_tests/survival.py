"""The first two steps for survival: a Cox model for each gene, without and with hidden factors."""

from ... import tl
from ..._design.outcomes import Survival
from ..._store.runs import SURVIVAL
from ..study import Study


def test(study: Study) -> str | None:
    question = study.question
    if not isinstance(outcome := question.outcome, Survival):
        return None
    tl.survival(
        study.adata,
        outcome.time,
        outcome.event,
        event_value=outcome.event_value,
        covariates=question.covariates,
        numeric=question.numeric,
        strata=question.batch or (None if question.finds_batches else "none"),
        groups=question.groups_option,
        n_factors=study.settings.n_factors,
        layer=study.comparable,
    )
    return SURVIVAL
