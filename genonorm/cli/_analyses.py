"""Each command checks where it will write, makes its calls, and returns what to print."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from .. import evaluate, pl, pp
from .._report.drawing import png
from .._store.values.genes import is_genotypes
from .._support.messages import note
from .._workflow import new_cohort
from .._workflow import run as workflow
from .._workflow.combining import combine as combining
from .._workflow.outputs import check_outputs, write_outputs
from .._workflow.preparation import logged_layer
from .._workflow.question import Question, settle
from .._workflow.result import FILES, load_result, result_file
from .._workflow.sources import READING_OPTIONS, input_files, load
from .._workflow.tables import TABLE_ENDINGS, write_table
from ._arguments import keywords
from ._data import one_file

_COMPARISON_FILES = _SUMMARY, _SCORES, _FIGURE = "summary.tsv", "scores.tsv", "comparison.png"


def run(options: Namespace) -> str:
    check_outputs(options.out, FILES, _inputs(options))
    return workflow.run(options.input, **keywords(options))._saved(options.out).to_string()


def combine(options: Namespace) -> str:
    combining.check_folder(options.out, combining.FILES)
    combined = combining.combine(**keywords(options))
    combined.save(options.out)
    return combined.to_string()


def predict(options: Namespace) -> str:
    write = options.out and one_file(options.out, TABLE_ENDINGS, _inputs(options))
    table = load_result(options.run).predict(options.input, **keywords(options))
    if write:
        write(partial(write_table, table))
    return table.to_string(index=False, na_rep="", float_format="{:.4f}".format)


def validate(options: Namespace) -> str:
    if options.out:
        check_outputs(options.out, new_cohort.FILES, _inputs(options))
    return str(load_result(options.run).validate(options.input, **keywords(options), out=options.out))


def compare(options: Namespace) -> str:
    if options.out:
        check_outputs(options.out, _COMPARISON_FILES, _inputs(options))
    given = keywords(options)
    adata = load(options.input, **{name: given[name] for name in READING_OPTIONS if name in given})
    if is_genotypes(adata):
        raise ValueError("Genotypes are never normalised, so there is nothing to compare. Use genonorm run.")
    question = Question(options.label, options.positive, options.negative, groups=options.groups)
    settle(adata, question)
    pp.set_scale(adata, options.scale or "auto", missing=options.missing)
    layer = logged_layer(adata, question.label)
    chosen = {name: given[name] for name in ("methods", "cv", "n_repeats") if name in given}
    comparison = evaluate.compare(adata, groups=question.groups, layer=layer, **chosen)
    summary = comparison.summary().reset_index()
    if options.out:
        figure = png(partial(pl.comparison, comparison))
        writers = {_SUMMARY: partial(write_table, summary), _SCORES: partial(write_table, comparison.scores)}
        write_outputs(options.out, {**writers, _FIGURE: lambda path: path.write_bytes(figure)})
    note(f"Held-out AUC, and its difference from {summary['method'].iloc[0]} with a 95% interval:")
    return summary.to_string(index=False, float_format="{:.3f}".format)


def _inputs(options: Namespace) -> list[Path]:
    """The files that a command must not replace."""
    saved = [result_file(options.run)] if "run" in options else []
    saved += [file.with_name(name) for file in saved for name in FILES]
    return [*saved, *input_files(options.input, vars(options))]
