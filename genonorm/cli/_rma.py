"""``genonorm rma``."""

import logging
from argparse import Namespace
from functools import partial

from .. import io, pp
from ..io._sample_sheet import join_samples
from ._h5ad import write_h5ad
from ._inputs import side_files
from ._outputs import check_outputs, require_ending, write_outputs
from ._tables import TABLE_ENDINGS, write_table

_log = logging.getLogger(__name__)


def rma(options: Namespace) -> str:
    out = options.out
    require_ending(out, (".h5ad", *TABLE_ENDINGS))
    as_h5ad = out.name.lower().endswith(".h5ad")
    check_outputs(out.parent, [out.name], [*options.cels, *side_files(options)])
    if options.samples is not None and not as_h5ad:
        raise ValueError("A table has no place for --samples. Leave it out, or write an .h5ad file.")

    adata = io.read_cel(options.cels, layout=options.layout)
    if options.samples is not None:
        join_samples(adata, options.samples)
    _log.info("Computing RMA for %s array(s) of %s probe sets.", f"{adata.n_obs:,}", f"{adata.n_vars:,}")
    pp.rma(adata)
    if as_h5ad:
        write_outputs(out.parent, {out.name: partial(write_h5ad, adata)})
        _log.info("The RMA values are in layers['rma']. X holds the values before normalisation.")
    else:
        table = adata.to_df("rma").T.reset_index(names="probeset", allow_duplicates=True)
        write_outputs(out.parent, {out.name: partial(write_table, table)})
    return ""
