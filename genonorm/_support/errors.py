"""Errors and warnings that carry their facts, so that a notebook and the command can each word the remedy."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from string import Formatter
from typing import Any

# Writes an option, with its value unless that is "": as a keyword for Python, or as a flag for the command.
Spelling = Callable[[str, str], str]
SWITCHES = ("known_confounders_only", "stability", "tests_only", "trend")  # flags that take no value
_OTHER_FLAGS = {"covariates": "covariate", "n_repeats": "repeats", "method": "methods"}


def as_keyword(option: str, value: str) -> str:
    is_number = value.replace(".", "", 1).isdecimal() and value.isascii() and not re.match(r"0\d", value)
    if value in ("", "True", "False", "None") or is_number:
        return f"{option}={value}"
    return f"{option}={value!r}"


def as_flag(option: str, value: str) -> str:
    flag = "--" + _OTHER_FLAGS.get(option, option).replace("_", "-")
    if (option, value) == ("trend", "False"):
        return "--no-trend"
    if not value or (option in SWITCHES and value == "True"):
        return flag
    return f"{flag}{'=' if value.startswith('-') else ' '}{shell_word(value)}"


def shell_word(text: str, *, windows: bool = os.name == "nt") -> str:
    """Text as one word of a command. Windows knows only double quotes, and a backslash would escape one."""
    if not windows:
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\+-]+", text):
        return text
    return '"{}"'.format(re.sub(r'(\\+)(?="|$)', r"\1\1", text).replace('"', '""'))


@dataclass(frozen=True)
class _Option:
    name: str
    spelling: Spelling

    def __format__(self, value: str) -> str:
        return self.spelling(self.name, value)


class Explained(Exception):
    """A `cause`, which is finished text, and a `remedy`, which is a template and so never holds a user's text.

    A field of the template is one of the `facts`, or else an option: ``"Pass {paired:{column}}."`` with
    ``column="patient"`` reads ``Pass paired='patient'.`` in Python and ``Pass --paired patient.`` at a shell.
    Where `remedy` names a step or an option that `genonorm.run` lacks, `run_remedy` is for the user of a run.
    A `cause` that begins with an option's value is `about` that option, which is then spelled in front of it.
    """

    def __init__(
        self, cause: str, remedy: str = "", *, run_remedy: str | None = None, about: str = "", **facts: Any
    ) -> None:
        self.cause, self.facts, self._about = cause, facts, about
        self._template, self._run_template = remedy, remedy if run_remedy is None else run_remedy
        self.remedy = self._filled(remedy, as_keyword)
        super().__init__(self._text(as_keyword))

    def __str__(self) -> str:  # a KeyError would quote it
        return str(self.args[0])

    def remedy_in_a_run(self, spelling: Spelling = as_keyword) -> str:
        return self._filled(self._run_template, spelling)

    def reword(self, spelling: Spelling) -> None:
        """From now on, speak to the user of a run."""
        self.remedy = self.remedy_in_a_run(spelling)
        self.args = (self._text(spelling),)

    def suggested_options(self) -> list[tuple[str, str]]:
        """Each option of a run for which the remedy gives a value, with that value."""
        found = []

        def collect(option: str, value: str) -> str:
            found.append((option, value))
            return ""

        self.remedy_in_a_run(collect)
        return [(option, value) for option, value in found if value]

    def _text(self, spelling: Spelling) -> str:
        option = spelling(self._about, "") if self._about else ""
        return f"{option}{'' if option.endswith('=') else ' '}{self.cause} {self.remedy}".strip()

    def _filled(self, template: str, spelling: Spelling) -> str:
        options = {name: _Option(name, spelling) for _, name, _, _ in Formatter().parse(template) if name}
        return template.format_map(options | self.facts)


class InputError(Explained, ValueError):
    """The data or an option cannot be used."""


class TableError(InputError):
    """An expression table cannot be read, or can be read in more than one way."""


class SheetError(InputError):
    """A sample sheet cannot be joined to the samples."""


class LabelError(InputError):
    """The phenotype does not give two classes."""


class DesignError(InputError):
    """The covariates, pairs or formula cannot be fitted."""


class MissingGenesError(InputError):
    """New samples lack genes that a model needs."""


class StaleResultError(InputError):
    """What a result was made from has changed since."""


class TooLargeError(InputError):
    """A file or matrix is past a size limit."""


class NotFoundError(Explained, KeyError):
    """There is no such column, layer or result."""


class DownloadError(Explained, OSError):
    """A download failed."""


class NotOnServerError(DownloadError, FileNotFoundError):
    """The server says that it has no such file."""


class DataWarning(Explained, UserWarning):
    """Something about the data or the design may make the answer mislead."""


class StaleResultWarning(DataWarning):
    """A result is read beside input that has changed since it was made."""


class FlaggedSamplesWarning(DataWarning):
    """Some samples have failed the quality checks."""


class ConfoundingWarning(DataWarning):
    """The phenotype cannot be told from a main axis of the kinship."""
