"""From the words of a command to its options. Nothing here imports the scientific libraries."""

import sys
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any, NoReturn

from .._version import __version__
from ._console import say
from ._flags import ARGUMENTS, PURPOSES, UNDER_HEADINGS

_SCALES = ("auto", "counts", "log_counts", "linear", "log", "log2", "log10", "ln", "zscores", "plain")
_PATHS = ("run", "runs", "cels", "--out", "--samples", "--layout", "--annotate")
_NEED_OUT = ("run", "combine", "fetch", "rma")


class _Once(Action):
    """argparse would keep the last of several values without a word."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, flag: Any = None) -> None:
        if flag and getattr(options, self.dest) not in (None, value):
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(options, self.dest, value)


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **settings)
        self.register("action", None, _Once)
        self.add_argument(
            "--traceback", action="store_true", default=SUPPRESS, help="show where an error was raised"
        )

    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            message += ". Join a value that starts with a dash to its flag, as in --positive=-/-"
        say(f"genonorm: error: {message}. See '{self.prog} --help'.", sys.stderr)
        self.exit(2)


def _number(kind: type, is_allowed: Callable[[float], bool], wanted: str) -> dict[str, Any]:
    def read(text: str) -> Any:
        with suppress(ValueError):
            if is_allowed(number := kind(text)):
                return number
        raise ArgumentTypeError(f"{text!r} is not {wanted}")

    return {"type": read}


def _count(least: int) -> dict[str, Any]:
    return _number(int, lambda count: count >= least, f"a whole number of at least {least}")


def _text(text: str) -> str:
    if not text.strip():  # an unset shell variable would otherwise mean the current folder
        raise ArgumentTypeError("it is empty")
    return text


def _path(text: str) -> Path:
    return Path(_text(text)).expanduser()


def _gene_sets(text: str) -> list[str]:
    return [text] if Path(text).is_file() else [name.strip() for name in text.split(",")]


# For each argument that is not plain text.
_READ_AS: dict[str, dict[str, Any]] = {
    **{name: {"type": _path} for name in _PATHS},
    "input": {"type": _text},
    "--align": {"nargs": "?", "const": "cohort"},
    "--covariate": {"dest": "covariates"},
    "--cv": _count(least=2),
    "--fdr": _number(float, lambda rate: 0 < rate <= 1, "a number above 0 and at most 1, such as 0.05"),
    "--keep-rows": {"nargs": "+", "action": "extend"},
    "--methods": {"type": lambda text: text.replace(",", " ").lower().split(), "action": "extend"},
    "--min-log2fc": _number(float, lambda x: 0 <= x < inf, "a number of at least 0, such as 1 for twofold"),
    "--n-factors": _count(least=0),
    "--normalization": {"type": str.lower},
    "--pathways": {"type": _gene_sets, "action": "extend"},
    "--repeats": _count(least=1) | {"dest": "n_repeats"},
    "--sample-columns": {"nargs": "+", "action": "extend"},
    "--scale": {"choices": _SCALES},
    "--sex": {"type": lambda text: text.lower() != "none" and text},
    "--trend": {"action": BooleanOptionalAction},
}


def parser() -> ArgumentParser:
    top = _Parser(prog="genonorm", description="Find the genes associated with a phenotype.")
    top.add_argument("--version", action="version", version=f"genonorm {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in PURPOSES.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        for heading, arguments in {"": ARGUMENTS[name], **UNDER_HEADINGS.get(name, {})}.items():
            group = command.add_argument_group(heading) if heading else command
            for usage, text in arguments.items():
                flag, _, value = usage.partition(" ")
                added = group.add_argument(flag, **_settings(flag, value, text) | _READ_AS.get(flag, {}))
                added.required |= flag == "--out" and name in _NEED_OUT
    return top


def _settings(flag: str, value: str, text: str) -> dict[str, Any]:
    if not value:
        return {"help": text, "action": "store_true"}
    if value.startswith("{"):
        return {"help": text, "choices": value.strip("{}").split(",")}
    settings = {"help": text, "metavar": value.strip("[.]")}
    if value.endswith("...") and flag.startswith("--"):
        return settings | {"help": f"{text}; can be repeated", "action": "append"}
    if value.endswith("..."):
        return settings | {"nargs": "+"}
    return settings | ({"nargs": "?", "default": "leukemia"} if value == "[INPUT]" else {})


def keywords(options: Namespace) -> dict[str, Any]:
    """The flags that were given, each under the name of its keyword in the library."""
    own = ("command", "input", "run", "out", "traceback")
    given = {name: value for name, value in vars(options).items() if name not in own and value is not None}
    for name in ("label", "contrast"):
        if isinstance(given.get(name), list) and len(given[name]) == 1:
            (given[name],) = given[name]
    return given
