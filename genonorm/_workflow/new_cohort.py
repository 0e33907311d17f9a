"""Reading new samples as a run read its own."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from .._predict.replay import NewCohort, predictor, replay
from .._store.gene_names import KEY as GENE_NAMES
from .._support.parameters import as_names
from .pathways import name_genes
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
    if GENE_NAMES in study.uns:  # the model then knows its genes by their current symbols
        name_genes(new, None)
    return replay(study, key, new, scale, missing, input_files(source, reading))
