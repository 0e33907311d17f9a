"""A run's accuracy in another cohort, and its files."""

from functools import partial
from pathlib import Path
from typing import Any

from anndata import AnnData

from .. import evaluate, pp
from .._predict.replay import NewCohort
from .._store.fingerprints import present_names
from .._store.overlap import refuse_training_samples, shared_samples
from .._store.runs import read_run
from .._store.samples.labels import Label, label_column, read_label
from .._support.columns import find_column
from .._support.levels import level_names, matching
from .._support.messages import Journal, note
from .._version import __version__
from .outputs import check_outputs, text_writer, write_outputs
from .sources import File
from .tables import write_table

FILES = PREDICTIONS, PAGE = "predictions.tsv", "validation.html"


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


def save(validation: evaluate.Validation, new: NewCohort, said: Journal, folder: File) -> None:
    from .._report.validation_page import validation_page

    record = new.record
    trained = (
        read_label(new.study, record["label"], record["positive"])
        if "label" in record
        else f"{record['outcome']['time']} to {record['outcome']['event']} in {len(record['samples']):,} samples"
    )
    about = {
        "Trained on": f"{read_run(new.study).source or 'An AnnData'}; {trained}",
        "Model": f"{type(new.model).__name__}, with genonorm {__version__}",
    }
    page = partial(
        validation_page, validation, about, list(map(str, said.warnings)), list(map(str, said.notes))
    )
    table = validation.predictions.rename_axis("sample").reset_index()
    check_outputs(folder := Path(folder).expanduser(), FILES, new.inputs)
    write_outputs(folder, {PREDICTIONS: partial(write_table, table), PAGE: text_writer(page)})
