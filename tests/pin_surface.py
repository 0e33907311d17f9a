"""``python -m tests.pin_surface`` adds what has become public to public_surface.txt. It never removes a line."""

import inspect
from pathlib import Path

import genonorm as gn
from genonorm.cli._arguments import parser


def describe(name, item):
    if not callable(item) or (inspect.isclass(item) and issubclass(item, Exception)):
        return name
    signature = inspect.signature(item)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    public = [parameter for parameter in bare if not parameter.name.startswith("_")]
    return f"{name}{signature.replace(parameters=public, return_annotation=signature.empty)}"


def python_surface(owner=gn, prefix=""):
    for name in owner.__all__:
        item = getattr(owner, name)
        yield describe(prefix + name, item) if prefix or callable(item) else f"genonorm.{name}"
        if inspect.ismodule(item):
            yield from python_surface(item, f"{name}.")
        elif inspect.isclass(item) and not issubclass(item, Exception):
            ours = [base for base in item.__mro__ if base.__module__.startswith("genonorm")]
            for member in sorted(
                {key for base in ours for key in vars(base) if not key.startswith(("_", "set_"))}
            ):
                yield describe(f"{prefix}{name}.{member}", getattr(item, member))
            yield from (
                f"{prefix}{name}.{key}" for key in getattr(item, "_stored", ()) if not key.startswith("_")
            )


def command_line_surface():
    (commands,) = (action.choices for action in parser()._actions if isinstance(action.choices, dict))
    for name, command in commands.items():
        for action in command._actions:
            flag, choices = (
                " ".join(action.option_strings) or action.dest,
                action.choices and list(action.choices),
            )
            yield f"genonorm {name} {flag} default={action.default!r} choices={choices}"


if __name__ == "__main__":
    pinned = Path(__file__).with_name("public_surface.txt")
    lines = dict.fromkeys([*pinned.read_text().splitlines(), *python_surface(), *command_line_surface()])
    pinned.write_text("\n".join(lines) + "\n")
