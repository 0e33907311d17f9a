"""Every command and flag. Nothing here imports the scientific libraries."""

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any, NoReturn

from .._version import __version__
from ._console import say

DATA_SETS = ("leukemia", "tuberculosis", "gse1456", "gse2034", "gse2990", "gse4922")

_NAMES = f"a GEO accession, or one of {', '.join(DATA_SETS)}"
_INPUT = f"a table, an h5ad, GEO or PLINK .bed file, CEL files in a folder or a tar file, {_NAMES}"


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **settings)
        self.add_argument(
            "--traceback", action="store_true", default=SUPPRESS, help="show where an error was raised"
        )

    def error(self, message: str) -> NoReturn:
        say(f"genonorm: error: {message}. See '{self.prog} --help'.", sys.stderr)
        self.exit(2)


def parser() -> ArgumentParser:
    top = _Parser(prog="genonorm", description="Find the genes associated with a yes/no phenotype.")
    top.add_argument("--version", action="version", version=f"genonorm {__version__}")
    top.set_defaults(samples=None, layout=None, platform=None, annotate=None, genes_in=None)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments, purpose in (
        ("run", _run, "Normalise a study, test each gene and write a report."),
        ("fetch", _fetch, "Download a GEO study or a named data set as h5ad."),
        ("rma", _rma, "Compute RMA values from Affymetrix CEL files."),
        ("compare", _compare, "Compare normalisations by cross-validation."),
        ("predict", _predict, "Score new patients with a saved run."),
    ):
        add_arguments(commands.add_parser(name, help=purpose, description=purpose))
    return top


def _run(command: ArgumentParser) -> None:
    command.add_argument(
        "--out", type=_path, required=True, metavar="DIR", help="for genes.tsv, result.h5ad and report.html"
    )
    _add_study(command)
    group = command.add_argument_group("the analysis")
    group.add_argument(
        "--normalization",
        choices=("suquan", "median", "gaussian", "none"),
        help="the target of quantile normalisation (default: suquan; none for genotypes)",
    )
    _add_repeated(
        group, "--batch", "COLUMN", "add a kinship of the samples that share a batch, site or patient"
    )
    _add_repeated(group, "--covariate", "COLUMN", "adjust for a numeric or categorical column")
    group.add_argument(
        "--known-confounders-only",
        action="store_true",
        help="correct for --batch and --covariate alone, without the kinship from the genes",
    )
    group.add_argument(
        "--fdr", type=_rate, default=0.1, help="the list's false discovery rate (default: 0.1)"
    )
    group.add_argument("--stability", action="store_true", help="also run stability selection")


def _fetch(command: ArgumentParser) -> None:
    command.add_argument("input", type=_text, metavar="NAME_OR_ACCESSION", help=_NAMES)
    command.add_argument("--out", type=_path, required=True, metavar="FILE.h5ad", help="the file to write")
    _add_geo(command)


def _rma(command: ArgumentParser) -> None:
    command.add_argument(
        "cels", nargs="+", type=_path, metavar="CELS", help="CEL files, folders or tar files"
    )
    command.add_argument(
        "--out", type=_path, required=True, metavar="FILE", help="a .tsv, .csv or .h5ad file"
    )
    _add_samples_and_layout(command)


def _compare(command: ArgumentParser) -> None:
    command.add_argument(
        "--out", type=_path, metavar="DIR", help="for summary.tsv, scores.tsv and comparison.png"
    )
    _add_study(command)
    group = command.add_argument_group("the comparison")
    group.add_argument(
        "--methods",
        type=lambda text: text.replace(",", " ").lower().split(),
        action="extend",
        metavar="NAME,...",
        help="such as median,suquan,raw; the first is the reference (default: those of the SUQUAN paper)",
    )
    group.add_argument("--cv", type=_folds, default=3, metavar="N", help="how many folds (default: 3)")
    group.add_argument("--repeats", type=_count, default=5, metavar="N", help="how many repeats (default: 5)")


def _predict(command: ArgumentParser) -> None:
    command.add_argument("run", type=_path, metavar="RUN_DIR", help="the --out of a run, or its result.h5ad")
    command.add_argument("input", type=_text, metavar="INPUT", help=f"the new patients: {_INPUT}")
    command.add_argument("--out", type=_path, metavar="FILE", help="a .tsv or .csv file")
    _add_reading(command)


def _add_study(command: ArgumentParser) -> None:
    command.add_argument(
        "input",
        nargs="?",
        type=_text,
        default="leukemia",
        metavar="INPUT",
        help=f"{_INPUT} (default: leukemia)",
    )
    _add_reading(command)
    group = command.add_argument_group("the phenotype")
    group.add_argument(
        "--label", metavar="COLUMN", help="the phenotype's column (default: the data set's own)"
    )
    _add_repeated(group, "--positive", "VALUE", "the cases' value, unless the column is true/false or 0/1")
    _add_repeated(group, "--negative", "VALUE", "the controls' value, if there are more than two")
    group.add_argument("--groups", metavar="COLUMN", help="keep these groups, such as patients, in one fold")


def _add_reading(command: ArgumentParser) -> None:
    group = command.add_argument_group("reading INPUT")
    _add_samples_and_layout(group)
    group.add_argument(
        "--scale",
        choices=("auto", "log", "linear"),
        default="auto",
        help="the scale that INPUT is on; log2 is taken of linear values (default: auto)",
    )
    group.add_argument("--genes-in", choices=("rows", "columns"), help="of a table (default: rows)")
    _add_geo(group)


def _add_samples_and_layout(group: Any) -> None:
    group.add_argument("--samples", type=_path, metavar="SHEET", help="a sample sheet, joined by sample name")
    group.add_argument(
        "--layout", type=_path, metavar="FILE", help="the CEL files' CDF (default: download it)"
    )


def _add_geo(group: Any) -> None:
    group.add_argument("--platform", metavar="GPL", help="the platform, if a GEO series has several")
    group.add_argument("--annotate", type=_path, metavar="FILE", help="gene symbols for a GEO study's probes")


def _add_repeated(group: Any, flag: str, metavar: str, purpose: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{purpose}; can be repeated")


def _text(text: str) -> str:
    if not text.strip():  # an unset shell variable would otherwise mean the current folder
        raise ArgumentTypeError("it is empty")
    return text


def _path(text: str) -> Path:
    return Path(_text(text)).expanduser()


def _rate(text: str) -> float:
    try:
        if 0 < (rate := float(text)) <= 1:
            return rate
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number above 0 and at most 1, such as 0.05")


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def _folds(text: str) -> int:
    return _count(text, least=2)
