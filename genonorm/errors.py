"""The errors and warnings that genonorm raises.

Each is a kind of ``ValueError``, ``KeyError``, ``OSError`` or ``UserWarning``, and holds its `cause`, its
`remedy` and the `facts` behind them, so that a program need not read its text.
"""

from ._support.errors import (
    ConfoundingWarning,
    DataWarning,
    DesignError,
    DownloadError,
    FlaggedSamplesWarning,
    InputError,
    LabelError,
    MissingGenesError,
    NotFoundError,
    NotOnServerError,
    SheetError,
    StaleResultError,
    StaleResultWarning,
    TableError,
    TooLargeError,
)

__all__ = [
    "ConfoundingWarning",
    "DataWarning",
    "DesignError",
    "DownloadError",
    "FlaggedSamplesWarning",
    "InputError",
    "LabelError",
    "MissingGenesError",
    "NotFoundError",
    "NotOnServerError",
    "SheetError",
    "StaleResultError",
    "StaleResultWarning",
    "TableError",
    "TooLargeError",
]
