"""``genonorm run``."""

from argparse import Namespace
from contextlib import nullcontext

from .._report.page import prepare_to_draw
from .._support.spare_process import spare_process
from .._workflow import run as workflow
from .._workflow.outputs import check_outputs
from .._workflow.result import FILES
from .._workflow.sources import input_files
from ._arguments import keywords


def run(options: Namespace) -> str:
    check_outputs(options.out, FILES, input_files(options.input, vars(options)))
    with spare_process(prepare_to_draw) if options.own_process else nullcontext():
        result = workflow.run(options.input, **keywords(options))
        result.save(options.out)
    return result.to_string()
