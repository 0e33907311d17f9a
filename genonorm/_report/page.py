"""report.html, one file that needs no network."""

from .._store.samples.labels import users_column
from .findings import Findings
from .page_data import page_data
from .rendering import render
from .sections import OF_EACH_COMPARISON, SECTIONS
from .words import plain_name


def report_page(findings: Findings) -> str:
    every, sections = [findings, *findings.comparisons.values()], []
    for section in SECTIONS:
        name, is_of_each = section.__name__.lstrip("_"), section in OF_EACH_COMPARISON
        read = enumerate(map(section, every if is_of_each else [findings]))
        if parts := {n: render(f"sections/{name}.html", number=n, **fields) for n, fields in read if fields}:
            sections.append({"id": name, "of_each_comparison": is_of_each, "parts": parts})
    nouns = "Variants" if findings.is_genotypes else "Genes"
    return render(
        "report.html",
        heading=f"{nouns} associated with {plain_name(users_column(findings.adata, findings.outcome.subject))}",
        sections=sections,
        comparisons=list(findings.comparisons),
        data=page_data(findings),
    )
