"""What genes.xlsx holds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from .._support.levels import level_names
from .answer import Answer
from .columns import STATUSES, meanings, status_codes, step_column
from .confounders import named_confounders
from .findings import Findings
from .methods import methods
from .page_data import MOST_ROWS
from .pathways import MEANINGS, pathway_sheet
from .rendering import sentences
from .samples import flagged_samples
from .workbook import write_workbook


def write_gene_workbook(findings: Findings, path: Path) -> None:
    summary = sentences(Answer(findings).paragraphs())
    if findings.adata.n_vars > MOST_ROWS:
        summary.append(f"A sheet holds the first {MOST_ROWS:,} rows, and genes.tsv has them all.")
    tables, known = list(_tables(findings)), meanings(findings) | MEANINGS
    columns = {str(name): known[name] for _, table in tables for name in table if name in known}
    write_workbook(path, tables, last_sheet(*methods(findings), summary, columns))


def last_sheet(
    paragraph: str, references: list[str], summary: list[str], meanings: dict[str, str]
) -> list[tuple[str, list[str]]]:
    columns = [f"{name}: {text}" for name, text in meanings.items()]
    return [("Methods", [paragraph]), ("Result", summary), ("Columns", columns), ("References", references)]


def _tables(findings: Findings) -> Iterator[tuple[str, pd.DataFrame]]:
    genes = _genes(findings)
    yield "Listed genes", genes.head(len(findings.listed)).drop(columns=["listed", "status"])
    for name, each in findings.comparisons.items():
        # Kept narrow, since each cell takes time to write and genes.tsv has the rest.
        means = [f"mean_{name}" for name in each.compared_classes] if len(each.compared_classes) == 2 else []
        effects = [each.outcome.effect] * each.outcome.is_signed
        yield name, each.listed[["gene", "symbol", "evidence", *effects, "qvalue", *means]]
    if (pathways := pathway_sheet(findings)) is not None:
        yield "Pathways", pathways
    yield "All genes", genes.drop(columns=genes.filter(regex="^(ci|qvalue)_").columns)
    yield "Samples", _samples(findings)


def _genes(findings: Findings) -> pd.DataFrame:
    """The columns that an investigator reads. genes.tsv has every statistic."""
    genes, effect = findings.genes.head(MOST_ROWS), findings.outcome.effect
    status = np.array(STATUSES, object)[status_codes(findings)[:MOST_ROWS]]
    means = [f"mean_{name}" for name in findings.compared_classes] or ["mean"]
    others = [step_column("qvalue", step) for step in findings.tables if step != findings.list.name]
    sizes = [effect, "ci_low", "ci_high"] if genes[effect].notna().any() else ["z"]
    numbers = [name for name in (*sizes, "pvalue", "qvalue", *means, *others) if genes[name].notna().any()]
    texts = ["gene", "symbol", *(["name"] if genes["name"].notna().any() else [])]
    return genes.assign(status=status)[[*texts, "listed", "status", "evidence", *numbers]]


def _samples(findings: Findings) -> pd.DataFrame:
    """Only the columns that the analysis used: the rest of a clinical sheet may not be for sending on."""
    obs, outcome, run = findings.adata.obs, findings.outcome, findings.run
    used = [findings.column or run.label, getattr(outcome, "time", ""), getattr(outcome, "event", "")]
    table = pd.DataFrame({"sample": obs.index.to_numpy(object)}, obs.index)
    for name in (name for name in (*used, *named_confounders(findings).all) if name in obs):
        cells = obs[name] if pd.api.types.is_float_dtype(obs[name]) else level_names(obs[name])
        table[f"{name} (input)" if name in ("sample", "used", "flag") else name] = cells
    is_used = np.isin(np.arange(len(obs)), findings.rows)
    table["used"] = np.where(is_used, "yes", "no: left out of this comparison")
    table["flag"] = table["sample"].map(flagged_samples(findings, every=True)).astype(object)
    gone = dict.fromkeys(run.excluded, "no: excluded by the user")
    for choice in run.sample_choices:
        gone |= {name: choice["sentence"] for name in choice.get("samples", ()) if name not in obs.index}
    return pd.concat([table, pd.DataFrame(gone.items(), columns=["sample", "used"])]) if gone else table
