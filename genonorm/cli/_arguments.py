"""Every command and flag. Nothing here imports the scientific libraries."""

import sys
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from .._support.data_sets import DATA_SETS
from .._version import __version__
from ._console import say

_NAMES = f"a GEO accession, or one of {', '.join(DATA_SETS)}"
_INPUT = f"a table or a folder of them, an h5ad, GEO or PLINK .bed file, CEL files in a folder or a tar file, {_NAMES}"


class _Once(Action):
    """argparse would keep the last of several values without a word."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: Any, flag: str | None = None
    ) -> None:
        if self.dest in (given := vars(parser).setdefault("given", set())) and value != getattr(
            options, self.dest
        ):
            parser.error(f"{flag} is given twice, and takes one value")
        given.add(self.dest)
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


def parser() -> ArgumentParser:
    top = _Parser(prog="genonorm", description="Find the genes associated with a phenotype.")
    top.add_argument("--version", action="version", version=f"genonorm {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments, purpose in (
        ("run", _run, "List the genes that differ in a study, and write a report."),
        ("combine", _combine, "Find the genes and pathways that hold across the runs of several cohorts."),
        ("fetch", _fetch, "Download a GEO study or a named data set as h5ad."),
        ("rma", _rma, "Compute RMA values from Affymetrix CEL files."),
        ("compare", _compare, "Compare normalisations by cross-validation."),
        ("predict", _predict, "Score new patients with a saved run."),
        ("validate", _validate, "Measure how well a saved run predicts in another cohort."),
    ):
        add_arguments(commands.add_parser(name, help=purpose, description=purpose))
    return top


def keywords(options: Namespace) -> dict[str, Any]:
    """The flags that were given, each under the name of its keyword in the library."""
    positional = ("command", "input", "run", "out", "traceback")
    return {
        name: value[0]
        if name in ("label", "contrast") and isinstance(value, list) and len(value) == 1
        else value
        for name, value in vars(options).items()
        if name not in positional and value not in (None, [])
    }


def _run(command: ArgumentParser) -> None:
    command.add_argument(
        "--out",
        type=_path,
        required=True,
        metavar="DIR",
        help="for report.html, genes.xlsx and the other results",
    )
    group = _add_study(command, crossed=True)
    _add_repeated(group, "--numeric", "COLUMN", "fit a few whole numbers as a straight line, not as classes")
    _add_follow_up(group)
    group = command.add_argument_group("the design")
    _add_repeated(
        group,
        "--batch",
        "COLUMN",
        "allow for a batch, site or scan date; 'none' fits not even one tied to the outcome",
    )
    _add_repeated(
        group, "--covariate", "COLUMN", "adjust for a numeric or categorical column", dest="covariates"
    )
    _add_repeated(group, "--categorical", "COLUMN", "take a column's numbers as codes of categories")
    group.add_argument(
        "--paired", metavar="COLUMN", help="compare the classes within each pair, such as a patient"
    )
    group.add_argument("--design", metavar="FORMULA", help="in place of --label, such as '~ group + age'")
    _add_repeated(group, "--contrast", "TEXT", "one more comparison, such as 'group[B] - group[A]'")
    _add_repeated(group, "--exclude", "SAMPLE", "leave a sample out")
    group.add_argument(
        "--sex",
        type=lambda text: text.lower() != "none" and text,
        metavar="COLUMN",
        help="the recorded sex to check against the genes, or none (default: find it)",
    )
    group = command.add_argument_group("the analysis")
    group.add_argument("--fdr", type=_rate, default=0.1, help="the false discovery rate (default: 0.1)")
    group.add_argument(
        "--list",
        metavar="STEP",
        help="differs, beyond_factors, beyond_kinship or own_signal (default: choose, and say why)",
    )
    group.add_argument(
        "--min-log2fc", type=_size, metavar="X", help="test for a log2 fold change beyond this"
    )
    group.add_argument(
        "--pathways",
        action="extend",
        type=lambda text: [text] if Path(text).is_file() else [name.strip() for name in text.split(",")],
        metavar="SETS",
        help="hallmark, reactome, wikipathways, go, a GMT file, or none; can be repeated (default: hallmark,reactome)",
    )
    group.add_argument("--species", metavar="NAME", help="human, mouse, rat or fly (default: recognise it)")
    group.add_argument(
        "--normalization",
        type=str.lower,
        choices=("suquan", "median", "gaussian", "none"),
        help="the target of quantile normalisation (default: suquan; none for genotypes)",
    )
    group.add_argument(
        "--n-factors",
        type=partial(_count, least=0),
        metavar="N",
        help="how many hidden factors (default: estimate)",
    )
    group.add_argument(
        "--trend",
        action=BooleanOptionalAction,
        help="let a gene's expected variance depend on its mean (default: for RNA-seq that is not counts)",
    )
    for flag, purpose in (
        ("--known-confounders-only", "leave the kinship from the genes out of the last two steps"),
        ("--stability", "also run stability selection"),
        ("--tests-only", "skip the predictors, which saves time on a large cohort"),
    ):
        group.add_argument(flag, action="store_true", help=purpose)


def _combine(command: ArgumentParser) -> None:
    command.add_argument(
        "runs", type=_path, nargs="+", metavar="RUN_DIR", help="the folder of each cohort's run"
    )
    command.add_argument(
        "--out", type=_path, required=True, metavar="DIR", help="for genes.xlsx, the tables and report.html"
    )
    _add_repeated(command, "--comparison", "NAME", "which to take from a run with several, such as 'B vs A'")
    command.add_argument("--fdr", type=_rate, default=0.1, help="the false discovery rate (default: 0.1)")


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
    group.add_argument(
        "--cv", type=partial(_count, least=2), default=3, metavar="N", help="how many folds (default: 3)"
    )
    group.add_argument("--repeats", type=_count, default=5, metavar="N", help="how many repeats (default: 5)")


def _predict(command: ArgumentParser) -> None:
    _add_new_cohort(command)
    command.add_argument("--out", type=_path, metavar="FILE", help="a .tsv or .csv file")


def _validate(command: ArgumentParser) -> None:
    _add_new_cohort(command)
    command.add_argument("--out", type=_path, metavar="DIR", help="for predictions.tsv and validation.html")
    _add_follow_up(_add_phenotype(command))


def _add_follow_up(group: Any) -> None:
    group.add_argument("--time", metavar="COLUMN", help="for survival, each patient's time of follow-up")
    group.add_argument("--event", metavar="COLUMN", help="whether that time ended in the event")
    group.add_argument(
        "--event-value", metavar="VALUE", help="how that column says so (default: recognise it)"
    )


def _add_new_cohort(command: ArgumentParser) -> None:
    command.add_argument("run", type=_path, metavar="RUN_DIR", help="the --out of a run, or its result.h5ad")
    command.add_argument("input", type=_text, metavar="INPUT", help=f"the new patients: {_INPUT}")
    command.add_argument(
        "--model",
        choices=("signature", "selector"),
        help="what predicts (default: the signature, if the run has one)",
    )
    command.add_argument(
        "--align",
        nargs="?",
        const="cohort",
        choices=("cohort",),
        help="correct the shift of another platform; needs a cohort with about the training share of cases",
    )
    _add_repeated(command, "--exclude", "SAMPLE", "leave a sample out")
    _add_reading(command)


def _add_study(command: ArgumentParser, *, crossed: bool = False) -> Any:
    command.add_argument(
        "input",
        nargs="?",
        type=_text,
        default="leukemia",
        metavar="INPUT",
        help=f"{_INPUT} (default: leukemia)",
    )
    _add_reading(command)
    group = _add_phenotype(command, crossed=crossed)
    group.add_argument(
        "--groups",
        metavar="COLUMN",
        help="a patient's repeated samples, which count once; 'none' looks for no repeats",
    )
    return group


def _add_phenotype(command: ArgumentParser, *, crossed: bool = False) -> Any:
    group = command.add_argument_group("the phenotype")
    purpose = "the phenotype's column (default: the data set's own)"
    if crossed:
        _add_repeated(group, "--label", "COLUMN", f"{purpose}: classes or a number, and two are crossed")
    else:
        group.add_argument("--label", metavar="COLUMN", help=purpose)
    _add_repeated(group, "--positive", "VALUE", "the cases' value, unless the column is true/false or 0/1")
    _add_repeated(group, "--negative", "VALUE", "the controls' value, if there are more than two")
    return group


def _add_reading(command: ArgumentParser) -> None:
    group = command.add_argument_group("reading INPUT")
    _add_samples_and_layout(group)
    group.add_argument(
        "--scale",
        choices=("auto", "counts", "log_counts", "linear", "log", "log2", "log10", "ln", "zscores", "plain"),
        metavar="SCALE",
        default="auto",
        help="what the values are: %(choices)s (default: auto)",
    )
    group.add_argument(
        "--missing", metavar="NUMBER", help="the code for a missing value, such as -999, or none"
    )
    group.add_argument("--layer", metavar="NAME", help="the layer of an h5ad file to read (default: X)")
    _add_geo(group)
    group = command.add_argument_group("reading a table (by default each is found, and the run says how)")
    group.add_argument("--genes-in", choices=("rows", "columns"), help="where the genes are (default: rows)")
    group.add_argument("--gene-column", metavar="COLUMN", help="the column that names the genes")
    group.add_argument(
        "--sample-columns", nargs="+", action="extend", metavar="COLUMN", help="the columns that are samples"
    )
    group.add_argument(
        "--keep-rows",
        nargs="+",
        action="extend",
        metavar="ROW",
        help="genes whose names look like summary rows",
    )
    group.add_argument("--sep", metavar="CHARACTER", help="what separates cells, such as ';' or tab")
    group.add_argument("--decimal", metavar="CHARACTER", help="the decimal mark")
    group.add_argument("--encoding", metavar="NAME", help="the text encoding, such as cp1252")
    group.add_argument("--sheet", metavar="NAME", help="the worksheet of an Excel file")
    group.add_argument(
        "--transcripts",
        metavar="FILE",
        help="sum transcripts to genes by this table or GTF file; none keeps them",
    )
    group.add_argument(
        "--strand",
        choices=("auto", "unstranded", "forward", "reverse"),
        default="auto",
        help="which of STAR's columns to read (default: the one that suits the library)",
    )


def _add_samples_and_layout(group: Any) -> None:
    group.add_argument("--samples", type=_path, metavar="SHEET", help="a sample sheet, joined by sample name")
    group.add_argument("--on", metavar="COLUMN", help="the sheet's column of sample names (default: find it)")
    group.add_argument(
        "--layout", type=_path, metavar="FILE", help="the CEL files' CDF (default: download it)"
    )


def _add_geo(group: Any) -> None:
    group.add_argument("--platform", metavar="GPL", help="the platform, if a GEO series has several")
    group.add_argument(
        "--annotate", type=_path, metavar="FILE", help="gene symbols: a platform file or a table"
    )
    group.add_argument("--supplementary", metavar="NAME", help="the table to take among a GEO series' files")


def _add_repeated(group: Any, flag: str, metavar: str, purpose: str, **settings: str) -> None:
    group.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{purpose}; can be repeated", **settings
    )


def _size(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (size := float(text)) < float("inf"):
            return size
    raise ArgumentTypeError(f"{text!r} is not a number of at least 0, such as 1 for twofold")


def _text(text: str) -> str:
    if not text.strip():  # an unset shell variable would otherwise mean the current folder
        raise ArgumentTypeError("it is empty")
    return text


def _path(text: str) -> Path:
    return Path(_text(text)).expanduser()


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < (rate := float(text)) <= 1:
            return rate
    raise ArgumentTypeError(f"{text!r} is not a number above 0 and at most 1, such as 0.05")


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)
