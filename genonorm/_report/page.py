"""report.html, one file that needs no network. A section gives the fields of its template, or None to be left out."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._store.results.signals import POSTERIOR
from .._store.runs import SELECTOR
from .._store.samples.labels import users_column
from ..pl._pathways import ranking_ends
from . import figures
from .answer import Answer, in_words
from .columns import meanings
from .commands import command
from .confounders import kinship_weights, named_confounders
from .findings import Findings
from .methods import methods
from .page_data import MOST_ROWS, packed, page_data, plotted_rows
from .pathways import collections_in_words, leading_sets, pathway_headline, pattern_likeness, sets_in_words
from .readings import readings, rests_on_a_pattern
from .rendering import Fields, advice, render
from .samples import flagged_samples
from .words import plain_name

_MOST_GENES, _MOST_APART, _MOST_FACTORS = 30, 10, 20
_MOST_SETS, _NEAREST_SETS, _SETS_AT_FIRST = 50, 5, 10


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


def _answer(findings: Findings) -> Fields:
    return {"said": Answer(findings)}


def _comparisons(findings: Findings) -> Fields | None:
    """How the lists of several comparisons overlap, and the leading genes in every class."""
    if not findings.comparisons:
        return None
    lists = np.array([each.list.listed for each in findings.comparisons.values()], float)
    shared = (lists @ lists.T).astype(int)
    means = findings.class_means.iloc[places := _leading(findings)]
    centred = means.sub(means.mean(axis=1), axis=0)
    shades = centred.div(centred.abs().max(axis=1), axis=0).fillna(0).to_numpy()
    rows = zip(places, findings.labels.iloc[places], centred.to_numpy(), shades, strict=True)
    genes = sorted(rows, key=lambda gene: (gene[3].argmax(), gene[3].argmin())) if findings.classes else []
    return {
        "names": list(findings.comparisons),
        "shared": shared.tolist(),
        "classes": list(findings.classes),
        "genes": genes,
    }


def _leading(findings: Findings) -> np.ndarray:
    """The first of every list, then the second of every list, and so on."""
    lists = [each.list for each in (findings, *findings.comparisons.values())]
    turns = ([one.order[rank] for one in lists if rank < one.listed.sum()] for rank in range(_MOST_GENES))
    return pd.unique(np.fromiter(chain.from_iterable(turns), int))[:_MOST_GENES]


def _genes(findings: Findings) -> Fields:
    """The table in which any gene can be looked up."""
    known = meanings(findings)
    numbers = (name for each in (findings, *findings.comparisons.values()) for name in each.shown_numbers)
    shown = *findings.shown_texts, "status", "evidence", *numbers
    return {
        "noun": findings.noun,
        "effect": findings.outcome.effect,
        "n_cut": MOST_ROWS if findings.adata.n_vars > MOST_ROWS else 0,
        "meanings": {name: known.get(name, "") for name in shown},
    }


def _pathways(findings: Findings) -> Fields | None:
    """The leading gene sets, each of which can be opened."""
    headline = pathway_headline(findings)
    if (found := findings.gene_sets) is None or (table := findings.pathways) is None:
        return {"headline": headline, "rows": None} if headline else None
    shown = leading_sets(table, _MOST_SETS, _NEAREST_SETS)
    scores = found.sample_scores(list(shown.index), plotted_rows(findings))
    folded = table[table["listed"]].groupby("folded_under")["name"].agg(list)
    sets = []
    for name, row, own in zip(shown.index, shown.to_dict("records"), scores, strict=True):
        ranks, leading = rankdata(-found.ranking(name), "ordinal"), found.named(row["leading"])
        sets.append(
            {
                "name": row["name"],
                "facts": _set_in_words(findings, name, row),
                "ranks": packed(ranks[found.genes_of(name)], "<u4"),
                "leading": [[found.record["symbols"][at], int(found.genes[at])] for at in leading],
                "scores": packed(own, "<f4"),
                "folded": folded.get(name, []),
            }
        )
    return {
        "headline": headline,
        "pattern": pattern_likeness(findings) if rests_on_a_pattern(findings) else "",
        "rows": sets_in_words(shown, findings.direction).reset_index(drop=True),
        "at_first": _SETS_AT_FIRST,
        "collections": collections_in_words(found.record),
        "data": {"sets": sets, "genes": len(found.genes), "ends": ranking_ends(findings.outcome)},
    }


def _set_in_words(findings: Findings, name: str, row: dict) -> str:
    change = f", {findings.outcome.direction(row['score'] > 0)}" if findings.outcome.is_signed else ""
    beyond = f" ({q:.2g} beyond hidden factors)" if np.isfinite(q := row["qvalue_factors"]) else ""
    verdict = f"Listed; evidence: {row['evidence']}" if row["listed"] else "Not significant"
    moved = f"{row['size']} genes with a mean z of {row['score']:.2f}{change}"
    return f"{name}: {moved}. {verdict}; q-value {row['qvalue']:.2g}{beyond}."


def _evidence(findings: Findings) -> Fields:
    """Each step's count, the genes that stand apart, and the figures of the tests."""
    chosen = findings.list
    return {
        "steps": findings.summary.itertuples(),
        "list_name": chosen.name,
        "apart": in_words(findings, chosen.apart[:_MOST_APART], by_evidence=True),
        "n_apart": len(chosen.apart),
        "readings": readings(findings),
        "figures": figures.of_the_tests(findings),
    }


def _checks(findings: Findings) -> Fields:
    """Every warning and flagged sample, with the command to run next."""
    run, flagged = findings.run, flagged_samples(findings)
    text = "They are all in the analysis. If your records bear out a fault, leave that sample out. Without them all:"
    return {
        "warnings": [
            advice(warning["text"], command(run, warning["options"]) if warning["options"] else "")
            for warning in run.warnings
        ],
        "flagged": flagged,
        "exclusion": advice(text, command(run, [("exclude", name) for name in flagged])),
    }


def _quality(findings: Findings) -> Fields | None:
    return None if findings.is_genotypes else {"figures": figures.of_quality(findings)}


def _structure(findings: Findings) -> Fields:
    """How the samples are alike apart from the outcome: hidden factors, components and kinships."""
    factors = {}
    for number, factor in findings.factors.head(_MOST_FACTORS).iterrows():
        kind = "a measure of the samples' quality, " if factor.follows.startswith("qc_") else ""
        factors[f"Factor {number}"] = (
            f"{factor.share:.1%} of the variation left by the design; correlation with the comparison "
            f"{factor.label_correlation:+.2f}{f'; follows {kind}{factor.follows}' if factor.follows else ''}"
        )
    return {"factors": factors, "figures": figures.of_structure(findings)}


def _data(findings: Findings) -> Fields:
    """What was read, what was allowed for, and what the run chose."""
    adata, run = findings.adata, findings.run
    rows = {"Input": run.source or "An AnnData"}
    if isinstance(geo := adata.uns.get("geo"), Mapping):
        rows["Study"] = ", ".join(str(geo[key]) for key in ("accession", "platform", "title") if geo.get(key))
    rows["Samples"] = f"{adata.n_obs:,}" + (f", without {', '.join(run.excluded)}" if run.excluded else "")
    untested = int(findings.genes["pvalue"].isna().sum())
    rest = f"; not tested, being unexpressed, constant or missing: {untested:,}" if untested else ""
    rows[f"{findings.noun.capitalize()}s"] = f"{adata.n_vars:,}{rest}"
    return {"rows": rows | _corrections(findings), "notes": [*run.notes, *run.remarks]}


def _corrections(findings: Findings) -> dict[str, str]:
    rows = {}
    if findings.key != SELECTOR:
        named, design = named_confounders(findings), findings.record().get("design")
        terms = [design, *named.fixed, *(f"repeated samples of each {name}" for name in named.repeats)]
        rows["The first two steps allow for"] = ", ".join(filter(None, terms)) or "no named column"
    if findings.record(SELECTOR):
        weights = {f"kinship from {name or 'the genes'}": w for name, w in kinship_weights(findings).items()}
        used = [name for name, weight in weights.items() if weight > 0]
        fixed = named_confounders(findings, SELECTOR).fixed
        rows["The last two steps are corrected for"] = ", ".join([*used, *fixed]) or "nothing"
        if unused := [name for name in weights if name not in used]:
            rows["Given no weight, so not a correction"] = ", ".join(unused)
    return rows


def _methods(findings: Findings) -> Fields:
    paragraph, references = methods(findings)
    return {"paragraph": paragraph, "references": references, "settings": _settings(findings)}


def _settings(findings: Findings) -> dict[str, str]:
    rows = {}
    if "prior_df" in (record := findings.record()) and "n_events" not in record:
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
    return rows | ({"To repeat it": command(findings.run)} if findings.run.notes else {})


SECTIONS = _answer, _comparisons, _genes, _pathways, _evidence, _checks, _quality, _structure, _data, _methods
OF_EACH_COMPARISON = _answer, _pathways, _evidence  # the page shows the one that the reader has chosen
