"""``genonorm validate``."""

from argparse import Namespace

from .._workflow.outputs import check_outputs
from .._workflow.result import load_result
from .._workflow.validation import FILES
from ._arguments import keywords
from ._predict import run_and_input_files


def validate(options: Namespace) -> str:
    inputs = run_and_input_files(options)
    if options.out is not None:
        check_outputs(options.out, FILES, inputs)
    validation = load_result(options.run).validate(options.input, **keywords(options), out=options.out)
    return str(validation)
