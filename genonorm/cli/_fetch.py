"""``genonorm fetch``."""

from argparse import Namespace
from functools import partial

from .._workflow.h5ad import write_h5ad
from .._workflow.outputs import check_outputs, require_ending, write_outputs
from .._workflow.sources import input_files, load
from ._arguments import keywords


def fetch(options: Namespace) -> str:
    require_ending(options.out, (".h5ad",))
    check_outputs(options.out.parent, [options.out.name], input_files(options.input, vars(options)))
    adata = load(options.input, **keywords(options))
    write_outputs(options.out.parent, {options.out.name: partial(write_h5ad, adata)})
    return ""
