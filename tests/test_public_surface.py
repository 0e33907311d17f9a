"""What was released stays: public_surface.txt pins each name, keyword, default and flag. Additions are free."""

import ast
import inspect
import re
from functools import reduce
from pathlib import Path

import pytest

import genonorm as gn
from genonorm.cli._arguments import parser

PINNED = Path(__file__).with_name("public_surface.txt").read_text().splitlines()
MODULES = ("io", "datasets", "pp", "tl", "get", "evaluate", "pl", "models", "errors")
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def signature_breaks(pinned, function):
    """How a call that suited the pinned signature could now fail or mean something else."""
    scope = {}
    exec(f"def released{pinned}: pass", scope)
    then, now = inspect.signature(scope["released"]).parameters, inspect.signature(function).parameters
    for place, (name, old) in enumerate(then.items()):
        if name not in now:
            yield f"{name} is gone"
        elif old.default is not old.empty and now[name].default != old.default:
            yield f"{name} has another default"
        elif old.kind in POSITIONAL and (now[name].kind not in POSITIONAL or list(now).index(name) != place):
            yield f"{name} has moved"
    for name, new in now.items():
        if name not in then and new.default is new.empty and not name.startswith("_"):
            yield f"{name} is new and has no default"


def flag_breaks(line):
    command, flag, default, choices = re.fullmatch(
        r"genonorm (\S+) (.+) default=(.*) choices=(.*)", line
    ).groups()
    (commands,) = (action.choices for action in parser()._actions if isinstance(action.choices, dict))
    for action in commands[command]._actions:
        if set(flag.split()) <= set(action.option_strings or [action.dest]):
            if repr(action.default) != default:
                yield "another default"
            if action.choices and not set(ast.literal_eval(choices) or [None]) <= set(action.choices):
                yield "fewer choices"
            return
    yield "gone"


def breaks(line):
    if line.startswith("genonorm "):
        return list(flag_breaks(line))
    name, bracket, parameters = line.removeprefix("genonorm.").partition("(")
    *parents, last = name.split(".")
    owner = reduce(getattr, parents, gn)
    if not hasattr(owner, last):
        return [] if last in getattr(owner, "_stored", ()) else ["gone"]
    return list(signature_breaks(bracket + parameters, getattr(owner, last))) if bracket else []


def test_nothing_released_has_changed():
    assert {line: found for line in PINNED if (found := breaks(line))} == {}


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (lambda a, b=1, *, c=2, d=3: None, []),
        (lambda a, b=1: None, ["c is gone"]),
        (lambda a, b=1, *, k=2: None, ["c is gone"]),
        (lambda a, b=5, *, c=2: None, ["b has another default"]),
        (lambda a, z=0, b=1, *, c=2: None, ["b has moved"]),
        (lambda a, b=1, *, c=2, d: None, ["d is new and has no default"]),
    ],
)
def test_additions_pass_and_other_changes_do_not(now, expected):
    assert list(signature_breaks("(a, b=1, *, c=2)", now)) == expected


def test_a_lost_name_or_a_changed_flag_is_seen():
    assert breaks("tl.no_such_step(adata)") == ["gone"]
    assert breaks("genonorm run --no-such-flag default=None choices=None") == ["gone"]
    assert breaks("genonorm run --fdr default=0.2 choices=None") == ["another default"]
    assert breaks("genonorm run --scale default='auto' choices=['cubic']") == ["fewer choices"]


@pytest.mark.parametrize("name", MODULES)
def test_modules_show_only_their_public_names(name):
    module = getattr(gn, name)
    assert {key for key in vars(module) if not key.startswith("_")} == set(module.__all__)
