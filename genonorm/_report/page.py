"""report.html, one file that needs no network, and the shorter view of a result in a notebook."""

from .._store.samples.labels import users_column
from .answer import answer
from .findings import Findings
from .page_data import page_data
from .rendering import render
from .sections import SECTIONS
from .words import plain_name


def report_page(findings: Findings) -> str:
    every, sections = [findings, *findings.comparisons.values()], []
    for section in SECTIONS:
        read = map(section.read, every if section.of_each_comparison else [findings])
        if parts := {number: fields for number, fields in enumerate(read) if fields is not None}:
            template = f"sections/{section.id}.html"
            sections.append(
                (section, {n: render(template, number=n, **fields) for n, fields in parts.items()})
            )
    nouns = "Variants" if findings.is_genotypes else "Genes"
    return render(
        "report.html",
        heading=f"{nouns} associated with {plain_name(users_column(findings.adata, findings.outcome.subject))}",
        sections=sections,
        comparisons=list(findings.comparisons),
        data=page_data(findings),
    )


def notebook_view(findings: Findings) -> str:
    return render("notebook.html", said=answer(findings), notes=findings.run.notes)
