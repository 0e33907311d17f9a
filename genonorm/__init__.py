"""From expression data and a phenotype to one graded list of genes, and its pathways."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._support.errors import ConfoundingWarning
from ._version import __version__

__all__ = [
    "Combined",
    "ConfoundingWarning",
    "Result",
    "__version__",
    "combine",
    "datasets",
    "errors",
    "evaluate",
    "get",
    "io",
    "load",
    "load_model",
    "load_result",
    "models",
    "pl",
    "pp",
    "run",
    "tl",
]

if _TYPE_CHECKING:
    from . import datasets, errors, evaluate, get, io, models, pl, pp, tl
    from ._workflow.combining.combine import Combined, combine
    from ._workflow.result import Result, load_result
    from ._workflow.run import run
    from ._workflow.sources import load
    from .models._base import load_model

_HOMES = {
    "Combined": "._workflow.combining.combine",
    "Result": "._workflow.result",
    "combine": "._workflow.combining.combine",
    "load": "._workflow.sources",
    "load_model": ".models._base",
    "load_result": "._workflow.result",
    "run": "._workflow.run",
}


def __getattr__(name: str) -> object:
    # scikit-learn, numba and matplotlib take seconds to import, so each part loads on first use.
    if name in _HOMES:
        return getattr(_import_module(_HOMES[name], __name__), name)
    if name in __all__:
        return _import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
