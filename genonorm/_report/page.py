"""report.html, one file that needs no network, and the shorter view of a result in a notebook."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jinja2
import numpy as np
from anndata import AnnData

from .._store.runs import DIFFERENTIAL
from .._support.spare_process import begin, has_spare_process, run_ahead
from .confounders import corrections
from .findings import Findings, read_findings
from .gene_data import MOST_ROWS, table_data
from .ladder import counted, leading, row_noun, steps
from .methods import methods, settings
from .readings import compared, exclusion, factor_facts, flagged_samples, readings, warnings

_MOST_LEADING = 10
_MOST_SENT = 10**7  # values: more take longer to copy to another process than to draw
_MEANINGS = {
    "gene": "The name in the input.",
    "symbol": "The gene symbol.",
    "evidence": "The highest step of the ladder that the gene passes.",
    "log2fc": "The log2 fold change: 1 is twice as high in the cases, and -1 is half as high.",
    "ci_low": "The lower end of its 95% confidence interval.",
    "ci_high": "The upper end.",
    "mean": "The mean log2 expression.",
    "qvalue_differs": "At the first step, the false discovery rate of the list that ends at this gene.",
    "qvalue_factors": "The same, once hidden factors are allowed for.",
    "qvalue": "The same, beyond the kinship.",
    "pip": "The probability that the gene has an effect of its own.",
    "signal": "The number of the signal that the gene belongs to, or 0.",
    "log2fc_factors": "The log2 fold change once hidden factors are allowed for.",
    "t": "The moderated t statistic of the first step.",
    "F": "The moderated F statistic of the first step.",
    "pvalue_differs": "Its p-value.",
    "z": "The score beyond the kinship and covariates. Positive is higher in the cases.",
    "pvalue": "Its two-sided p-value.",
    "z_unadjusted": "The score without any kinship.",
    "confounding": "The largest correlation with a main axis of the kinship.",
    "coef": "The weight in the sparse predictor. A weight is not evidence of association.",
    "stability": "The share of halves of the samples in which the gene was chosen early.",
}
_MAIN_COLUMNS = (
    "gene",
    "symbol",
    "evidence",
    "log2fc",
    "mean",
    "qvalue_differs",
    "qvalue_factors",
    "qvalue",
    "pip",
)
_drawn_ahead: list[Any] = []  # filled only in the spare process, which serves one run


def render(template: str, **fields: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["counted"] = counted
    return templates.get_template(template).render(**fields)


def notebook_view(findings: Findings) -> str:
    return render("notebook.html", **_first_screen(findings))


def draw_ahead(adata: AnnData) -> None:
    """A spare process can start on the figures of the steps that are done."""
    if has_spare_process() and _is_light(adata) and DIFFERENTIAL in adata.uns:
        run_ahead(_keep_figures, adata)


def begin_report(findings: Findings) -> Callable[[], str]:
    """Start on the page in the spare process, if there is one, and return what fetches it."""
    return begin(_page, findings) if _is_light(findings.adata) else partial(_page, findings)


def _is_light(adata: AnnData) -> bool:
    return (
        adata.n_obs * adata.n_vars < _MOST_SENT
        and isinstance(adata.X, np.ndarray)
        and "probes" not in adata.obsm
    )


def prepare_to_draw() -> None:
    """Load matplotlib and its fonts."""
    from . import drawing, figures  # noqa: F401

    drawing.png(lambda ax: ax.set_title("0"))


def _keep_figures(adata: AnnData) -> None:
    from .figures import settled_figures

    _drawn_ahead[:] = settled_figures(read_findings(adata), _drawn_ahead)


def _page(findings: Findings) -> str:
    from .figures import report_figures  # matplotlib is slow to load, and the notebook's view needs none

    shown = findings.genes.head(MOST_ROWS).dropna(axis=1, how="all")
    if "symbol" in shown and shown["symbol"].tolist() == shown["gene"].tolist():
        shown = shown.drop(columns="symbol")
    meanings = {column: meaning for column, meaning in _MEANINGS.items() if column in shown}
    paragraph, references = methods(findings)
    least, nouns = findings.run.min_log2fc, "Variants" if findings.is_genotypes else "Genes"
    subject = findings.phenotype.column if findings.phenotype else findings.record(DIFFERENTIAL)["contrast"]
    return render(
        "report.html",
        **_first_screen(findings),
        heading=f"{nouns} associated with {subject}",
        cut=f", among log2 fold changes of at least {least:g}" if least else "",
        text_columns=("gene", "probe", "variant", "symbol", "in the cases", "direction", "evidence"),
        flagged=flagged_samples(findings),
        exclusion=exclusion(findings),
        n_genes=len(findings.genes),
        n_shown=len(shown),
        meanings=meanings,
        main_columns=_MAIN_COLUMNS if "log2fc" in shown else (*_MAIN_COLUMNS, "z", "F"),
        table=table_data(findings, shown[list(meanings)]),
        factors=factor_facts(findings),
        summary=_summary(findings),
        paragraph=paragraph,
        references=references,
        settings=settings(findings),
        figures=report_figures(findings, _drawn_ahead),
    )


def _first_screen(findings: Findings) -> dict[str, Any]:
    title, genes = leading(findings, _MOST_LEADING)
    return {
        "compared": compared(findings),
        "fdr": f"{findings.run.fdr:g}",
        "steps": steps(findings),
        "leading_title": title,
        "leading": genes,
        "readings": readings(findings),
        "warnings": warnings(findings),
        "notes": findings.run.notes,
    }


def _summary(findings: Findings) -> dict[str, str]:
    adata, genes, run = findings.adata, findings.genes, findings.run
    rows = {"Input": run.source or "An AnnData"}
    if isinstance(geo := adata.uns.get("geo"), Mapping):
        rows["Study"] = ", ".join(str(geo[key]) for key in ("accession", "platform", "title") if geo.get(key))
    rows["Samples"] = f"{adata.n_obs:,}" + (f", without {', '.join(run.excluded)}" if run.excluded else "")
    untested = int((genes["pvalue"].isna() & genes["pvalue_differs"].isna()).sum())
    rest = (
        f", of which {untested:,} are unexpressed, constant or missing and were not tested"
        if untested
        else ""
    )
    rows[f"{row_noun(findings).capitalize()}s"] = f"{adata.n_vars:,}{rest}"
    return rows | corrections(findings)
