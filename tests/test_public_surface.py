"""Every public name, keyword, default and flag is pinned in public_surface.txt. Lines may be added, never changed."""

import inspect
from pathlib import Path

import genonorm as gn
from genonorm.cli._arguments import parser

PINNED = Path(__file__).with_name("public_surface.txt")


def describe(name, function):
    signature = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    public = [parameter for parameter in bare if not parameter.name.startswith("_")]
    return f"{name}{signature.replace(parameters=public, return_annotation=signature.empty)}"


def python_surface():
    yield from (f"genonorm.{name}" for name in gn.__all__)
    yield describe("load_model", gn.load_model)
    for module in ("io", "datasets", "pp", "tl", "get", "evaluate", "pl", "models"):
        for name in getattr(gn, module).__all__:
            item = getattr(getattr(gn, module), name)
            yield describe(f"{module}.{name}", item)
            own = [base for base in getattr(item, "__mro__", ()) if base.__module__.startswith("genonorm")]
            for member in sorted(
                {key for base in own for key in vars(base) if not key.startswith(("_", "set_"))}
            ):
                yield describe(f"{module}.{name}.{member}", getattr(item, member))
            yield from (
                f"{module}.{name}.{key}" for key in getattr(item, "_stored", ()) if not key.startswith("_")
            )


def command_line_surface():
    (commands,) = (action.choices for action in parser()._actions if isinstance(action.choices, dict))
    for name, command in commands.items():
        for action in command._actions:
            flag = " ".join(action.option_strings) or action.dest
            yield f"genonorm {name} {flag} default={action.default!r} choices={action.choices and list(action.choices)}"


def test_the_surface_is_the_pinned_one():
    assert [*python_surface(), *command_line_surface()] == PINNED.read_text().splitlines()


def test_modules_show_only_their_public_names():
    for name in ("io", "datasets", "pp", "tl", "get", "evaluate", "pl", "models"):
        module = getattr(gn, name)
        assert {key for key in vars(module) if not key.startswith("_")} == set(module.__all__)
