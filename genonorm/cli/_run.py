"""``genonorm run``."""

import logging
from argparse import Namespace
from functools import partial

import pandas as pd

from .. import get
from ._analysis import analyze
from ._h5ad import write_h5ad
from ._inputs import input_files, load
from ._outputs import check_outputs, write_outputs
from ._report import render_report
from ._tables import write_table

_log = logging.getLogger(__name__)

FILES = GENES, RESULT, REPORT = "genes.tsv", "result.h5ad", "report.html"
_MOST_PRINTED = 20
_PRINTED_IF_NONE_PASS = 5


def run(options: Namespace) -> str:
    check_outputs(options.out, FILES, input_files(options))
    analysis = analyze(load(options), options)
    genes = get.top_genes(analysis.adata).rename_axis("gene").reset_index()
    page = render_report(analysis, genes, options)
    write_outputs(
        options.out,
        {
            GENES: partial(write_table, genes),
            RESULT: partial(write_h5ad, analysis.adata),
            REPORT: lambda path: path.write_text(page, encoding="utf-8", errors="backslashreplace"),
        },
    )
    return _leading(genes, options.fdr)


def _leading(genes: pd.DataFrame, fdr: float) -> str:
    if n_listed := int((genes["qvalue"] <= fdr).sum()):
        rest = f" The first {_MOST_PRINTED}:" if n_listed > _MOST_PRINTED else ""
        _log.info("%s of %s genes are listed at FDR %g.%s", f"{n_listed:,}", f"{len(genes):,}", fdr, rest)
    else:
        _log.info("No gene is listed at FDR %g. These come nearest, and are not significant:", fdr)
    shown = genes.head(min(n_listed, _MOST_PRINTED) or _PRINTED_IF_NONE_PASS).dropna(axis=1, how="all")
    return shown.to_string(index=False, na_rep="", float_format="{:.3g}".format)
