"""The report's account of what was done: a paragraph for a paper, its references, and the fitted settings."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from .._version import __version__
from ._analysis import SELECTOR, Analysis
from ._inputs import is_genotypes

_LIBRARIES = ("anndata", "numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib")
_RMA = (
    "Irizarry RA, Hobbs B, Collin F, Beazer-Barclay YD, Antonellis KJ, Scherf U, Speed TP (2003). Exploration, "
    "normalization, and summaries of high density oligonucleotide array probe level data. Biostatistics 4, 249-264."
)
_QUANTILE = (
    "Bolstad BM, Irizarry RA, Astrand M, Speed TP (2003). A comparison of normalization methods for high density "
    "oligonucleotide array data based on bias and variance. Bioinformatics 19, 185-193."
)
_SUQUAN = "Le Morvan, Vert (2017). Supervised quantile normalisation. arXiv:1706.00244."
_PROBIT = (
    "Mandt, Wenzel, Nakajima, Cunningham, Lippert, Kloft (2017). Sparse probit linear mixed model. "
    "Machine Learning 106."
)


def methods(analysis: Analysis, fdr: float) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    sentences, references = zip(*_preparation(analysis), *_testing(analysis, fdr), strict=True)
    source = analysis.adata.uns.get("citation")
    return " ".join(sentences), [text for text in (source, *references) if isinstance(text, str)]


def _preparation(analysis: Analysis) -> Iterator[tuple[str, str | None]]:
    yield f"The data were analysed with genonorm {__version__}.", None
    if is_genotypes(analysis.adata):
        yield "Genotypes were used as allele counts.", None
    elif analysis.logged == "rma":
        yield "The arrays were summarised by the robust multi-array average (Irizarry et al., 2003).", _RMA
    elif analysis.logged == "log2":
        yield "Values below 1 were raised to 1, and log2 was taken.", None
    else:
        yield "The values were taken to be on a log scale.", None
    if analysis.normalization == "suquan":
        params = analysis.adata.uns["suquan"]["model"]["params"]
        sentence = (
            "Each sample was normalised by supervised quantile normalisation (Le Morvan and Vert, 2017), with "
            f"genonorm's {params['method']} target step, started from the {params['start']} target."
        )
        yield sentence, _SUQUAN
    elif analysis.normalization != "none":
        target = analysis.normalization.replace("gaussian", "Gaussian")
        yield f"Each sample was quantile-normalised (Bolstad et al., 2003) to the {target} target.", _QUANTILE


def _testing(analysis: Analysis, fdr: float) -> Iterator[tuple[str, str | None]]:
    phenotype, record = analysis.phenotype, analysis.adata.uns[SELECTOR]
    unit = "variant" if is_genotypes(analysis.adata) else "gene"
    kinships = [
        f"a linear kinship from all {unit}s and its leading components"
        if column is None
        else f"a kinship of the samples that share their {column}"
        for column in analysis.kinships.values()
    ]
    sentence = (
        f"Each {unit} was tested for association with {phenotype.column} ({phenotype.n_positive:,} cases, "
        f"{phenotype.n_negative:,} controls) by a score test in a probit linear mixed model (Mandt et al., 2017), "
        f"fitted by expectation propagation with {', and '.join(kinships) or 'no kinship'}."
    )
    yield sentence, _PROBIT
    if kinships:
        yield "Kinship weights were chosen by marginal likelihood.", None
    if analysis.covariates:
        yield f"The model was adjusted for {', '.join(analysis.covariates)}.", None
    yield f"The list was cut at a false discovery rate of {fdr:g} by the Benjamini-Hochberg procedure.", None
    folds = "" if analysis.groups is None else f", with the samples of each {analysis.groups} in one fold"
    yield f"The L1 penalty of the sparse predictor was chosen by cross-validation{folds}.", None
    if "stability" in record:
        stability = record["stability"]
        sentence = (
            f"Stability is the share of {stability['n_pairs']} pairs of complementary halves of the samples in "
            f"which a {unit} was among the first {stability['n_genes']} to enter that predictor."
        )
        yield sentence, None


def settings(analysis: Analysis) -> dict[str, str]:
    model = analysis.adata.uns[SELECTOR]["model"]
    fitted, rows = model["fitted"], {}
    if analysis.normalization == "suquan":
        rows["SUQUAN's ridge penalty"] = f"{analysis.adata.uns['suquan']['model']['fitted']['alpha_']:.3g}"
    weights = zip(analysis.kinships.values(), fitted["lambda1_"], fitted["structure_weight_"], strict=True)
    for column, weight, structure in weights:
        if column is None:
            rows["Weight of the linear kinship"] = f"{weight:g}, and {structure:g} for its leading components"
        else:
            rows[f"Weight of the kinship from {column}"] = f"{weight:g}"
    rows["L1 penalty"] = f"{fitted['alpha_']:.3g} of the smallest that selects nothing"
    rows["Non-zero weights in the predictor"] = f"{np.count_nonzero(fitted['coef_']):,}"
    rows["Converged"] = "yes" if fitted["converged_"] else "no"
    rows["Random seed"] = str(model["params"]["rng"])
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return rows | {"Versions": f"genonorm {__version__}, Python {platform.python_version()}, {libraries}"}
