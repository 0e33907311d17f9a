"""What the workbook of a combination holds."""

from pathlib import Path

from ..pathways import MEANINGS
from ..rendering import sentences
from ..sheets import last_sheet
from ..workbook import write_workbook
from .answer import Answer
from .findings import SET_COLUMNS, CombinedFindings
from .methods import meanings, methods

_COLUMNS = ["name", "listed", "evidence", "cohorts", "effect", "ci_low", "ci_high", "i2", "pvalue", "qvalue"]


def write_combined_workbook(found: CombinedFindings, path: Path) -> None:
    columns = [*_COLUMNS, "qvalue_factors", *(f"effect_{name}" for name in found.names)]
    optional = {
        "Only beyond factors": found.apart[columns].drop(columns="listed").reset_index(),
        "Pathways": found.pathways.reset_index()[[*SET_COLUMNS, "set"]],
        "All genes": found.genes[columns].reset_index(),
        "Cohorts": found.cohort_table.reset_index(),
        "Agreement": found.correlations.reset_index(names="correlation of z", allow_duplicates=True),
        "Each left out": found.left_out.reset_index(),
    }
    tables = {"Listed genes": found.listed[columns].drop(columns="listed").reset_index()}
    tables |= {name: table for name, table in optional.items() if len(table)}
    known = meanings(found) | {name: text for name, text in MEANINGS.items() if name != "size"}
    summary = sentences(Answer(found).paragraphs())
    write_workbook(path, tables.items(), last_sheet(*methods(found), summary, known))
