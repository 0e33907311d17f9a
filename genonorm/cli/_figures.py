"""The report's figures, drawn without a GUI backend."""

import base64
import io
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from .. import pl
from ._analysis import SELECTOR, Analysis
from ._inputs import is_genotypes

_log = logging.getLogger(__name__)

Draw = Callable[..., object]
Plan = Iterator[tuple[str, str, Draw]]  # title, caption and how to draw it


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    base64_png: str


def png(draw: Draw) -> bytes:
    """A raster image keeps its size however many genes are drawn."""
    figure, image = Figure(figsize=(5.6, 4.2), layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(image, format="png", dpi=150)
    return image.getvalue()


def report_figures(analysis: Analysis, fdr: float) -> dict[str, list[Picture]]:
    sections = {
        "Evidence": _evidence(analysis, fdr),
        "Normalisation": _normalization(analysis),
        "Kinship": _kinships(analysis, fdr),
    }
    return {section: pictures for section, plan in sections.items() if (pictures := list(_drawn(plan)))}


def _drawn(plan: Plan) -> Iterator[Picture]:
    for title, caption, draw in plan:
        try:
            yield Picture(title, caption, base64.b64encode(png(draw)).decode())
        except ValueError as error:  # the analysis is worth more than one of its figures
            _log.warning("The figure %r could not be drawn: %s", title, error)


def _evidence(analysis: Analysis, fdr: float) -> Plan:
    adata = analysis.adata
    yield (
        "Q-Q plot",
        "Most genes should follow the diagonal. A curve that leaves it early points to confounding, or to a "
        "phenotype that moves very many genes.",
        partial(pl.qq, adata),
    )
    yield (
        "Volcano plot",
        f"Each gene's evidence, with the list at FDR {fdr:g}.",
        partial(pl.volcano, adata, fdr=fdr),
    )
    yield (
        "Penalty path",
        "The sparse predictor's weights as its penalty falls. It is a predictor, not a gene list.",
        partial(pl.path, adata),
    )
    if "stability" in adata.uns[SELECTOR]:
        caption = "How often each gene is among the first chosen on half of the samples."
        yield "Stability", caption, partial(pl.stability, adata)


def _normalization(analysis: Analysis) -> Plan:
    adata, label = analysis.adata, analysis.phenotype.column
    if is_genotypes(adata):
        return
    before = None if analysis.logged == "rma" else analysis.logged  # X holds the arrays before RMA
    stages = {" before": before, " after": analysis.tested} if before != analysis.tested else {"": before}
    for name, draw, caption in (
        ("Distributions", pl.densities, "One curve for each sample."),
        (
            "Relative log expression",
            pl.rle,
            "A sample far from zero, or much wider than the rest, is suspect.",
        ),
    ):
        for stage, layer in stages.items():
            title = f"{name}{stage} normalisation" if stage else name
            yield title, caption, partial(draw, adata, layer=layer, color=label)
    if analysis.normalization != "none" and analysis.tested is not None:
        title = "The learned target" if analysis.normalization == "suquan" else "The target"
        yield (
            title,
            "The value that each rank is given in every sample.",
            partial(pl.target, adata, analysis.tested),
        )


def _kinships(analysis: Analysis, fdr: float) -> Plan:
    for key, column in analysis.kinships.items():
        yield (
            f"Kinship from {'the genes' if column is None else column}",
            "Likeness between samples that does not count as evidence for a gene.",
            partial(pl.kinship, analysis.adata, key, color=analysis.phenotype.column),
        )
    if analysis.kinships:
        caption = "A gene that follows the kinship's main axes may owe its unadjusted score to them."
        yield "Confounding", caption, partial(pl.confounding, analysis.adata, fdr=fdr)
