"""Taking new samples through the steps that a saved run recorded, up to one of its predictors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anndata import AnnData
from pandas.api.types import is_numeric_dtype

from .. import get, pp
from .._store.fingerprints import require_current
from .._store.records import Record, find_record
from .._store.runs import RUN, SELECTOR, SIGNATURE, drop_results, read_run
from .._store.values.genes import is_genotypes
from .._store.values.lineage import TAKE_LOGS, ancestry, made_by
from .._store.values.probes import has_probes
from .._store.values.scale import has_own_scale
from .._support.columns import find_column
from .._support.errors import InputError
from .._support.levels import level_names, matching
from .._support.messages import examples, note, require_choice
from .new_scale import logged_like, require_same_range

_KEYS = {"signature": SIGNATURE, "selector": SELECTOR}


@dataclass(frozen=True)
class NewCohort:
    adata: AnnData
    layer: str | None  # what the model reads
    model: Any
    study: AnnData
    record: Record  # of the step that fitted the model
    inputs: list[Path]


def replay(study: AnnData, key: str, new: AnnData, scale: str, missing: Any, inputs: list[Path]) -> NewCohort:
    """`new` is changed."""
    record, fitted = find_record(study, key) or {}, get.model(study, key)
    in_rows, in_columns = (names.isin(study.var_names).sum() for names in (new.obs_names, new.var_names))
    if in_rows > new.n_vars + in_columns:
        raise InputError(
            f"The new samples, such as {examples(new.obs_names, 3)}, have the names of the run's genes.",
            "If the table has a row for each sample, pass {genes_in:columns}.",
        )
    drop_results(new)
    new.var = new.var.drop(columns="expressed", errors="ignore")
    steps = ancestry(study, record.get("layer"))
    if (start := next(iter(steps.values()), record).get("layer")) is not None:
        raise InputError(f"The run's layer {start!r} was not made by genonorm, so it cannot be repeated.")
    if key == SELECTOR:
        _spell_columns_alike(new, study, record)
    layer = _through(new, study, steps, scale, missing, travels=key == SIGNATURE)
    return NewCohort(new, layer, fitted, study, record, inputs)


def predictor(study: AnnData, model: str | None) -> str:
    """The key of the model that is asked for."""
    if model is None:
        model = "signature" if find_record(study, SIGNATURE) else "selector"
    require_choice("model", model, _KEYS)
    records = filter(None, (find_record(study, key) for key in _KEYS.values()))
    if all("numbers" in record for record in records):  # the mixed model of a number only tests
        raise InputError(
            "This result holds no predictor.",
            "A run has one for survival, or for two classes of a {label}, unless it is given {tests_only}.",
        )
    if find_record(study, _KEYS[model]) is None:
        raise InputError(f"This result holds no {model}.", "Leave out {model}.")
    note(f"Predicting with the run's {model}.")
    require_current(study, _KEYS[model], values_only=True)
    return _KEYS[model]


def _through(
    new: AnnData, study: AnnData, steps: dict[str, Record], scale: str, missing: Any, *, travels: bool
) -> str | None:
    """Make the layer of `new` that corresponds to the last of `steps`. A signature `travels` to other platforms."""
    from_probes = "pp.rma" in map(made_by, steps.values())
    wanted, given = _measurement(study, from_probes), _measurement(new, has_probes(new))
    if wanted != given and (not travels or "genotypes" in (wanted, given)):
        raise InputError(f"The run was made from {wanted}, and the new samples are {given}. Give {wanted}.")

    layer, steps = None, dict(steps)
    if not has_own_scale(new, scale):
        logged = next((key for key in list(steps)[:1] if made_by(steps[key]) in TAKE_LOGS), None)
        steps.pop(logged or "", None)
        layer = logged_like(new, study, logged, scale, missing)
        if not steps and not travels:
            require_same_range(new, layer, study, logged)
    elif travels and has_probes(new) and not _has_frozen_rma(new, study, steps):
        note(
            "The run has no frozen RMA for this chip, so RMA is fitted on the new arrays, and each affects the rest."
        )
        steps = {key: record for key, record in steps.items() if made_by(record) not in TAKE_LOGS}
        pp.rma(new)
        layer = "rma"
    for key, record in steps.items():
        if made_by(record) == "pp.log2":
            pp.log2(new, floor=record["params"].get("floor"), layer=layer, key_added=key)
        else:
            pp.apply(new, get.model(study, key), layer=layer, key_added=key)
        layer = key
    return layer


def _has_frozen_rma(new: AnnData, study: AnnData, steps: dict[str, Record]) -> bool:
    """For this chip and layout, whichever of its probe sets either side has kept."""
    frozen = (get.model(study, key) for key, record in steps.items() if made_by(record) == "pp.rma")
    return any(model.checksum == new.uns.get("probes", {}).get("checksum") for model in frozen)


def _measurement(adata: AnnData, probes: bool) -> str:
    return "genotypes" if is_genotypes(adata) else "CEL files" if probes else "summarised expression values"


def _spell_columns_alike(new: AnnData, study: AnnData, record: Record) -> None:
    """Give the new samples the columns that the selector adjusts for, named and spelled as in the run."""
    recipes = [study.uns[key]["recipe"] for key in record["params"]["kinship"] if find_record(study, key)]
    needed = [*record["params"]["covariates"], *(name for each in recipes for name in each.get("obs", ()))]
    asked = {name.casefold() for name in read_run(study).options.get("batch", ())}
    for name in (recipe["obs"][0] for recipe in recipes if recipe["kind"] == "group" and RUN in study.uns):
        if name.casefold() not in asked and find_column(new.obs, name) is None:
            new.obs[name] = None  # the run found this batch or person by itself, so it counts as a new one
    found = {str(name): find_column(new.obs, str(name)) for name in needed}
    if absent := [name for name, column in found.items() if column is None]:
        raise InputError(
            f"The run adjusted for {examples(absent, 20)}, which the new samples lack.",
            "Give a sample sheet with those columns with {samples}. A batch may be a new one, or empty if it is not "
            "known.",
        )
    for name, column in found.items():
        values, levels = new.obs[column], set(level_names(study.obs[name]))
        if not (is_numeric_dtype(values) and is_numeric_dtype(study.obs[name])):
            # A sheet's spellings are unified within it, so the run's "Female" may be this one's "female".
            values = [matching(level, levels) or level or None for level in level_names(values)]
        new.obs[name] = values
