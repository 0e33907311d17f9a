"""What holds across cohorts."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path

import pandas as pd

from ..._report.combined.answer import Answer
from ..._report.combined.findings import Aligned, CombinedFindings
from ..._report.combined.page import report_page
from ..._report.combined.sheets import write_combined_workbook
from ..._report.rendering import as_text, render
from ..._support.errors import InputError
from ..._support.messages import journal, progress, warn
from ..outputs import Writer, check_outputs, require_ending, text_writer, write_outputs
from ..result import GENES, PATHWAYS, REPORT, RESULT, WORKBOOK
from ..sources import File
from ..tables import write_table
from . import guards
from .reading import Given, named_sources, read

FILES = WORKBOOK, GENES, PATHWAYS, REPORT


class Combined:
    """The genes and pathways that hold across cohorts, from :func:`genonorm.combine`.

    In a notebook it shows the cohorts, the leading genes and what to check.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()[:, :2000]
    >>> runs = [gn.run(adata[start::2], "lineage", positive="T", tests_only=True) for start in (0, 1)]
    >>> combined = gn.combine(runs)
    >>> bool(combined.agreement.iloc[0, 1] > 0.5)
    True
    >>> combined.save("combined")
    """

    def __init__(self, findings: CombinedFindings) -> None:
        self._found = findings

    @property
    def genes(self) -> pd.DataFrame:
        """Every gene that two cohorts have, by symbol: the listed ones, then those apart, then the rest.

        ``effect``, ``ci_low``, ``ci_high`` and ``i2`` (from 0 to 1) are the random-effects estimate. ``pvalue`` and
        ``qvalue`` test whether it replicates, and ``qvalue_factors`` whether it holds beyond the hidden factors.
        Each cohort has its ``effect_<name>``, its ``se_<name>``, and the ``id_<name>`` of the row that was used.
        """
        return self._found.genes.copy()

    @property
    def listed(self) -> pd.DataFrame:
        """The genes that replicate. Those that also hold beyond the hidden factors come first."""
        return self._found.listed.copy()

    @property
    def apart(self) -> pd.DataFrame:
        """The genes that hold beyond the hidden factors and do not replicate. One cohort may carry such a gene."""
        return self._found.apart.copy()

    @property
    def pathways(self) -> pd.DataFrame:
        """Every gene set that two cohorts tested, combined by the same two rules, with the listed ones first."""
        return self._found.pathways.copy()

    @property
    def agreement(self) -> pd.DataFrame:
        """Cohort by cohort, the correlation of their genes' z."""
        return self._found.correlations

    @property
    def cohorts(self) -> pd.DataFrame:
        """What each cohort compared, its samples and genes, its share of the weight and its mean agreement."""
        return self._found.cohort_table.copy()

    @property
    def left_out(self) -> pd.DataFrame:
        """Without each cohort: the genes ``listed``, ``lost`` and ``gained``. It is empty for two cohorts."""
        return self._found.left_out.copy()

    @property
    def effect_name(self) -> str:
        """Hedges' g for classes, Fisher's z for a number, and the log2 hazard ratio per sd for survival."""
        return self._found.effect_name

    @property
    def direction(self) -> str:
        """What an effect above 0 means, such as ``"higher in tumour"``."""
        return self._found.direction(True)

    @property
    def warnings(self) -> list[str]:
        """What to check, with the gravest first."""
        return Answer(self._found).checks

    def save(self, folder: File) -> None:
        """Write genes.xlsx, genes.tsv, pathways.tsv and report.html: all of them, or none."""
        found = self._found
        writers: dict[str, Writer] = {
            WORKBOOK: partial(write_combined_workbook, found),
            GENES: partial(write_table, found.genes.reset_index()),
            PATHWAYS: partial(write_table, found.pathways.reset_index()),
            REPORT: text_writer(partial(report_page, found)),
        }
        check_folder(place := Path(folder).expanduser(), writers)
        write_outputs(place, writers)

    def report(self, path: File) -> None:
        """Write the report alone, to a name that ends in .html."""
        require_ending(file := Path(path).expanduser(), (".html", ".htm"))
        check_folder(file.parent, [file.name])
        write_outputs(file.parent, {file.name: text_writer(partial(report_page, self._found))})

    def to_string(self) -> str:
        """What the command prints."""
        return as_text(Answer(self._found).paragraphs())

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        return render("notebook.html", paragraphs=Answer(self._found).paragraphs(), notes=())


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """A run's own files have the same names."""
    check_outputs(folder, names, ())
    if (folder / RESULT).exists() and set(names) & set(FILES):
        raise InputError(f"{folder} holds a run, whose files would be replaced.", "Choose another place.")


def combine(
    runs: Mapping[str, Given] | Iterable[Given], *, comparison: str | Sequence[str] = (), fdr: float = 0.1
) -> Combined:
    """Find the genes and pathways that hold across cohorts, from a finished run of each.

    Each cohort keeps its own platform, normalisation and design. Genes are matched by their current symbol, and
    across species by their human ortholog. A gene is listed if it *replicates*: it changes in one direction in at
    least two cohorts, so no single cohort can list it. Those that also hold *beyond the hidden factors* come first.

    Parameters
    ----------
    runs
        Each cohort's name, with its :class:`Result`, one of a result's comparisons, or the folder that it was
        saved to. In a list, a folder's name is its cohort's.
    comparison
        Which to take from a run that has several, such as ``"B vs A"``. If runs name theirs differently, give
        each name.
    fdr
        The false discovery rate of each test.

    Returns
    -------
    A :class:`Combined`.

    Raises
    ------
    ValueError
        If runs share samples, have outcomes of different kinds, lack symbols or have almost no gene in common.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()[:, :2000]
    >>> first, second = (gn.run(adata[start::2], "lineage", positive="T", tests_only=True) for start in (0, 1))
    >>> gn.combine({"first": first, "second": second}).listed["cohorts"].unique().tolist()
    [2]
    """
    if not isinstance(fdr, Real) or not 0 < fdr < 1:
        raise InputError(f"{fdr!r} must lie between 0 and 1.", about="fdr")
    asked = [comparison] if isinstance(comparison, str) else list(comparison or ())
    with journal():
        sources = named_sources(runs)
        readings = [read(name, source, asked) for name, source in progress(sources.items(), "Reading runs")]
        cohorts = [cohort for cohort, _ in readings]
        guards.require_comparison(cohorts, asked)
        guards.require_one_kind(cohorts)
        if len({cohort.species for cohort in cohorts} - {None}) > 1:
            cohorts = [cohort.as_human() for cohort in cohorts]
        cohorts = guards.same_way_round(cohorts)
        guards.require_shared_genes(cohorts, genes := Aligned.of([cohort.genes for cohort in cohorts]))
        same_people = guards.require_independent(cohorts, genes, [values for _, values in readings])
        found = CombinedFindings(cohorts, genes, fdr, same_people)
        for text in Answer(found).checks:
            warn(text)
    return Combined(found)
