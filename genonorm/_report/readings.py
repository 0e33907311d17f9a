"""What a result means, in plain words, and what to run next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtr

from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL, qvalues
from .._store.results.quality import flagged, has_flags
from .._store.runs import DIFFERENTIAL, SELECTOR, SIGNATURE
from .._support.levels import level_names
from .commands import command, validation_command
from .confounders import kinship_weights, named_confounders
from .findings import QVALUES, Findings
from .ladder import TITLES, counted, row_noun

_LOOSER_FDR = 0.25
_WIDE = 1.1  # times the spread of statistics that chance gives
_SMALL_SHARE = 0.1
_LARGE_SHARE = 0.5  # of the label: beyond it, the factors are mostly the comparison itself


@dataclass(frozen=True)
class Advice:
    text: str
    command: str = ""


def compared(findings: Findings) -> str:
    if (phenotype := findings.phenotype) is None:
        record = findings.record(DIFFERENTIAL)
        return f"Tested: {record['contrast']}, in {len(record['samples']):,} samples."
    controls, cases = phenotype.class_names
    column = "" if cases != phenotype.positive else f"{phenotype.column}: "
    left_out = [phenotype.left_out] if phenotype.left_out else []
    left_out += [f"{len(findings.run.excluded):,} that you excluded"] if findings.run.excluded else []
    pairs = ""
    if paired := named_confounders(findings).paired:
        names = level_names(findings.adata.obs[paired])
        both = set.intersection(*(set(names[rows]) for rows in findings.classes.values())) - {""}
        pairs = f", compared within {counted(len(both), 'pair')} by {paired}"
    return (
        f"{column}{phenotype.n_positive:,} cases ({cases}) against {phenotype.n_negative:,} controls ({controls})"
        + f"{pairs}."
        + (f" Left out: {' and '.join(left_out)}." if left_out else "")
    )


def flagged_samples(findings: Findings) -> dict[str, str]:
    """Those that were compared."""
    obs = findings.adata.obs.iloc[np.sort(np.concatenate(list(findings.classes.values())))]
    return dict(flagged(obs)) if has_flags(findings.adata) else {}


def exclusion(findings: Findings) -> Advice:
    text = "They are all in the analysis. If your records bear out a fault, leave that sample out. Without them all:"
    return Advice(text, command(findings.run, [("exclude", name) for name in flagged_samples(findings)]))


def warnings(findings: Findings) -> list[Advice]:
    return [
        Advice(warning["text"], command(findings.run, warning["options"]) if warning["options"] else "")
        for warning in findings.run.warnings
    ]


def readings(findings: Findings) -> list[Advice]:
    tellers = {DIFFERS: _differs, BEYOND_FACTORS: _factors, BEYOND_KINSHIP: _kinship, OWN_SIGNAL: _signals}
    found = []
    for step in findings.passed:
        significant = int((findings.genes[QVALUES[step]] <= findings.run.fdr).sum()) if step in QVALUES else 0
        if significant and not findings.passed[step].any():
            text = (
                f"At the step '{TITLES[step].lower()}', the test passes {counted(significant, row_noun(findings))}, "
                f"but none has a log2 fold change of {findings.run.min_log2fc:g}. To see them:"
            )
            found.append(Advice(text, command(findings.run, [("min_log2fc", None)])))
        else:
            found += tellers[step](findings)
    return found + list(_signature(findings))


def factor_facts(findings: Findings) -> dict[str, str]:
    return {
        f"Factor {number}": f"{factor.share:.1%} of the variation left by the design; correlation with the comparison "
        f"{factor.label_correlation:+.2f}" + (f"; follows {_field(factor.follows)}" if factor.follows else "")
        for number, factor in findings.factors.head(20).iterrows()
    }


def _field(name: str) -> str:
    return f"a measure of the samples' quality, {name}" if name.startswith("qc_") else name


def _n_listed(findings: Findings, step: str) -> int:
    return int(findings.passed[step].sum()) if step in findings.passed else 0


def _looser(findings: Findings, step: str) -> Advice:
    """Candidates at a looser rate if there are any, and otherwise a fuller design."""
    n_loose = int((findings.genes[QVALUES[step]] <= _LOOSER_FDR).sum())
    if findings.run.fdr < _LOOSER_FDR and n_loose:
        text = f"At FDR {_LOOSER_FDR}, where one in four would be false, it lists {n_loose:,}:"
        return Advice(text, command(findings.run, [("fdr", str(_LOOSER_FDR))]))
    fields = [field for field in findings.factors.get("follows", ()) if _is_unused(findings, field)]
    text = (
        "A gene-set tool can still use the ranking in genes.tsv. If the samples come in pairs or batches that you "
        "have not named, naming them removes noise:"
    )
    return Advice(
        text, command(findings.run, [_naming(findings, fields[0]) if fields else ("batch", "ITS_COLUMN")])
    )


def _is_unused(findings: Findings, field: str) -> bool:
    return bool(field) and field not in named_confounders(findings).all and not field.startswith("qc_")


def _naming(findings: Findings, field: str) -> tuple[str, str]:
    return "covariates" if pd.api.types.is_numeric_dtype(findings.adata.obs[field]) else "batch", field


def _differs(findings: Findings) -> Iterator[Advice]:
    if _n_listed(findings, DIFFERS):
        return
    if _n_listed(findings, BEYOND_FACTORS):
        yield Advice(
            "Nothing differs until the hidden factors are allowed for: their noise was hiding the genes."
        )
        return
    record, then = findings.record(DIFFERENTIAL), _looser(findings, DIFFERS)
    text = (
        f"Nothing differs by more than chance gives among {counted(record['n_tested_genes'], row_noun(findings))}. "
        f"That does not show that there is no difference: {len(record['samples']):,} samples may be too few to see it."
    )
    yield Advice(f"{text} {then.text}", then.command)


def _factors(findings: Findings) -> Iterator[Advice]:
    before, after = _n_listed(findings, DIFFERS), _n_listed(findings, BEYOND_FACTORS)
    if not before or after >= before / 2:
        return
    record, noun = findings.record(DIFFERENTIAL), row_noun(findings)
    factors, share = findings.factors, record["label_share"]
    if record["inflation"] > _WIDE and (factors.empty or share < _SMALL_SHARE):
        yield Advice(
            f"Hidden factors explain little of the comparison. But the statistics of most {noun}s are "
            f"{record['inflation']:.1f} times as wide as chance gives, and the second step lists only the {after:,} "
            "that stand out from that. In a controlled experiment it means that very many respond, and the first "
            f"list, of {before:,}, stands."
        )
        return
    if factors.empty:
        yield Advice(f"No hidden factor was found. The second test is more cautious, and lists {after:,}.")
        return
    if record["inflation"] > _WIDE and (alone := _listed_without_inflation(findings)) > max(2 * after, 10):
        text = (
            f"Allowing for {counted(len(factors), 'hidden factor')} would list about {alone:,}. But the "
            f"statistics of most {noun}s are then {record['inflation']:.1f} times as wide as chance gives, as when "
            f"very many respond, and the second step lists only those that stand out from that: {after or 'none'}."
        )
    elif after:
        text = f"Allowing for {counted(len(factors), 'hidden factor')} takes the list from {before:,} to {after:,}."
    elif share >= _LARGE_SHARE or before >= 100:
        text = f"The {counted(before, noun)} that differ lie along a hidden axis, so none is left beyond the factors."
    else:
        text = f"None of the {counted(before, noun)} holds once {counted(len(factors), 'hidden factor')} are fitted."
    text += (
        f" The factors are ways in which the samples also differ within each class, and they explain {share:.0%} of "
        "the comparison. The data cannot say whether that is biology or a batch."
    )
    strongest = factors.loc[factors["label_correlation"].abs().idxmax()]
    if _is_unused(findings, field := strongest["follows"]):
        text += f" The one most tied to it follows the column {field!r}. If that is a nuisance, name it:"
        yield Advice(text, command(findings.run, [_naming(findings, field)]))
    else:
        text += " If you know that the classes were collected and measured together, the first list stands."
        then = "" if after else command(findings.run, [("n_factors", "0")])
        yield Advice(f"{text} To take it without the factors:" if then else text, then)


def _listed_without_inflation(findings: Findings) -> int:
    """Roughly: each gene is given the degrees of freedom of a complete one, and none from the prior."""
    record, table = findings.record(DIFFERENTIAL), findings.adata.varm[DIFFERENTIAL]
    squares = table["F_factors"] if record["test"] == "F" else table["t_factors"] ** 2
    df = record["directions"].shape[1], record["residual_df"] - record["n_factors"]
    pvalues = fdtrc(*df, squares.to_numpy() * record["inflation"] ** 2)
    too_small = table["log2fc_factors"].abs() < findings.run.min_log2fc
    return int(((qvalues(pvalues) <= findings.run.fdr) & ~too_small).sum())


def _kinship(findings: Findings) -> Iterator[Advice]:
    if _n_listed(findings, BEYOND_KINSHIP):
        return
    noun, n = row_noun(findings), len(findings.record(SELECTOR)["samples"])
    tested = findings.genes["z"].notna().sum()
    plain = 2 * ndtr(-findings.genes["z_unadjusted"].abs().to_numpy())
    n_plain = int((qvalues(plain) <= findings.run.fdr).sum())
    # A score is at most the root of the number of samples.
    if not n_plain and 2 * ndtr(-np.sqrt(n)) * tested > findings.run.fdr * max(1, tested // 1000):
        yield Advice(
            f"With {n} samples the last two steps have almost no power, however clear a {noun} is. Their being empty "
            "says nothing against the earlier lists."
        )
    elif n_plain and any(weight for column, weight in kinship_weights(findings).items() if column is None):
        text = (
            f"Nothing is left beyond the kinship, which is built from all {noun}s and so absorbs any difference that "
            f"moves many of them; without it, this test lists {n_plain:,}. An empty list here does not refute the "
            "earlier ones. To correct only for the confounders that you name:"
        )
        yield Advice(text, command(findings.run, [("known_confounders_only", "True")]))
    elif _n_listed(findings, DIFFERS) or _n_listed(findings, BEYOND_FACTORS) or findings.is_genotypes:
        then = _looser(findings, BEYOND_KINSHIP)
        yield Advice(
            f"No {noun} stands out enough for the strict test, beyond the kinship. {then.text}", then.command
        )


def _signals(findings: Findings) -> Iterator[Advice]:
    signals = findings.signals
    if signals is not None and len(signals):
        each = [
            f"{name}, probability {_probability(p)}" for name, p in signals[["name", "probability"]].values
        ]
        start = "One signal" if len(signals) == 1 else f"{len(signals)} signals"
        unlisted = "" if _n_listed(findings, OWN_SIGNAL) else f" {_why_unlisted(findings)}"
        yield Advice(
            f"{start}: {'; '.join(each)}.{unlisted} This is not proof of cause, and it assumes that only a few "
            f"{row_noun(findings)}s have an effect."
        )
    elif _n_listed(findings, BEYOND_KINSHIP):
        text = (
            "No one signal stands out among those listed beyond the kinship, as is usual when many have a small "
            "effect. To see which are chosen most steadily:"
        )
        yield Advice(text, command(findings.run, [("stability", "True"), ("tests_only", None)]))


def _why_unlisted(findings: Findings) -> str:
    passing = findings.genes[findings.genes["qvalue"] <= findings.run.fdr]
    if passing.empty:
        return "That is only a hint, and is not listed: the strict test does not bear it out."
    carriers = passing[passing["signal"] > 0]
    if len(carriers) and (carriers["log2fc"].abs() < findings.run.min_log2fc).all():
        return "It is not listed, because its fold change is too small."
    return "That is only a hint, and is not listed: it is too uncertain."


def _probability(value: float) -> str:
    return "above 0.99" if value > 0.99 else f"{value:.2f}"


def _signature(findings: Findings) -> Iterator[Advice]:
    if not np.isfinite(auc := findings.record(SIGNATURE).get("cv_auc", np.nan)):
        return
    n_controls, n_cases = map(len, findings.classes.values())
    chance_error = np.sqrt((n_cases + n_controls + 1) / (12 * n_cases * n_controls))
    if auc < 0.5 + 2 * chance_error:
        yield Advice(
            f"A signature of all genes does not clearly beat chance on held-out samples: its AUC is {auc:.2f}, where "
            "0.5 is chance and 1 is perfect. Do not rely on its predictions."
        )
        return
    text = (
        f"A signature of all genes tells held-out cases from controls with an AUC of {auc:.2f}, where 0.5 is "
        "chance and 1 is perfect. A batch tied to the label would raise that too, so test it in another cohort:"
    )
    yield Advice(text, validation_command(findings.run))
