"""Finding the recorded sex, and the genes that can contradict it."""

import re

import numpy as np
import pandas as pd

from .._numerics.quality.sex import infer_sex
from .._store.values.layers import placed
from .._support.columns import column, words
from .._support.errors import InputError
from .._support.levels import level_names
from .._support.messages import examples, note, warn
from ._qc_checks import Findings, Panel

XIST, _SEXES = "XIST", ["female", "male"]
# Older symbols, then Ensembl and Entrez ids, of human and mouse. All but XIST lie on the Y chromosome.
_MARKERS = {
    XIST: "ENSG00000229807 7503 ENSMUSG00000086503 213742",
    "RPS4Y1": "RPS4Y ENSG00000129824 6192",
    "DDX3Y": "DBY ENSG00000067048 8653 ENSMUSG00000069045 26900",
    "KDM5D": "JARID1D SMCY ENSG00000012817 8284 ENSMUSG00000056673 20592",
    "EIF1AY": "ENSG00000198692 9086",
    "UTY": "ENSG00000183878 7404 ENSMUSG00000068457 22290",
    "USP9Y": "ENSG00000114374 8287",
    "EIF2S3Y": "ENSMUSG00000069049 26908",
}
_GENE_OF = {name: gene for gene, names in _MARKERS.items() for name in (gene, *names.split())}
_IDS = "|".join(_GENE_OF)
# One of a cell's several names, with or without a version. "XIST-AS1" is another gene.
_MARKER = re.compile(rf"(?<![^\0\s/|,;:_])({_IDS})(?:\.\d+)?(?=[\0\s/|,;]|_[A-Z]|$)")
_NAMING_COLUMN = re.compile(r"symbol|gene.?(name|id)|entrez|ensembl|^gene$", re.IGNORECASE)
_MALE = "m male man men boy xy h hombre homme masculin masculino männlich"
_FEMALE = "f female woman women w girl xx mujer femme féminin femenino feminino weiblich"
_WORDS = dict.fromkeys(_MALE.split(), 1.0) | dict.fromkeys(_FEMALE.split(), 0.0)


def sex_genes(var: pd.DataFrame) -> pd.Series:
    """The gene that each marker probe measures, indexed by its position."""
    sources = [values for name, values in var.items() if _NAMING_COLUMN.search(str(name))]
    found: dict[int, str] = {}
    for names, is_index in [*((values, False) for values in sources), (var.index, True)]:
        if is_index and found:  # the names are then probes', and a probe's number is no Entrez id
            break
        text = "\0".join(map(str, names.tolist())).upper()
        line, start = 0, 0
        for match in _MARKER.finditer(text):
            line, start = line + text.count("\0", start, match.start()), match.start()
            found.setdefault(line, _GENE_OF[match[1]])
    return pd.Series(found, dtype=object).sort_index()


def sex_column(obs: pd.DataFrame, sex: str | bool) -> str | None:
    """The column that was named, or else the first whose name says that it holds the sex."""
    if not isinstance(sex, bool):
        named_column = column(obs, sex)
        if not _is_sex(values := level_names(named_column)):
            raise InputError(
                f"The column {sex!r} holds {examples(sorted(set(values) - {''})) or 'nothing'}, which is not a sex.",
                "Give {sex} a column of male and female, M and F, or two numbers.",
            )
        return str(named_column.name)
    named = [name for name in obs if {"sex", "gender"} & set(words(name))] if sex else []
    named.sort(key=lambda name: len(words(name)))
    return next((name for name in named if _is_sex(level_names(column(obs, name)))), None)


def check_sex(
    found: Findings, panel: Panel, genes: pd.Series, values: pd.Series | None, *, asked: bool
) -> bool:
    """Read each sample's sex from its genes, and flag those whose recorded `values` differ. Whether that was done."""
    rows, names = found.usable, genes.to_numpy()
    seen = infer_sex(panel.markers[rows].astype(float), names, names != XIST, panel.floors[rows])
    if np.isnan(inferred := placed(seen, rows, len(rows))).all():
        if values is not None:
            why = "XIST and the Y genes do not divide the samples in two, as when all are of one sex"
            why = why if any(names != XIST) else "no Y gene was found by symbol, Ensembl id or Entrez id"
            (warn if asked else note)(f"The sex in {values.name!r} was not checked: {why}.")
        return False
    found.measures["qc_sex"] = pd.Categorical.from_codes(np.nan_to_num(inferred, nan=-1).astype(int), _SEXES)
    if values is None:
        return False
    cause = f"The sex in {values.name!r} is checked against {', '.join(sorted(set(names)))}."
    remedy = "To check another column pass {sex}, and to check none, {sex:False}."
    note(cause, remedy, run_remedy="To check another column, or none, pass {sex}.")
    for row in np.flatnonzero(_recorded_sex(level_names(values), str(values.name), inferred) == 1 - inferred):
        said, looks = _SEXES[1 - int(inferred[row])], _SEXES[int(inferred[row])]
        found.flag(row, f"wrong sex: it is recorded as {said}, but its X and Y genes look {looks}")
    return True


def _recorded_sex(values: np.ndarray, name: str, inferred: np.ndarray) -> np.ndarray:
    """1 for male, 0 for female, else NaN. Numbers follow no one convention, so they are read as most samples fit."""
    if not np.isnan(recorded := _from_words(values)).all():
        return recorded
    codes = _codes(values)
    recorded = np.where(np.isin(values, codes), values == codes[-1], np.nan)
    if np.sum(recorded == inferred) < np.sum(1 - recorded == inferred):
        recorded, codes = 1 - recorded, codes[::-1]
    note(f"In {name!r}, {codes[-1]} is taken as male and {codes[0]} as female, which fits most samples.")
    return recorded


def _from_words(values: np.ndarray) -> np.ndarray:
    """GEO writes "Sex: F" where a field has no name of its own."""
    texts = [value.rpartition(":")[2].strip(" .").lower() for value in values]
    meanings = _WORDS | {"m": 0.0} if "h" in texts and "f" not in texts else _WORDS  # hombre and mujer
    return np.array([meanings.get(text, np.nan) for text in texts])


def _codes(values: np.ndarray) -> list[str]:
    """PLINK writes 0 for an unknown sex, beside 1 and 2."""
    present = {value for value in values if value.lower() in ("0", "1", "2", "true", "false")}
    return sorted(present - {"0"} if len(present) == 3 else present)


def _is_sex(values: np.ndarray) -> bool:
    return not np.isnan(_from_words(values)).all() or (len(_codes(values)) == 2 and len(set(values)) <= 4)
