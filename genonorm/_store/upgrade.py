"""The one place that knows older formats. What they lack is derived as they are read, and they are left as they were.

Version 1 has no typed outcome, class codes or standard errors. Its earliest records also lack a description of
their table, the controls' name and the kinships' weights. Model files are laid out alike in both versions.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from .._design.outcomes import AnyDifference, Number, Outcome, TwoClasses
from .._support.levels import level_names
from ..models._state import FORMAT_VERSION, check_format

_WITH_OUTCOME = ("tl.differential", "tl.correlated_probit", "tl.signature")
_SCORE_TEST = {"beyond_kinship": {"statistic": "z", "unadjusted": "z_unadjusted"}}
_SLOPE = "the change per unit of "


def upgraded_record(adata: AnnData, key: str | None, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with today's entries. It keeps its version, which tells `upgraded_table` what its table lacks."""
    check_format(record := dict(stored), f"uns[{key!r}]")
    if record["format_version"] == FORMAT_VERSION or record["step"] not in _WITH_OUTCOME:
        return record
    if "label" in record:
        record.setdefault("negative", _controls(adata, record))
    if record["step"] == "tl.correlated_probit":
        record.setdefault("steps", _SCORE_TEST)
        if "weights" not in record:
            record["weights"] = _kinship_weights(record)
    if record["step"] == "tl.differential":
        record = _classes(adata, record) | record
    return {"outcome": _outcome(adata, record).as_record()} | record


def upgraded_table(table: pd.DataFrame, record: Mapping[str, Any]) -> pd.DataFrame:
    if record["format_version"] == FORMAT_VERSION or record["step"] != "tl.differential":
        return table
    added: dict[str, pd.Series] = {}
    for ending in (ending for ending in ("", "_factors") if f"t{ending}" in table):
        effect, t, pvalue = (table[name + ending] for name in ("log2fc", "t", "pvalue"))
        se, df = effect / t, _degrees_of_freedom(t, pvalue)
        half = se * special.stdtrit(df, 0.975)
        columns = {"se": se, "ci_low": effect - half, "ci_high": effect + half, "df": df + 0 * se}
        added |= {name + ending: values for name, values in columns.items() if name + ending not in table}
    return table.assign(**added)


def upgraded_warning(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's warning, which version 1 stored without its kind."""
    is_of_flags = re.match(r"[\d,]+ of the [\d,]+ samples (is|are) flagged", stored["text"])
    return {"kind": "FlaggedSamplesWarning" if is_of_flags else "DataWarning", **stored}


def _degrees_of_freedom(t: pd.Series, pvalue: pd.Series) -> float:
    """Those that give the largest t its p-value: the far tail tells them best."""
    if (sizes := t.abs()[pvalue > 1e-300].dropna()).empty:
        return np.nan
    return float(np.fmin(special.stdtridf(pvalue[sizes.index].min() / 2, -sizes.max()), 1e9))


def _controls(adata: AnnData, record: Mapping[str, Any]) -> str:
    others = set(_levels(adata, record["label"], record)) - {"", record["positive"]}
    return others.pop() if len(others) == 1 else "the rest"


def _levels(adata: AnnData, column: str | None, record: Mapping[str, Any]) -> np.ndarray:
    """Of the samples that were fitted. One that is gone, or whose column is, has none."""
    values = adata.obs[column] if column in adata.obs else pd.Series(index=adata.obs_names, dtype=object)
    return level_names(values[~values.index.duplicated()].reindex(record["samples"]))


def _kinship_weights(record: Mapping[str, Any]) -> dict[str, np.ndarray]:
    model = record["model"]
    return {
        "kinship": record["params"]["kinship"],
        "weight": model["fitted"]["lambda1_"] / model["params"]["lambda0"],
        "structure": model["fitted"]["structure_weight_"],
    }


def _classes(adata: AnnData, record: Mapping[str, Any]) -> dict[str, np.ndarray]:
    if "label" in record:
        names, codes = [record["negative"], record["positive"]], record["is_positive"]
    else:
        levels = _levels(adata, record.get("classes"), record)
        names = sorted(set(levels) - {""})
        codes = pd.Index(names, dtype=object).get_indexer(levels)
    return {"class_names": np.array(names, object), "class_codes": codes.astype(int)} if names else {}


def _outcome(adata: AnnData, record: Mapping[str, Any]) -> Outcome:
    if "label" in record:
        pooled = adata.uns.get("label_source", {})
        column = pooled["column"] if pooled.get("label") == record["label"] else record["label"]
        return TwoClasses.of(column, record["positive"], record["negative"])
    contrast, column = record["contrast"], record.get("classes", "")
    if record["test"] == "F":
        return AnyDifference(name=contrast, column=column)
    if contrast.startswith(_SLOPE):
        name = contrast.removeprefix(_SLOPE)
        return Number(name=name, column=name if name in adata.obs else "")
    sides = contrast.removeprefix(f"{column}[").removesuffix("]").split(f"] - {column}[")
    if len(sides) == 2 and set(sides) <= set(record.get("class_names", ())):
        return TwoClasses.of(column, *sides)
    return Outcome(name=contrast, column=column)
