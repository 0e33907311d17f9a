"""What a run gives back."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from .._predict.prediction import predictions
from .._report.answer import Answer
from .._report.findings import Findings, read_findings
from .._report.page import report_page
from .._report.pathways import pathway_table
from .._report.rendering import as_text, render
from .._report.sheets import write_gene_workbook
from .._store.records import find_record
from .._store.runs import DIFFERENTIAL, SELECTOR, SIGNATURE, SURVIVAL, read_run
from .._support.errors import InputError
from .._support.messages import journal
from .._support.remembered import unchanging
from ..evaluate import Validation
from .h5ad import read_h5ad, write_h5ad
from .new_cohort import new_cohort, save_validation, validate
from .outputs import Writer, check_outputs, require_ending, text_writer, write_outputs
from .sources import File, Source
from .tables import write_table

WORKBOOK, GENES, PATHWAYS = "genes.xlsx", "genes.tsv", "pathways.tsv"
RESULT, REPORT = "result.h5ad", "report.html"
FILES = WORKBOOK, GENES, PATHWAYS, RESULT, REPORT


class Comparison:
    """The answer to one comparison of a run: see :attr:`Result.comparisons`."""

    def __init__(self, findings: Findings) -> None:
        self._found = findings

    def _findings(self) -> Findings:
        return self._found

    @property
    def listed(self) -> pd.DataFrame:
        """The genes to report: the first rows of :attr:`genes`, with the strongest evidence first."""
        return self._findings().listed.copy()

    @property
    def list_name(self) -> str:
        """The step that the list comes from, such as ``"differs"``."""
        return self._findings().list.name

    @property
    def genes(self) -> pd.DataFrame:
        """The table of genes.tsv, indexed by name. ``log2fc``, ``pvalue`` and ``qvalue`` are the list's own."""
        return self._findings().genes.copy()

    @property
    def pathways(self) -> pd.DataFrame:
        """Every gene set, as :func:`genonorm.get.pathways` gives them. It is empty where none was tested."""
        return pathway_table(self._findings())

    def summary(self) -> pd.DataFrame:
        """A row for each step: the rows that pass it (``listed``), their distinct ``genes``, how many are
        ``higher`` and ``lower``, and how many are ``of_the_list``.
        """
        return self._findings().summary.copy()

    def to_string(self) -> str:
        """What the command prints."""
        return as_text(Answer(self._findings()).paragraphs())

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        findings = self._findings()
        return render("notebook.html", paragraphs=Answer(findings).paragraphs(), notes=findings.run.notes)


class Result(Comparison):
    """A study's answer, from :func:`genonorm.run` or :func:`genonorm.load_result`.

    In a notebook it shows what was compared, the leading genes and what to check. With several comparisons,
    :attr:`listed` and :attr:`genes` are the test of any difference.

    Attributes
    ----------
    adata
        The input in X, and every step's layer, table and model, for :mod:`genonorm.get` and :mod:`genonorm.pl`.

    Examples
    --------
    >>> import genonorm as gn
    >>> study = gn.datasets.simulate_confounded(80, 300, confounding=0.5, n_causal=3, effect=1.5)
    >>> result = gn.run(study[:60])
    >>> result.summary().index.tolist()
    ['differs', 'beyond_factors', 'beyond_kinship', 'own_signal']
    >>> result.save("results")
    >>> result.predict(study[60:]).columns.tolist()[:3]
    ['sample', 'probability', 'predicted']
    >>> result.validate(study[60:]).auc > 0.5
    True
    """

    def __init__(self, adata: AnnData, *, inputs: Sequence[Path] = ()) -> None:
        self.adata, self._inputs = adata, inputs

    def _findings(self) -> Findings:
        return read_findings(self.adata)  # each time, since `adata` can be changed

    @property
    def comparisons(self) -> dict[str, Comparison]:
        """Each comparison by name, such as ``"B vs A"``. Two classes, a number and survival have one."""
        findings = self._findings()
        each = findings.comparisons or {findings.outcome.name: findings}
        return {name: Comparison(found) for name, found in each.items()}

    @property
    def warnings(self) -> list[str]:
        """What the run warned of."""
        return [warning["text"] for warning in read_run(self.adata).warnings]

    @property
    def notes(self) -> list[str]:
        """What the run chose for you, and how to override it."""
        return read_run(self.adata).notes

    def save(self, folder: File) -> None:
        """Write genes.xlsx, genes.tsv, pathways.tsv, result.h5ad and report.html: all of them, or none."""
        self._saved(folder)

    @unchanging()
    def _saved(self, folder: File) -> Comparison:
        """The answer that was saved, which the command then prints without working it out again."""
        findings = self._findings()
        writers: dict[str, Writer] = {
            WORKBOOK: partial(write_gene_workbook, findings),
            GENES: partial(write_table, findings.genes),
            PATHWAYS: partial(write_table, pathway_table(findings).reset_index()),
            RESULT: partial(write_h5ad, self.adata),
            REPORT: text_writer(partial(report_page, findings)),
        }
        self._write(Path(folder).expanduser(), writers)
        return Comparison(findings)

    @unchanging()
    def report(self, path: File) -> None:
        """Write the report alone, to a name that ends in .html."""
        require_ending(file := Path(path).expanduser(), (".html", ".htm"))
        self._write(file.parent, {file.name: text_writer(partial(report_page, self._findings()))})

    def predict(
        self,
        source: Source,
        *,
        samples: Any = None,
        align: str | None = None,
        model: str | None = None,
        scale: str = "auto",
        exclude: Sequence[str] = (),
        **reading: Any,
    ) -> pd.DataFrame:
        """Score new patients, after taking them through this run's own steps.

        Parameters
        ----------
        source, samples, reading
            The new samples, as :func:`genonorm.load` reads them.
        align
            ``"cohort"`` corrects the shift of another platform: see :func:`genonorm.tl.predict`. Without it, a
            patient gets the same value alone or in any batch.
        model
            ``"signature"``, the default where the run has one, or ``"selector"``, the correlated probit.
        scale, exclude
            As in :func:`genonorm.run`.

        Returns
        -------
        A row for each ``sample``: its ``probability`` of being a case, the ``predicted`` class, and, if
        any is unfit to score, the ``reason``. A run on survival gives the ``risk`` score and its group.
        """
        with journal():
            new = new_cohort(self.adata, source, model, scale, exclude, samples=samples, **reading)
            return predictions(new, align)

    def validate(
        self,
        source: Source,
        label: str | None = None,
        *,
        positive: Any = None,
        negative: Any = None,
        time: str | None = None,
        event: str | None = None,
        event_value: Any = None,
        out: File | None = None,
        samples: Any = None,
        align: str | None = None,
        model: str | None = None,
        scale: str = "auto",
        exclude: Sequence[str] = (),
        **reading: Any,
    ) -> Validation:
        """Measure how well this run predicts in another cohort.

        Parameters
        ----------
        label, positive, negative
            That cohort's phenotype, as in :func:`genonorm.run`. By default, this run's column, or else the one
            that the cohort names.
        time, event, event_value
            For Harrell's C and survival curves: see :func:`genonorm.evaluate.validate`.
        out
            A folder for predictions.tsv and validation.html.
        source, samples, align, model, scale, exclude, reading
            As in :meth:`predict`.
        """
        with journal() as said:
            new = new_cohort(self.adata, source, model, scale, exclude, samples=samples, **reading)
            follow_up = {"time": time, "event": event, "event_value": event_value}
            validation = validate(new, label, positive, negative, **follow_up, align=align)
            if out is not None:
                save_validation(validation, new, said, Path(out).expanduser())
        return validation

    def _write(self, folder: Path, writers: dict[str, Writer]) -> None:
        check_outputs(folder, writers, self._inputs)
        write_outputs(folder, writers)


def load_result(folder_or_h5ad: str | os.PathLike[str]) -> Result:
    """Open what :meth:`Result.save` or ``genonorm run`` wrote, in this release or an earlier one.

    Parameters
    ----------
    folder_or_h5ad
        The folder, or its result.h5ad.

    Returns
    -------
    A :class:`Result`.

    Examples
    --------
    >>> import genonorm as gn
    >>> gn.run(gn.datasets.simulate_confounded(60, 200, confounding=0.5)).save("results")
    >>> gn.load_result("results").genes.shape[0]
    200
    """
    adata = read_h5ad(file := result_file(folder_or_h5ad))
    if not any(find_record(adata, key) for key in (DIFFERENTIAL, SURVIVAL, SELECTOR, SIGNATURE)):
        raise InputError(f"{file} holds no fitted model.", "Give the folder that a run was saved to.")
    return Result(adata)


def result_file(folder_or_h5ad: File) -> Path:
    path = Path(folder_or_h5ad).expanduser()
    if not (file := path / RESULT if path.is_dir() else path).is_file():
        raise FileNotFoundError(f"{file} does not exist. Give the folder that a run was saved to.")
    return file
