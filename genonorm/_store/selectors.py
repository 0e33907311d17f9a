"""Between an AnnData and a selector: what it is fitted on, and what it needs to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.genes import Genes
from .._numerics.mixed.cohort import Cohort
from .._numerics.mixed.kinships import Cross, GroupKinship, Kinship, LinearKinship, RbfKinship
from .._support.matrix import Matrix
from .._support.messages import examples
from ..models._covariates import Encoding
from ..models._selector import Selector
from .checksums import mixed, of_genes, of_kinship, require_unchanged
from .kinships import Recipe, build, linear_data, obs_data, users_kinship
from .labels import column
from .layers import read_layer
from .records import Record, describe


@dataclass(frozen=True)
class Inputs:
    matrix: Matrix
    genes: Genes
    kinships: list[Kinship]
    stored: list[dict[str, Any]]  # becomes the model's `_kinships`
    covariates: pd.DataFrame


def read_inputs(
    adata: AnnData,
    matrix: Matrix,
    layer: str | None,
    rows: np.ndarray,
    recipes: Sequence[Recipe],
    covariates: Any,
) -> Inputs:
    table = covariate_table(adata, covariates).iloc[rows]
    genes = Genes.standardize(matrix.values, rows)
    kinships, stored = [], []
    for recipe in recipes:
        same_layer = recipe["kind"] == "linear" and recipe.get("layer") == layer
        own = same_layer and "genes" not in recipe
        kinships.append(LinearKinship(genes) if own else build(adata, recipe, rows))
        entry = {"own": own, "same_layer": same_layer, "recipe": recipe, "checksum": of_kinship(kinships[-1])}
        if recipe["kind"] == "given":
            entry["training"] = adata.obs_names[rows]
        elif recipe["kind"] != "linear":
            entry["training"] = obs_data(adata, recipe, rows)
        stored.append(entry)  # a linear kinship's training matrix stays in its layer: see `attach_training`
    return Inputs(matrix, genes, kinships, stored, table)


def covariate_table(adata: AnnData, names: Any) -> pd.DataFrame:
    for name in names:
        column(adata.obs, name)
    return adata.obs[list(names)]


def fitted_samples(adata: AnnData, record: Record, key: str) -> np.ndarray:
    rows = adata.obs_names.get_indexer(record["samples"])
    if (absent := record["samples"][rows < 0]).size:
        raise ValueError(
            f"{len(absent):,} of the samples that {key!r} was fitted on are no longer here, such as "
            f"{examples(absent)}. Do this before subsetting, or fit again."
        )
    return rows


def fitted_inputs(adata: AnnData, model: Selector, record: Record, key: str) -> tuple[Cohort, np.ndarray]:
    """What the selector was fitted on, and on which rows, once all of it is seen to be unchanged."""
    layer, rows = record.get("layer"), fitted_samples(adata, record, key)
    matrix = read_layer(adata, layer).with_genes(model.feature_names_in_)
    entries = [model._kinships[str(number)] for number in range(len(model._kinships))]
    recipes = [entry["recipe"] if entry["own"] else _with_genes(entry["recipe"], model) for entry in entries]
    inputs = read_inputs(adata, matrix, layer, rows, recipes, record["params"]["covariates"])
    design = Encoding(**model._predictor["encoding"]).design(inputs.covariates)
    now = input_checksums(inputs, model)
    require_unchanged(now["layer"], record["checksums"]["layer"], describe(layer))
    require_unchanged(now["covariates"], record["checksums"]["covariates"], "A covariate")
    for entry, current in zip(entries, inputs.stored, strict=True):
        _require_same_kinship(current["checksum"], entry)
    return Cohort(inputs.genes, np.where(record["is_positive"], 1.0, -1.0), design, inputs.kinships), rows


def input_checksums(inputs: Inputs, model: Selector) -> dict[str, np.ndarray]:
    design = Encoding(**model._predictor["encoding"]).design(inputs.covariates)
    return {"layer": of_genes(inputs.genes), "covariates": mixed(design)}


def _require_same_kinship(checksum: np.ndarray, entry: dict[str, Any]) -> None:
    recipe = entry["recipe"]
    source = describe(recipe.get("layer")) if recipe["kind"] == "linear" else f"The kinship {recipe['key']!r}"
    require_unchanged(checksum, entry["checksum"], source)


def attach_training(adata: AnnData, model: Selector, record: Record, key: str) -> None:
    """Give a model restored from uns the training matrices of its linear kinships."""
    for entry in model._kinships.values():
        if entry["recipe"]["kind"] == "linear":
            matrix = _linear_matrix(adata, model, entry, entry["recipe"].get("layer"))
            entry["training"] = matrix.values[fitted_samples(adata, record, key)]
            _require_same_kinship(of_genes(Genes.standardize(entry["training"])), entry)


def _with_genes(recipe: Recipe, model: Selector) -> Recipe:
    """A recipe that names no genes means the fitted ones, in the fitted order."""
    return {"genes": model.feature_names_in_} | recipe


def _linear_matrix(adata: AnnData, model: Selector, entry: dict[str, Any], layer: str | None) -> Matrix:
    return linear_data(read_layer(adata, layer), _with_genes(entry["recipe"], model))


def kernel_pairs(adata: AnnData, model: Selector, layer: str | None) -> list[Cross]:
    """These samples' kinship with the training samples, for each kinship that the model cannot build from X."""
    pairs, everyone = [], np.arange(adata.n_obs)
    for number in range(len(model._kinships)):
        entry = model._kinships[str(number)]
        if entry["own"]:
            continue
        if "recipe" not in entry:
            raise ValueError(
                "This model was fitted with kernels=. Call its predict_proba with the same kernels."
            )
        recipe, training = entry["recipe"], entry["training"]
        if recipe["kind"] == "linear":
            new = _linear_matrix(adata, model, entry, layer if entry["same_layer"] else recipe.get("layer"))
            pairs.append(LinearKinship(Genes.standardize(training)).cross((new.values, None)))
        elif recipe["kind"] == "given":
            pairs.append(_given_pair(adata, entry))
        else:
            kinship = GroupKinship(training) if recipe["kind"] == "group" else RbfKinship(training)
            pairs.append(kinship.cross(obs_data(adata, recipe, everyone)))
    return pairs


def _given_pair(adata: AnnData, entry: dict[str, Any]) -> Cross:
    recipe, rows = entry["recipe"], adata.obs_names.get_indexer(entry["training"])
    if recipe["key"] not in adata.obsp or (rows < 0).any():
        raise ValueError(
            f"The model was fitted with your own matrix, obsp[{recipe['key']!r}]. To predict, give an AnnData "
            "that holds both the training and the new samples, with their kinship under that key."
        )
    kinship = users_kinship(adata, recipe["key"]).subset(rows)
    _require_same_kinship(of_kinship(kinship), entry)
    return kinship.cross(np.arange(adata.n_obs))
