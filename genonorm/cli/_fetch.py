"""``genonorm fetch``."""

from argparse import Namespace
from functools import partial

from ._h5ad import write_h5ad
from ._inputs import input_files, load
from ._outputs import check_outputs, require_ending, write_outputs


def fetch(options: Namespace) -> str:
    require_ending(options.out, (".h5ad",))
    check_outputs(options.out.parent, [options.out.name], input_files(options))
    write_outputs(options.out.parent, {options.out.name: partial(write_h5ad, load(options))})
    return ""
