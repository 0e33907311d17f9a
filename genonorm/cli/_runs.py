"""The commands that make a run or use a saved one."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .._workflow import run as workflow
from .._workflow.outputs import check_outputs, require_ending, write_outputs
from .._workflow.result import FILES, load_result, result_file
from .._workflow.sources import input_files
from .._workflow.tables import TABLE_ENDINGS, write_table
from .._workflow.validation import FILES as VALIDATION_FILES
from ._arguments import keywords


def run(options: Namespace) -> str:
    check_outputs(options.out, FILES, input_files(options.input, vars(options)))
    return workflow.run(options.input, **keywords(options))._saved(options.out).to_string()


def predict(options: Namespace) -> str:
    inputs = _run_and_input_files(options)
    if options.out is not None:
        require_ending(options.out, TABLE_ENDINGS)
        check_outputs(options.out.parent, [options.out.name], inputs)
    table = load_result(options.run).predict(options.input, **keywords(options))
    if options.out is not None:
        write_outputs(options.out.parent, {options.out.name: partial(write_table, table)})
    return table.to_string(index=False, na_rep="", float_format="{:.4f}".format)


def _run_and_input_files(options: Namespace) -> Sequence[Path]:
    saved = result_file(options.run)
    return [saved, *(saved.with_name(name) for name in FILES), *input_files(options.input, vars(options))]


def validate(options: Namespace) -> str:
    inputs = _run_and_input_files(options)
    if options.out is not None:
        check_outputs(options.out, VALIDATION_FILES, inputs)
    validation = load_result(options.run).validate(options.input, **keywords(options), out=options.out)
    return str(validation)
