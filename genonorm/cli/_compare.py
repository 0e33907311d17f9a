"""``genonorm compare``."""

from argparse import Namespace
from functools import partial

from .. import evaluate, pl, pp
from .._report.drawing import png
from .._store.values.genes import is_genotypes
from .._support.messages import note
from .._workflow.outputs import check_outputs, write_outputs
from .._workflow.question import Question, settle
from .._workflow.scale import logged_layer
from .._workflow.sources import READING_OPTIONS, input_files, load
from .._workflow.tables import write_table

_FILES = _SUMMARY, _SCORES, _FIGURE = "summary.tsv", "scores.tsv", "comparison.png"


def compare(options: Namespace) -> str:
    inputs = input_files(options.input, vars(options))
    if options.out is not None:
        check_outputs(options.out, _FILES, inputs)
    adata = load(options.input, **{name: getattr(options, name) for name in READING_OPTIONS})
    if is_genotypes(adata):
        raise ValueError("Genotypes are never normalised, so there is nothing to compare. Use genonorm run.")
    question = settle(
        adata, Question(options.label, options.positive, options.negative, groups=options.groups)
    )
    pp.set_scale(adata, options.scale, missing=options.missing)
    comparison = evaluate.compare(
        adata,
        methods=options.methods,
        cv=options.cv,
        n_repeats=options.repeats,
        groups=question.groups,
        layer=logged_layer(adata, question.label),
    )
    summary = comparison.summary().reset_index()
    if options.out is not None:
        figure = png(partial(pl.comparison, comparison))
        writers = {_SUMMARY: partial(write_table, summary), _SCORES: partial(write_table, comparison.scores)}
        write_outputs(options.out, {**writers, _FIGURE: lambda path: path.write_bytes(figure)})
    note(f"Held-out AUC, and its difference from {summary['method'].iloc[0]} with a 95% interval:")
    return summary.to_string(index=False, float_format="{:.3f}".format)
