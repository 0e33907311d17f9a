"""The report's account of what was done: a paragraph for a paper, its references, and the fitted settings."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version

import numpy as np

from .._store.results.quality import has_flags
from .._store.results.signals import POSTERIOR
from .._store.runs import DIFFERENTIAL, SELECTOR, SIGNATURE
from .._store.values.expressed_genes import expressed_genes
from .._version import __version__
from .commands import command
from .confounders import kinship_weights, named_confounders
from .findings import Findings
from .ladder import counted, row_noun
from .readings import flagged_samples
from .references import cited_in

_LIBRARIES = ("anndata", "numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib")


def methods(findings: Findings) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    parts = (_study, _scale, _linear_model, _normalization, _strict_test, _lists, _predictors)
    paragraph = " ".join(sentence for part in parts for sentence in part(findings))
    source = findings.adata.uns.get("citation")
    return paragraph, [*([source] if isinstance(source, str) else []), *cited_in(paragraph)]


def _study(findings: Findings) -> Iterator[str]:
    adata, phenotype, excluded = findings.adata, findings.phenotype, findings.run.excluded
    geo, origin = adata.uns.get("geo"), ""
    if isinstance(geo, Mapping) and geo.get("accession"):
        names = ", ".join(str(geo[key]) for key in ("accession", "platform") if geo.get(key))
        names += f", values from {geo['values']}" if geo.get("values") else ""
        origin = f" from the Gene Expression Omnibus ({names}; Edgar et al., 2002)"
    elif isinstance(adata.uns.get("citation"), str):
        origin = " from the study in the first reference"
    yield (
        f"Data on {counted(adata.n_vars, row_noun(findings))} in {counted(adata.n_obs + len(excluded), 'sample')}"
        f"{origin} were analysed with genonorm {__version__}."
    )
    if excluded:
        names = ", ".join(excluded)
        yield f"Before the analysis, {counted(len(excluded), 'sample')} {_was(excluded)} excluded ({names})."
    if phenotype is not None:
        yield (
            f"By {phenotype.column}, {phenotype.n_positive:,} cases ({phenotype.positive}) were compared with "
            f"{phenotype.n_negative:,} controls ({phenotype.negative})"
            + (f", leaving out {phenotype.left_out}." if phenotype.left_out else ".")
        )
    if has_flags(adata):
        flags = flagged_samples(findings)
        outcome = f"{counted(len(flags), 'sample')} ({', '.join(flags)}), which {_was(flags)} kept"
        yield f"genonorm's own quality checks flagged {outcome if flags else 'no sample'}."


def _was(items: Mapping | list) -> str:
    return "was" if len(items) == 1 else "were"


def _scale(findings: Findings) -> Iterator[str]:
    steps = findings.steps_to(findings.value_layer)
    if findings.is_genotypes:
        yield "Genotypes were used as allele counts."
    elif "pp.rma" in steps:
        yield "The arrays were summarised by the robust multi-array average (Irizarry et al., 2003)."
    elif "pp.log_cpm" in steps:
        yield (
            f"The {expressed_genes(findings.adata).sum():,} genes with enough reads were kept (Chen et al., 2016), "
            "and their counts were scaled by TMM (Robinson and Oshlack, 2010) to log2 counts per million."
        )
    elif "pp.log2" in steps:
        floor = findings.record(steps["pp.log2"])["params"]["floor"]
        yield f"Values below {floor:g} were raised to {floor:g}, and log2 was taken."
    else:
        yield "The values were taken to be on a log2 scale."


def _linear_model(findings: Findings) -> Iterator[str]:
    if not (record := findings.record(DIFFERENTIAL)):
        return
    named = named_confounders(findings, DIFFERENTIAL)
    if "pp.quantile_normalize" in findings.steps_to(record.get("layer")):
        yield "For fold changes, the samples were quantile-normalised (Bolstad et al., 2003) to their median."
    details = [f"the design {design}" for design in filter(None, [record.get("design")])]
    details += [f"adjustment for {', '.join(named.covariates)}"] if named.covariates else []
    details += [f"a fixed effect for each {named.paired}"] if named.paired else []
    if "correlation" in record:
        details.append(
            f"a common correlation of {record['correlation']:.2f} between samples of one {named.groups} "
            "(Smyth et al., 2005)"
        )
    details += ["precision weights (Law et al., 2014)"] if record["weighted"] else []
    details += ["a trend of variance on mean expression"] if record["params"]["trend"] else []
    yield (
        f"Each {row_noun(findings)} was tested{'' if findings.phenotype else ' for ' + record['contrast']} by a "
        f"moderated {record['test']} test (Smyth, 2004){', with ' if details else ''}{', and '.join(details)}."
    )
    if record.get("n_factors") == 0:
        yield (
            "No hidden factor was found; for the second list the statistics were divided by genonorm's own "
            f"empirical null scale, {record['inflation']:.2f}."
        )
    elif "n_factors" in record:
        yield (
            f"The test was repeated given {counted(record['n_factors'], 'hidden factor')}, estimated from the "
            "residuals and tied to the comparison by robust regression across genes (after Wang et al., 2017), and "
            f"its statistics were divided by an empirical null scale of {record['inflation']:.2f}; the choice of "
            "their number, a correction for noise in their loadings and that scale are genonorm's own."
        )


def _normalization(findings: Findings) -> Iterator[str]:
    steps = findings.steps_to(layer := findings.record(SELECTOR).get("layer"))
    if "pp.suquan" in steps:
        params = findings.record(steps["pp.suquan"])["model"]["params"]
        whose = "genonorm's own " if params["method"] == "anchored" else "its "
        yield (
            "For the mixed model, each sample was normalised by supervised quantile normalisation (Le Morvan and "
            f"Vert, 2017), with {whose}{params['method']} target step."
        )
    elif "pp.quantile_normalize" in steps and (
        layer != findings.value_layer or not findings.record(DIFFERENTIAL)
    ):
        target = findings.record(steps["pp.quantile_normalize"])["model"]["params"]["target"]
        name = target.replace("gaussian", "Gaussian") if isinstance(target, str) else "given"
        yield f"For the mixed model, the samples were quantile-normalised (Bolstad et al., 2003) to the {name} target."


def _strict_test(findings: Findings) -> Iterator[str]:
    if not (record := findings.record(SELECTOR)):
        return
    noun, named = row_noun(findings), named_confounders(findings, SELECTOR)
    kinships = {
        f"a linear kinship from all {noun}s and its leading components"
        if column is None
        else f"a kinship of the samples that share their {column}": weight
        for column, weight in kinship_weights(findings).items()
    }
    used = [name for name, weight in kinships.items() if weight > 0]
    model = (
        "a probit linear mixed model (Mandt et al., 2017), fitted by expectation propagation (Minka, 2001),"
    )
    if named.paired or record.get("gaussian"):
        model = "the linear approximation to a probit linear mixed model (Mandt et al., 2017),"
    yield (
        f"Each {noun} was {'also ' if findings.record(DIFFERENTIAL) else ''}tested in {model} with "
        f"{', and '.join(used) or 'no kinship'}; the score test in this model is genonorm's own."
    )
    if kinships:
        unused = " or ".join(name for name in kinships if name not in used)
        yield f"Kinship weights were chosen by marginal likelihood{f', which gave none to {unused}' if unused else ''}."
    if named.covariates:
        yield f"The model was adjusted for {', '.join(named.covariates)}."
    if named.paired:
        yield f"The classes were compared within each {named.paired}."
    if POSTERIOR in record:
        yield (
            "Posterior inclusion probabilities came from a sum of single effects (Wang et al., 2020), in genonorm's "
            "own extension to that model."
        )


def _lists(findings: Findings) -> Iterator[str]:
    run = findings.run
    least = (
        f", and then to log2 fold changes of at least {run.min_log2fc:g} in size" if run.min_log2fc else ""
    )
    yield f"Each test's list was cut at a false discovery rate of {run.fdr:g} (Benjamini and Hochberg, 1995){least}."
    if findings.signals is not None:
        yield "Signals were listed while their mean posterior probability of being false stayed within that rate."


def _predictors(findings: Findings) -> Iterator[str]:
    if stability := findings.record(SELECTOR).get("stability"):
        yield (
            f"Stability is the share of {stability['n_pairs']} pairs of complementary halves of the samples (Shah and "
            f"Samworth, 2013) in which a {row_noun(findings)} was among the first {stability['n_genes']} to enter the "
            "model's lasso."
        )
    if np.isfinite((record := findings.record(SIGNATURE)).get("cv_auc", np.nan)):
        groups = record["params"].get("groups")
        yield (
            "The signature is ridge logistic regression on all genes, and its AUC was cross-validated with every step "
            f"fitted inside the fold{f' and the samples of each {groups} in one fold' if groups else ''}."
        )


def settings(findings: Findings) -> dict[str, str]:
    rows = {}
    if record := findings.record(DIFFERENTIAL):
        rows["Degrees of freedom"] = (
            f"{record['residual_df']:g}, and {record['prior_df']:.3g} from the other genes"
        )
    for column, weight in kinship_weights(findings).items():
        rows[f"Weight of the kinship from {column or 'the genes'}"] = f"{weight:g}"
    if record := findings.record(SELECTOR):
        if model := record.get("model"):
            rows["L1 penalty"] = f"{model['fitted']['alpha_']:.3g} of the smallest that selects nothing"
            rows["Random seed"] = str(model["params"]["rng"])
        flags = record.get("converged", True), not model or model["fitted"]["converged_"]
        rows["Converged"] = "yes" if all(flags) and record.get(POSTERIOR, {}).get("converged", True) else "no"
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    rows["Versions"] = f"genonorm {__version__}, Python {platform.python_version()}, {libraries}"
    return rows | ({"To repeat it": command(findings.run)} if findings.run.notes else {})
