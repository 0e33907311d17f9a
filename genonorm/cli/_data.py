"""The commands that write data to one file, and so need not load the analyses."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .. import io, pp
from .._support.messages import note
from .._workflow.h5ad import write_h5ad
from .._workflow.outputs import Writer, check_outputs, require_ending, write_outputs
from .._workflow.sources import input_files, load, side_files
from .._workflow.tables import TABLE_ENDINGS, write_table
from ._arguments import keywords


def fetch(options: Namespace) -> str:
    write = one_file(options.out, (".h5ad",), input_files(options.input, vars(options)))
    write(partial(write_h5ad, load(options.input, **keywords(options))))
    return ""


def rma(options: Namespace) -> str:
    write = one_file(options.out, (".h5ad", *TABLE_ENDINGS), [*options.cels, *side_files(vars(options))])
    as_h5ad = options.out.name.lower().endswith(".h5ad")
    if options.samples is not None and not as_h5ad:
        raise ValueError("A table has no place for --samples. Leave it out, or write an .h5ad file.")

    adata = io.read_cel(options.cels, layout=options.layout)
    if options.samples is not None:
        io.add_samples(adata, options.samples, on=options.on)
    note(f"Computing RMA for {adata.n_obs:,} array(s) of {adata.n_vars:,} probe sets.")
    pp.rma(adata)
    if as_h5ad:
        write(partial(write_h5ad, adata))
        note("The RMA values are in layers['rma']. X holds the values before normalisation.")
    else:
        write(partial(write_table, adata.to_df("rma").T.reset_index(names="probeset", allow_duplicates=True)))
    return ""


def one_file(out: Path, endings: Sequence[str], inputs: Sequence[Path]) -> Callable[[Writer], None]:
    """Check the place before the work. What is returned writes there."""
    require_ending(out, endings)
    check_outputs(out.parent, [out.name], inputs)
    return lambda writer: write_outputs(out.parent, {out.name: writer})
