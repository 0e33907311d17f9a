"""``genonorm.run``."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.metadata import version
from platform import python_version
from typing import Any

import pandas as pd

from .._annotation.collections import DEFAULT, Sets
from .._store.runs import Options, Run, drop_results, read_run, store_run
from .._support.errors import as_flag
from .._support.messages import examples, journal, note, stage, status_line
from .._support.parameters import as_names, require_number
from .._support.remembered import unchanging
from .analysis import analyze, name_genes
from .preparation import prepare
from .question import Question, settle, without
from .result import Result
from .sources import READING_OPTIONS, File, Source, input_files, load, refuse_supervised_values, source_name
from .study import Settings, Study, checked

Names = str | Sequence[str]

_LIBRARIES = ("numpy", "scipy", "scikit-learn")


def run(
    source: Source | None = None,
    label: Names | None = None,
    *,
    positive: Any = None,
    negative: Any = None,
    numeric: Names = (),
    time: str | None = None,
    event: str | None = None,
    event_value: Any = None,
    samples: Any = None,
    batch: Names = (),
    covariates: Names = (),
    paired: str | None = None,
    groups: str | None = None,
    normalization: str | None = None,
    scale: str = "auto",
    missing: float | str | None = None,
    fdr: float = 0.1,
    min_log2fc: float | None = None,
    list: str = "auto",
    pathways: Sets | None = DEFAULT,
    species: str | None = None,
    design: str | None = None,
    contrast: Any = None,
    categorical: Names = (),
    exclude: Names = (),
    n_factors: int | None = None,
    trend: bool | None = None,
    sex: str | bool = True,
    known_confounders_only: bool = False,
    stability: bool = False,
    tests_only: bool = False,
    on: str | None = None,
    annotate: File | None = None,
    platform: str | None = None,
    supplementary: str | None = None,
    layout: File | None = None,
    layer: str | None = None,
    genes_in: str | None = None,
    gene_column: str | None = None,
    sample_columns: Sequence[str] | None = None,
    keep_rows: Sequence[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    transcripts: File | pd.DataFrame | None = None,
    strand: str = "auto",
) -> Result:
    """Take a study from its files to one graded list of genes, as ``genonorm run`` does.

    It reads the study, brings it to a log2 scale, checks the samples, tests each gene at each step that applies,
    and trains a signature for new patients. It says whatever it chose.

    Parameters
    ----------
    source
        Anything that :func:`genonorm.load` reads. An AnnData is left unchanged. `None` is the leukaemia cohort.
    label, positive, negative
        The outcome's column, with two classes, several or a number; two columns are crossed. `positive` and
        `negative` name the cases and the controls. `negative` alone compares each class with that one.
    numeric
        Columns of a few whole numbers, such as a grade, to fit as a straight line and not as classes.
    time, event, event_value
        In place of `label`, for survival: see :func:`genonorm.tl.survival`.
    batch
        Columns such as the site or the scan date. Their values are always categories. A recorded batch that is
        tied to the outcome is fitted unasked, if most samples can be compared within it. ``"none"`` fits none.
    covariates
        Numeric or categorical columns to adjust for.
    paired
        The column, such as the patient, within whose groups the classes are compared.
    groups
        The column, such as the patient, whose samples are repeats and count once. Without it, repeats are looked
        for: see :func:`genonorm.pp.merge_replicates`. ``"none"`` takes every sample as it is.
    normalization
        ``"suquan"``, the default, ``"median"``, ``"gaussian"`` or ``"none"``. Genotypes get none.
    scale, missing
        What the values are, such as ``"counts"``, ``"linear"``, ``"log"``, ``"log10"`` or ``"ln"``, and a number
        that stands for a missing value: see :func:`genonorm.pp.set_scale`. ``"auto"`` decides, and says so.
    fdr
        The false discovery rate of each list.
    min_log2fc
        Test for a log2 fold change beyond this, in either direction.
    list
        The step that gives the list: ``"differs"``, ``"beyond_factors"``, ``"beyond_kinship"`` or
        ``"own_signal"``. ``"auto"`` chooses, and says why.
    design, contrast
        A formula in place of `label`, and what to test: see :func:`genonorm.tl.differential`. Each of a list of
        contrasts is one more comparison. These get the first two steps.
    categorical
        Numeric columns whose values are codes, such as batches 1 to 5.
    exclude
        The names of samples to leave out.
    n_factors, trend
        See :func:`genonorm.tl.differential`.
    pathways
        The gene sets: shipped names, GMT files or a dict, as in :func:`genonorm.tl.pathways`. `None` tests none.
    species
        ``"human"``, ``"mouse"``, ``"rat"`` or ``"fly"``, for gene names and pathways. `None` recognises it.
    sex
        See :func:`genonorm.tl.sample_qc`.
    known_confounders_only
        Leave the kinship from the genes out of the last two steps.
    stability
        Also run :func:`genonorm.tl.stability_selection`.
    tests_only
        Skip the predictors, which saves time on a large cohort. The result then cannot predict.
    samples, on, annotate, platform, supplementary, layout, layer
        See :func:`genonorm.load`.
    genes_in, gene_column, sample_columns, keep_rows, sep, decimal, encoding, sheet, transcripts, strand
        See :func:`genonorm.io.read_table`.

    Returns
    -------
    A :class:`Result`.

    Examples
    --------
    >>> import genonorm as gn
    >>> result = gn.run("leukemia")
    >>> result.listed["symbol"].iloc[0]
    'ABL1'
    """
    given = dict(locals())
    source = "leukemia" if source is None else source
    with journal() as said, unchanging(), status_line():
        require_number("fdr", fdr, most=1)
        require_number("min_log2fc", min_log2fc or 0, zero=True)
        columns = {
            name: tuple(as_names(given[name])) for name in ("batch", "covariates", "categorical", "numeric")
        }
        stage("Reading the study")
        adata = load(source, **{name: given[name] for name in READING_OPTIONS})
        refuse_supervised_values(adata)
        before = read_run(adata)
        # Left in, they would pass for this run's, though made with another label or other settings.
        if earlier := drop_results(adata):
            note(f"Starting again from X, without the input's earlier results: {examples(earlier, 12)}.")
        adata, excluded = without(adata, exclude if pd.api.types.is_list_like(exclude) else [exclude])
        question = Question(**_fields_of(Question, given | columns))
        settle(adata, question)
        record = Run(
            source_name(source),
            _as_text(given | columns | {"exclude": excluded}),
            from_shell=said.spelling is as_flag,
            fdr=float(fdr),
            min_log2fc=float(min_log2fc or 0),
            label=question.label or "",
            list_step=str(list).strip().lower(),
            versions={"Python": python_version()} | {name: version(name) for name in _LIBRARIES},
            # A saved run lacks the samples that it excluded or merged, so the methods must still name them.
            excluded=[*(name for name in before.excluded if name not in adata.obs_names), *excluded],
            sample_choices=[
                choice
                for choice in before.sample_choices
                if not {*choice["samples"]} <= {*adata.obs_names, *excluded}
            ],
        )
        settings = checked(Settings(**_fields_of(Settings, given)), adata, question)
        name_genes(adata, settings.species)
        study = Study(adata, question, settings, record)
        del adata  # so that its memory is freed if samples are merged or left out
        prepare(study)
        analyze(study)
    record.notes = [*map(str, said.notes)]
    record.warnings = [
        {"text": str(warning), "kind": type(warning).__name__, "options": warning.suggested_options()}
        for warning in said.warnings
    ]
    store_run(study.adata, record)
    return Result(study.adata, inputs=input_files(source, given))


def _fields_of(kind: type, given: Mapping[str, Any]) -> dict[str, Any]:
    return {entry.name: given[entry.name] for entry in fields(kind) if entry.name in given}


def _as_text(given: Mapping[str, Any]) -> Options:
    """The options that differ from their defaults, from which the report writes the next command."""
    options = {}
    for name, parameter in list(inspect.signature(run).parameters.items())[1:]:
        value = given[name]
        if name == "pathways" and value != DEFAULT:
            value = value or "none"
        if isinstance(value, pd.DataFrame | pd.Series) or (name == "pathways" and isinstance(value, Mapping)):
            value = ...
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if values and value is not parameter.default and values != [parameter.default] and values != [None]:
            options[name] = [
                os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in values
            ]
    return options
