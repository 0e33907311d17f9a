"""The account of what was done: a paragraph for a paper, and its references."""

from collections.abc import Iterator, Mapping

import numpy as np

from .._design.outcomes import Number, Survival
from .._numerics.scales import Scale
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL
from .._store.results.quality import has_flags
from .._store.results.signals import POSTERIOR
from .._store.runs import RUN, SELECTOR, SIGNATURE
from .._store.values.genes import expressed_genes
from .._store.values.log_layers import origin_scale
from .._store.values.scale import settled_scale
from .answer import list_reason, list_size
from .confounders import kinship_weights, named_confounders
from .findings import Findings
from .pathways import pathway_methods
from .references import cited_in
from .samples import comparison_in_words, flagged_by_kind, flagged_samples, left_out
from .words import agreeing, counted, in_a_row, plain_name

_TESTS = {
    DIFFERS: "the first test",
    BEYOND_FACTORS: "the test given hidden factors",
    BEYOND_KINSHIP: "the mixed model",
    OWN_SIGNAL: "the posterior's signals",
}
_SCALES = {
    "log": "taken to be on a log2 scale",
    "log10": "converted from log10 to log2",
    "ln": "converted from natural logarithms to log2",
    "zscores": "z-scores, so effects are in standard deviations",
    "plain": "used as they were, so effects are plain differences",
}
_MOST_NAMED = 20


def methods(findings: Findings) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    tests = _first_test, _factors, _normalization, _strict_test
    parts = _study, _scale, *tests, _list, pathway_methods, _predictors
    paragraph = " ".join(sentence for part in parts for sentence in part(findings))
    source = findings.adata.uns.get("citation")
    return paragraph, [*([source] if isinstance(source, str) else []), *cited_in(paragraph)]


def _study(findings: Findings) -> Iterator[str]:
    adata, run, origin = findings.adata, findings.run, ""
    if isinstance(geo := adata.uns.get("geo"), Mapping) and geo.get("accession"):
        names = ", ".join(str(geo[key]) for key in ("accession", "platform") if geo.get(key))
        names += f", values from {geo['values']}" if geo.get("values") else ""
        origin = f" from the Gene Expression Omnibus ({names}; Edgar et al., 2002)"
    elif isinstance(adata.uns.get("citation"), str):
        origin = " from the study in the first reference"
    libraries = ", ".join(map(" ".join, run.versions.items()))
    yield (
        f"Data on {counted(adata.n_vars, findings.noun)}{origin} were analysed with genonorm "
        f"{adata.uns.get(RUN, findings.record())['version']}{f' ({libraries})' if libraries else ''}."
    )
    if run.excluded:
        samples = f"{counted(len(run.excluded), 'sample')} {agreeing(len(run.excluded), 'were')}"
        yield f"Before the analysis, {samples} excluded ({in_a_row(run.excluded, _MOST_NAMED)})."
    yield from (choice["sentence"] for choice in run.sample_choices)
    gone = left_out(findings)
    yield f"We compared {comparison_in_words(findings)}{f', leaving out {in_a_row(gone)}' if gone else ''}."
    if flags := flagged_samples(findings):
        kinds, kept = flagged_by_kind(flags), f"{agreeing(len(flags), 'were')} kept"
        named = "; ".join(f"{kind}: {in_a_row(names, _MOST_NAMED)}" for kind, names in kinds.items())
        yield f"Quality checks flagged {len(flags):,} of these samples ({named}), which {kept}."
    elif has_flags(adata):
        yield "Quality checks flagged none of these samples."
    if unused := [name for name in flagged_samples(findings, every=True) if name not in flags]:
        yield f"Of the samples left out, {in_a_row(unused, _MOST_NAMED)} {agreeing(len(unused), 'were')} flagged."


def _scale(findings: Findings) -> Iterator[str]:
    adata, steps = findings.adata, findings.steps_to(findings.value_layer)
    if findings.is_genotypes:
        yield "Genotypes were used as allele counts."
    elif "pp.rma" in steps:
        yield "The arrays were summarised by the robust multi-array average (Irizarry et al., 2003)."
    elif "pp.log_cpm" in steps:
        if origin_scale(adata, findings.value_layer).kind == "log_counts":
            yield "The values were logarithms of read counts, and were turned back into counts."
        if "mean_effective_length" in adata.var:
            yield "Estimated counts were corrected for each sample's effective lengths (Soneson et al., 2015)."
        yield (
            f"The {expressed_genes(adata).sum():,} genes with enough reads were kept (Chen et al., 2016), "
            "and their counts were scaled by TMM (Robinson and Oshlack, 2010) to log2 counts per million."
        )
    elif floor := findings.record(steps["pp.log2"])["params"].get("floor") if "pp.log2" in steps else None:
        yield f"Values below {floor:g} were raised to {floor:g}, and log2 was taken."
    else:
        kind = (settled_scale(adata) or Scale("log")).kind
        yield f"The values were {_SCALES.get(kind, _SCALES['log'])}."
    if "pp.steady_normalize" in steps:
        yield "For fold changes, the samples were normalised on the genes that vary least, by genonorm's own method."


def _first_test(findings: Findings) -> Iterator[str]:
    if findings.key == SELECTOR:
        return
    record, named = findings.record(), named_confounders(findings)
    if "pp.quantile_normalize" in findings.steps_to(record.get("layer")):
        yield "For fold changes, the samples were quantile-normalised (Bolstad et al., 2003) to their median."
    details = [f"the design {design}" for design in filter(None, [record.get("design")])]
    strata = list(map(str, record["params"].get("strata", ())))
    adjusted = [name for name in named.covariates if name not in strata]
    details += [f"a fixed effect for each {plain_name(named.paired)}"] if named.paired else []
    details += [f"the samples of each {plain_name(name)} taken as repeats" for name in named.repeats]
    if isinstance(findings.outcome, Survival):
        test = "the likelihood ratio of a proportional hazards model (Cox, 1972)"
        details += [f"strata by {plain_name(name)}" for name in strata]
        details += ["Efron's rule for ties"]
    else:
        details += ["precision weights (Law et al., 2014)"] if record.get("weighted") else []
        details += ["a trend of variance on mean expression"] if record["params"].get("trend") else []
        test = f"a moderated {record['test']} test (Smyth, 2004)"
    size = ""
    if findings.run.min_log2fc:
        size = f" of a {findings.outcome.effect_name} beyond {findings.run.min_log2fc:g}"
        size += " (McCarthy and Smyth, 2009)" if record["params"].get("min_log2fc") else ", cut after testing"
    test += size if findings.outcome.is_signed else ""
    yield f"Each {findings.noun} was tested by {test}{f', with {in_a_row(details)}' if details else ''}."
    if adjusted:
        yield f"The test was adjusted for {in_a_row(map(plain_name, adjusted))}."
    for name in record.get("batches_left_out", ()):
        yield f"The batch {plain_name(name)} could not be told from what was compared, and was not fitted."
    if isinstance(findings.outcome, Survival):
        yield "For the false discovery rate, genonorm divides each ratio by one plus the model's terms per event."
    if record.get("guarded"):
        yield "As the design is lopsided, genonorm's own guard against unequal variances and skew was applied."
    if "detection_limit" in record:
        yield "Because blanks were tied to the outcome, all samples were cut at one detection limit."
    if findings.comparisons:
        n_comparisons = counted(len(findings.comparisons), "comparison")
        yield f"The same fit gave a moderated t test{size} for each of {n_comparisons}."


def _factors(findings: Findings) -> Iterator[str]:
    record = findings.record()
    if "n_factors" in record and isinstance(findings.outcome, Survival):
        yield "Hidden factors were sought with the martingale residuals of the model without genes as a number."
    if record.get("n_factors") == 0:
        yield (
            "No hidden factor was found; for a second test the statistics were divided by genonorm's own "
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
    elif "pp.quantile_normalize" in steps and (layer != findings.value_layer or findings.key == SELECTOR):
        target = findings.record(steps["pp.quantile_normalize"])["model"]["params"]["target"]
        name = target.replace("gaussian", "Gaussian") if isinstance(target, str) else "given"
        yield f"For the mixed model, the samples were quantile-normalised (Bolstad et al., 2003) to the {name} target."


def _strict_test(findings: Findings) -> Iterator[str]:
    if not (record := findings.record(SELECTOR)):
        return
    noun, named = findings.noun, named_confounders(findings, SELECTOR)
    kinships = {
        f"a linear kinship from all {noun}s and its leading components"
        if column is None
        else f"a kinship of the samples that share their {plain_name(column)}": weight
        for column, weight in kinship_weights(findings).items()
    }
    used = [name for name, weight in kinships.items() if weight > 0]
    model = (
        "a probit linear mixed model (Mandt et al., 2017), fitted by expectation propagation (Minka, 2001),"
    )
    if isinstance(findings.outcome, Number):
        ranks = "the ranks of " if record.get("ranks") else ""
        model = f"a linear mixed model of {ranks}{plain_name(findings.outcome.name)}"
    elif named.paired or record.get("gaussian"):
        model = "the linear approximation to a probit linear mixed model (Mandt et al., 2017),"
    yield (
        f"Each {noun} was {'also ' if findings.key != SELECTOR else ''}tested in {model} with "
        f"{', and '.join(used) or 'no kinship'}; the score test in this model is genonorm's own."
    )
    if kinships:
        unused = " or ".join(name for name in kinships if name not in used)
        yield f"Kinship weights were chosen by marginal likelihood{f', which gave none to {unused}' if unused else ''}."
    if named.covariates:
        yield f"The model was adjusted for {in_a_row(map(plain_name, named.covariates))}."
    if named.paired:
        compared = "classes" if findings.classes else "samples"
        yield f"The {compared} were compared within each {plain_name(named.paired)}."
    if POSTERIOR in record:
        yield (
            "Posterior inclusion probabilities came from a sum of single effects (Wang et al., 2020), in genonorm's "
            "own extension to that model."
        )


def _list(findings: Findings) -> Iterator[str]:
    counts, chosen = findings.summary["of_the_list"], findings.list
    tests = {step: _TESTS.get(step, f"the test '{step}'") for step in counts.index}
    yield from (table.record["methods"] for step, table in findings.tables.items() if step not in _TESTS)
    control = "by their probabilities" if chosen.name == OWN_SIGNAL else "Benjamini and Hochberg, 1995"
    yield (
        f"The reported list, of {list_size(findings)}, comes from {tests[chosen.name]} at a false discovery "
        f"rate of {findings.run.fdr:g} ({control}). That is the list '{chosen.name}': "
        f"{list_reason(findings)}."
    )
    if len(findings.listed) and chosen.later_steps:
        held = in_a_row(f"{tests[step]} passed {counts[step]:,}" for step in chosen.later_steps)
        yield f"Of these, and at the same rate, {held}."
    if findings.is_control.any():
        yield "Control probes were not listed."
    if findings.comparisons:
        lists = {name: one.list for name, one in findings.comparisons.items()}
        each = (f"{one.listed.sum():,} for {name} ('{one.name}')" for name, one in lists.items())
        yield f"The comparisons' own lists, chosen by the same rule, had {in_a_row(each)}."


def _predictors(findings: Findings) -> Iterator[str]:
    if stability := findings.record(SELECTOR).get("stability"):
        yield (
            f"Stability is the share of {stability['n_pairs']} pairs of complementary halves of the samples (Shah and "
            f"Samworth, 2013) in which a {findings.noun} was among the first {stability['n_genes']} to enter the "
            "model's lasso."
        )
    record = findings.record(SIGNATURE)
    for score, model, measure in (("cv_auc", "logistic", "AUC"), ("cv_concordance", "Cox", "concordance")):
        if np.isfinite(record.get(score, np.nan)):
            params = record["params"]
            units = [name for name in (params.get("groups"), params.get("paired")) if name]
            details = ["all that depends on the outcome fitted inside the fold"]
            details += [f"the samples of each {plain_name(name)} in one fold" for name in units]
            details += [f"allowance for {plain_name(name)}" for name in params.get("batch", ())]
            yield (
                f"The signature is ridge {model} regression on all genes, and its {measure} was cross-validated "
                f"with {in_a_row(details)}."
            )
