"""Load, normalise and test expression data against a yes/no phenotype."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._support.errors import ConfoundingWarning
from ._version import __version__

__all__ = [
    "ConfoundingWarning",
    "__version__",
    "datasets",
    "errors",
    "evaluate",
    "get",
    "io",
    "load_model",
    "models",
    "pl",
    "pp",
    "tl",
]

if _TYPE_CHECKING:
    from . import datasets, errors, evaluate, get, io, models, pl, pp, tl
    from .models._base import load_model


def __getattr__(name: str) -> object:
    # scikit-learn, numba and matplotlib take seconds to import, so each part loads on first use.
    if name == "load_model":
        return _import_module(".models._base", __name__).load_model
    if name in __all__:
        return _import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
