"""``genonorm run``."""

from argparse import Namespace

from .._workflow import run as workflow
from .._workflow.outputs import check_outputs
from .._workflow.result import FILES
from .._workflow.sources import input_files
from ._arguments import keywords


def run(options: Namespace) -> str:
    check_outputs(options.out, FILES, input_files(options.input, vars(options)))
    result = workflow.run(options.input, **keywords(options))
    result.save(options.out)
    return result.to_string()
