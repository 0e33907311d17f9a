"""What a result means, in plain words, and what to run next."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .._numerics.pvalues import qvalues
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL
from .._store.runs import SIGNATURE
from .commands import command, validation_command
from .confounders import kinship_weights
from .findings import Findings
from .rendering import Paragraph, advice
from .words import agreeing, counted

_LOOSER_FDR = 0.25
_WIDE = 1.1  # times the spread of statistics that chance gives
_SMALL_SHARE = 0.1  # of the comparison that the factors explain
_LONG_LIST, _FEW_HOLD = 100, 0.1


def why_empty(findings: Findings) -> Paragraph:
    """Why a list is empty, and the one thing most worth trying."""
    run, chosen = findings.run, findings.list
    if run.list_step != "auto" and (counts := chosen.passed.sum()).any():
        text = f"That step is stricter than these data can meet. The step '{counts.idxmax()}' lists {counts.max():,}:"
        return advice(text, command(run, [("list", str(counts.idxmax()))]))
    if run.min_log2fc and findings.outcome.is_signed:
        text = f"No {findings.noun} is shown to change by that much. To test for a change of any size:"
        return advice(text, command(run, [("min_log2fc", None)]))
    text = (
        f"None stands out from what chance gives among {counted(findings.genes['pvalue'].count(), findings.noun)}. "
        f"That does not show that there is no difference: {len(findings.rows):,} samples may be too few to see it. "
    )
    if run.fdr < _LOOSER_FDR and (n_loose := int((findings.genes["qvalue"] <= _LOOSER_FDR).sum())):
        text += f"At a rate of {_LOOSER_FDR}, where one in four would be false, {n_loose:,} would be listed:"
        return advice(text, command(run, [("fdr", str(_LOOSER_FDR))]))
    fields = [field for field in findings.factors.get("follows", ()) if _is_unused(findings, field)]
    text += "If the samples come in pairs or batches that you have not named, naming them removes noise:"
    return advice(text, command(run, [_naming(findings, fields[0]) if fields else ("batch", "ITS_COLUMN")]))


def rests_on_a_pattern(findings: Findings) -> bool:
    """Whether a long list falls away once factors that are tied to the comparison are allowed for."""
    chosen = findings.list
    if chosen.name != DIFFERS or BEYOND_FACTORS not in chosen.passed or chosen.listed.sum() < _LONG_LIST:
        return False
    is_tied = findings.record().get("label_share", 0) >= _SMALL_SHARE
    return bool(is_tied and chosen.passed[BEYOND_FACTORS][chosen.listed].mean() < _FEW_HOLD)


def readings(findings: Findings) -> list[Paragraph]:
    """What the later steps say of the list, and how well all genes predict."""
    tellers = {BEYOND_FACTORS: _factors, BEYOND_KINSHIP: _kinship, OWN_SIGNAL: _signals}
    told = [item for step in findings.list.passed if step in tellers for item in tellers[step](findings)]
    return told if findings.whole else [*told, *_signature(findings)]


def _is_unused(findings: Findings, field: str) -> bool:
    used = [column["name"] for column in findings.record()["read"]["columns"].values()]
    return bool(field) and field not in used and not field.startswith("qc_")


def _naming(findings: Findings, field: str) -> tuple[str, str]:
    return "covariates" if pd.api.types.is_numeric_dtype(findings.adata.obs[field]) else "batch", field


def _factors(findings: Findings) -> Iterator[Paragraph]:
    before, after = findings.list.passed[[DIFFERS, BEYOND_FACTORS]].sum()
    if not before or after >= before / 2:
        return
    record, factors = findings.record(), findings.factors
    if record["inflation"] > _WIDE:
        yield advice(
            f"Given any hidden factors, the statistics of most {findings.noun}s are {record['inflation']:.1f} times "
            "as wide as chance gives, as when very many respond. The second step passes only those that stand out "
            "from that, so failing it does not make one false."
        )
    if factors.empty:
        return
    text = (
        f"{counted(len(factors), 'hidden factor')} {agreeing(len(factors), 'explain')} "
        f"{record['label_share']:.0%} of the comparison. Such factors are ways in which samples also differ within a "
        "class, and may be biology or a batch."
    )
    strongest = factors.loc[factors["label_correlation"].abs().idxmax()]
    if record["label_share"] >= _SMALL_SHARE and _is_unused(findings, field := strongest["follows"]):
        text += f" The one most tied to it follows the column {field!r}. If that is a nuisance, name it:"
        yield advice(text, command(findings.run, [_naming(findings, field)]))
    else:
        yield advice(text)


def _kinship(findings: Findings) -> Iterator[Paragraph]:
    if findings.list.passed[BEYOND_KINSHIP].any() or not kinship_weights(findings).get(None):
        return
    plain = 2 * ndtr(-findings.genes["z_unadjusted"].abs().to_numpy())
    if n_plain := int((qvalues(plain) <= findings.run.fdr).sum()):
        yield advice(
            f"Nothing holds beyond the kinship, which is built from all {findings.noun}s and so absorbs any "
            f"difference that moves many of them; without it, that test passes {n_plain:,}. This does not refute "
            "the earlier steps."
        )


def _signals(findings: Findings) -> Iterator[Paragraph]:
    signals, passed = findings.signals, findings.list.passed
    if signals is not None and passed[OWN_SIGNAL].any():
        each = [
            f"{name}, probability {'above 0.99' if p > 0.99 else f'{p:.2f}'}"
            for name, p in signals[["name", "probability"]].to_numpy()
        ]
        yield advice(
            f"{counted(len(signals), 'signal')}: {'; '.join(each)}. This is not proof of cause, and it assumes that "
            f"only a few {findings.noun}s have an effect."
        )
    elif passed[BEYOND_KINSHIP].any():
        yield advice(
            "No one signal stands out beyond the kinship, as is usual when many have a small effect."
        )


def _signature(findings: Findings) -> Iterator[Paragraph]:
    record = findings.record(SIGNATURE)
    is_prognostic = "cv_concordance" in record
    if not np.isfinite(score := record.get("cv_concordance" if is_prognostic else "cv_auc", np.nan)):
        return
    if is_prognostic:
        model, does, measure = "A risk score from", "orders held-out patients by survival", "a concordance"
        chance_error = np.sqrt(1 / (9 * findings.record()["n_events"]))
    else:
        model, does, measure = "A signature of", "tells held-out cases from controls", "an AUC"
        n_controls, n_cases = map(len, findings.compared_classes.values())
        chance_error = np.sqrt((n_cases + n_controls + 1) / (12 * n_cases * n_controls))
    measure += f" of {score:.2f}, where 0.5 is chance and 1 is perfect"
    if score < 0.5 + 2 * chance_error:
        text = f"{model} all genes does not clearly beat chance on held-out samples: it has {measure}."
        yield advice(f"{text} Do not rely on its predictions.")
    else:
        text = f"{model} all genes {does} with {measure}. An unrecorded batch would raise that too, so test it in"
        yield advice(f"{text} another cohort:", validation_command(findings.run, survival=is_prognostic))
