"""``genonorm predict``: new patients go through the steps that a saved run recorded."""

import logging
from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get, tl
from .._store.records import Record, find_record
from .._support.levels import level_names
from .._support.messages import examples
from ._analysis import SELECTOR
from ._h5ad import read_h5ad
from ._inputs import has_probes, input_files, load
from ._outputs import check_outputs, require_ending, write_outputs
from ._phenotype import matching
from ._replay import replay
from ._run import FILES, RESULT
from ._tables import TABLE_ENDINGS, write_table

_log = logging.getLogger(__name__)


def predict(options: Namespace) -> str:
    saved = options.run / RESULT if options.run.is_dir() else options.run
    if not saved.is_file():
        raise FileNotFoundError(
            f"{saved} does not exist. Give the folder that genonorm run wrote, then INPUT."
        )
    inputs = [saved, *(saved.with_name(name) for name in FILES), *input_files(options)]
    if options.out is not None:
        require_ending(options.out, TABLE_ENDINGS)
        check_outputs(options.out.parent, [options.out.name], inputs)
    study = read_h5ad(saved)
    if (record := find_record(study, SELECTOR)) is None:
        raise ValueError(
            f"{saved} holds no fitted model. Give the folder that genonorm run wrote, then INPUT."
        )

    new = load(options)
    new = _bare(new, _needed_columns(new, study, record))
    layer = replay(new, study, record.get("layer"), options.scale)
    tl.predict(new, get.model(study, SELECTOR), layer=layer)
    if (known := new.obs_names.intersection(record["samples"])).size:
        _log.warning(
            "%s have the names of samples that the run was fitted on. If they are those samples, their "
            "probabilities say nothing about accuracy.",
            examples(known),
        )
    table = _predictions(new, study, record)
    if options.out is not None:
        write_outputs(options.out.parent, {options.out.name: partial(write_table, table)})
    _log.info("The probability that %s is %s:", record["label"], record["positive"])
    return table.to_string(index=False, float_format="{:.4f}".format)


def _needed_columns(new: AnnData, study: AnnData, record: Record) -> pd.DataFrame:
    recipes = [study.uns[key]["recipe"] for key in record["params"]["kinship"] if find_record(study, key)]
    needed = [
        *record["params"]["covariates"],
        *(name for recipe in recipes for name in recipe.get("obs", ())),
    ]
    found = {str(name): matching(name, new.obs.columns) for name in needed}
    if absent := [name for name, column in found.items() if column is None]:
        raise ValueError(
            f"The run adjusted for {examples(absent, 20)}, which the new samples lack. Give a sample sheet with "
            "those columns with --samples. A batch may be a new one, or empty if it is not known."
        )
    columns = {name: _spelled_as(new.obs[column], study.obs[name]) for name, column in found.items()}
    return pd.DataFrame(columns, index=new.obs_names)


def _spelled_as(values: pd.Series, known: pd.Series) -> pd.Series:
    """A sheet's spellings are unified within it, so the run's "Female" may be this one's "female"."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    levels = set(level_names(known))
    return pd.Series(
        [matching(level, levels) or level or None for level in level_names(values)], values.index
    )


def _bare(new: AnnData, obs: pd.DataFrame) -> AnnData:
    """The measurements without any earlier results, whose keys could stand in the way."""
    uns = {"probes": new.uns["probes"]} if "probes" in new.uns else None
    obsm = {"probes": new.obsm["probes"]} if has_probes(new) else None
    return AnnData(new.X, obs=obs, var=new.var, obsm=obsm, uns=uns)


def _predictions(new: AnnData, study: AnnData, record: Record) -> pd.DataFrame:
    control = record["samples"][~np.asarray(record["is_positive"])][:1]
    negative = level_names(study.obs.loc[control, record["label"]])[0]
    probability = new.obs["prediction"].to_numpy()
    predicted = np.where(probability > 0.5, record["positive"], negative)
    return pd.DataFrame({"sample": new.obs_names, "probability": probability, "predicted": predicted})
