"""``genonorm compare``."""

import logging
from argparse import Namespace
from functools import partial

from .. import evaluate, pl
from ._figures import png
from ._inputs import input_files, is_genotypes, load
from ._outputs import check_outputs, write_outputs
from ._phenotype import choose_phenotype, find_column
from ._scale import logged_layer
from ._tables import write_table

_log = logging.getLogger(__name__)

_FILES = _SUMMARY, _SCORES, _FIGURE = "summary.tsv", "scores.tsv", "comparison.png"


def compare(options: Namespace) -> str:
    inputs = input_files(options)
    if options.out is not None:
        check_outputs(options.out, _FILES, inputs)
    adata = load(options)
    if is_genotypes(adata):
        raise ValueError("Genotypes are never normalised, so there is nothing to compare. Use genonorm run.")
    choose_phenotype(adata, options)
    groups = None if options.groups is None else find_column(adata, "--groups", options.groups)
    comparison = evaluate.compare(
        adata,
        methods=options.methods,
        cv=options.cv,
        n_repeats=options.repeats,
        groups=groups,
        layer=logged_layer(adata, options.scale),
    )
    summary = comparison.summary().reset_index()
    if options.out is not None:
        figure = png(partial(pl.comparison, comparison))
        writers = {_SUMMARY: partial(write_table, summary), _SCORES: partial(write_table, comparison.scores)}
        write_outputs(options.out, {**writers, _FIGURE: lambda path: path.write_bytes(figure)})
    _log.info("Held-out AUC, and its difference from %s with a 95%% interval:", summary["method"].iloc[0])
    return summary.to_string(index=False, float_format="{:.3f}".format)
