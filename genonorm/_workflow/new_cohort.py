"""New samples, read as a run read its own, and its accuracy in them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from anndata import AnnData

from .. import evaluate, pp
from .._predict.replay import NewCohort, predictor, replay
from .._report.validation_page import validation_page
from .._store.fingerprints import present_names
from .._store.gene_names import KEY as GENE_NAMES
from .._store.overlap import refuse_training_samples, shared_samples
from .._store.runs import read_run
from .._store.samples.labels import Label, label_column, read_label
from .._support.columns import find_column
from .._support.levels import level_names, matching
from .._support.messages import Journal, journal, note
from .._support.parameters import as_names
from .analysis import name_genes
from .outputs import check_outputs, text_writer, write_outputs
from .question import without
from .sources import Source, input_files, load_like
from .tables import write_table

FILES = PREDICTIONS, PAGE = "predictions.tsv", "validation.html"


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
        with journal(silent=True) as said:
            name_genes(new, read_run(study).options.get("species", [None])[0])
        for message in said.notes:
            note(message.cause)  # without its remedy, an option that only a run has
    return replay(study, key, new, scale, missing, input_files(source, reading))


def validate(
    new: NewCohort, label: str | None, positive: Any, negative: Any, **options: Any
) -> evaluate.Validation:
    adata, has_times = new.adata, options.get("time") is not None
    if "label" in new.record:
        trained = read_label(new.study, new.record["label"], new.record["positive"])
        label = label or find_column(adata.obs, trained.source)
        if label is not None or "label" in adata.uns or not has_times:
            _set_label(adata, label_column(adata, label), positive, negative, trained)
            label, positive = adata.uns["label"], adata.uns["positive"]
    used = adata[level_names(adata.obs[label]) != ""] if label in adata.obs and not has_times else adata
    trained_on = present_names(new.study, new.record, "samples", new.record["samples"])
    training = new.study[new.study.obs_names.isin(trained_on)]
    refuse_training_samples(shared_samples(training, used, new.record.get("layer"), new.layer), adata.n_obs)
    return evaluate.validate(new.model, adata, label, positive=positive, layer=new.layer or "X", **options)


def _set_label(adata: AnnData, label: str, positive: Any, negative: Any, trained: Label) -> None:
    if positive is None and negative is None:
        levels = set(level_names(adata.obs[label]))
        positive, negative = (
            [found for name in {side, *side.split(" or ")} if (found := matching(name, levels))] or None
            for side in (trained.positive, trained.negative)
        )
        if positive or negative:
            note("The classes are taken to mean what they meant in the run.")
    pp.set_label(adata, label, positive=positive, negative=negative)


def save_validation(validation: evaluate.Validation, new: NewCohort, said: Journal, folder: Path) -> None:
    table = validation.predictions.rename_axis("sample").reset_index()
    page = text_writer(partial(validation_page, validation, new, said))
    check_outputs(folder, FILES, new.inputs)
    write_outputs(folder, {PREDICTIONS: partial(write_table, table), PAGE: page})
