"""The commands that write data to one file."""

from argparse import Namespace
from functools import partial

from .. import io, pp
from .._support.messages import note
from .._workflow.h5ad import write_h5ad
from .._workflow.outputs import check_outputs, require_ending, write_outputs
from .._workflow.sources import input_files, load, side_files
from .._workflow.tables import TABLE_ENDINGS, write_table
from ._arguments import keywords


def fetch(options: Namespace) -> str:
    require_ending(options.out, (".h5ad",))
    check_outputs(options.out.parent, [options.out.name], input_files(options.input, vars(options)))
    adata = load(options.input, **keywords(options))
    write_outputs(options.out.parent, {options.out.name: partial(write_h5ad, adata)})
    return ""


def rma(options: Namespace) -> str:
    out = options.out
    require_ending(out, (".h5ad", *TABLE_ENDINGS))
    as_h5ad = out.name.lower().endswith(".h5ad")
    check_outputs(out.parent, [out.name], [*options.cels, *side_files(vars(options))])
    if options.samples is not None and not as_h5ad:
        raise ValueError("A table has no place for --samples. Leave it out, or write an .h5ad file.")

    adata = io.read_cel(options.cels, layout=options.layout)
    if options.samples is not None:
        io.add_samples(adata, options.samples, on=options.on)
    note(f"Computing RMA for {adata.n_obs:,} array(s) of {adata.n_vars:,} probe sets.")
    pp.rma(adata)
    if as_h5ad:
        write_outputs(out.parent, {out.name: partial(write_h5ad, adata)})
        note("The RMA values are in layers['rma']. X holds the values before normalisation.")
    else:
        table = adata.to_df("rma").T.reset_index(names="probeset", allow_duplicates=True)
        write_outputs(out.parent, {out.name: partial(write_table, table)})
    return ""
