"""Reading new samples as a run read its own."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from .._predict.replay import NewCohort, predictor, replay
from .._support.parameters import as_names
from .question import without
from .sources import Source, input_files, load_like


def new_cohort(
    study: AnnData,
    source: Source,
    model: str | None,
    scale: str,
    exclude: Sequence[str],
    missing: float | str | None = None,
    **reading: Any,
) -> NewCohort:
    key = predictor(study, model)
    new, _ = without(load_like(study, source, **reading), as_names(exclude))
    return replay(study, key, new, scale, missing, input_files(source, reading))
