"""Between an AnnData and a selector: what it is fitted on, and what it needs to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._matrix import Matrix
from .._messages import examples
from .._numerics.genes import Genes
from .._numerics.kinships import Cross, GroupKinship, Kinship, LinearKinship, RbfKinship
from ..models._selector import Selector
from .kinships import Recipe, build, linear_data, obs_data, users_kinship
from .labels import column
from .layers import describe, read_layer
from .records import Record, read_record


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
        entry = {"own": own, "same_layer": same_layer, "recipe": recipe}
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


def read_table(adata: AnnData, key: str) -> pd.DataFrame:
    """A copy of the selector's gene table, in the order of var."""
    read_record(adata, key, "tl.correlated_probit")
    if key not in adata.varm:
        raise KeyError(f"The gene table varm[{key!r}] has been removed. Run tl.correlated_probit again.")
    return pd.DataFrame(adata.varm[key], copy=True)


def fitted_samples(adata: AnnData, record: Record, key: str) -> np.ndarray:
    rows = adata.obs_names.get_indexer(record["samples"])
    if (absent := record["samples"][rows < 0]).size:
        raise ValueError(
            f"{len(absent):,} of the samples that {key!r} was fitted on are no longer here, such as "
            f"{examples(absent)}. Do this before subsetting, or fit again."
        )
    return rows


def fitted_matrix(adata: AnnData, model: Selector, record: Record, key: str) -> tuple[Matrix, np.ndarray]:
    """The selector's layer with the fitted genes, and the fitted rows, once they are seen to be unchanged."""
    matrix = read_layer(adata, record.get("layer")).with_genes(model.feature_names_in_)
    rows = fitted_samples(adata, record, key)
    _require_unchanged(matrix, rows, record["checksums"]["selector"], record.get("layer"), key)
    return matrix, rows


def checksum(values: Any, rows: np.ndarray) -> np.ndarray:
    """One number per sample, from a few of its genes."""
    some = np.unique(np.linspace(0, values.shape[1] - 1, 64).astype(int))
    return np.nan_to_num(np.asarray(values[:, some], float)[rows]) @ np.sqrt(np.arange(2.0, len(some) + 2))


def checksums(inputs: Inputs) -> dict[str, np.ndarray]:
    """For the selector's layer, and by number for each linear kinship from other data."""
    sources = {"selector": inputs.genes} | {
        str(number): kinship.genes
        for number, kinship in enumerate(inputs.kinships)
        if isinstance(kinship, LinearKinship) and kinship.genes is not inputs.genes
    }
    return {name: checksum(genes.values, genes.rows) for name, genes in sources.items()}


def _require_unchanged(
    matrix: Matrix, rows: np.ndarray, then: np.ndarray, layer: str | None, key: str
) -> None:
    if not np.allclose(checksum(matrix.values, rows), then, rtol=1e-6, atol=1e-6 * np.abs(then).max()):
        raise ValueError(f"{describe(layer)} has changed since {key!r} was fitted on it. Fit it again.")


def attach_training(adata: AnnData, model: Selector, record: Record, key: str) -> None:
    """Give a model restored from uns the training matrices of its linear kinships."""
    for number, entry in model._kinships.items():
        if entry["own"]:
            matrix, rows = fitted_matrix(adata, model, record, key)
        elif entry["recipe"]["kind"] == "linear":
            layer = entry["recipe"].get("layer")
            matrix, rows = _linear_matrix(adata, model, entry, layer), fitted_samples(adata, record, key)
            _require_unchanged(matrix, rows, record["checksums"][number], layer, key)
        else:
            continue
        entry["training"] = matrix.values[rows]


def _linear_matrix(adata: AnnData, model: Selector, entry: dict[str, Any], layer: str | None) -> Matrix:
    recipe = {"genes": model.feature_names_in_} | entry["recipe"]
    return linear_data(read_layer(adata, layer), recipe)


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
            pairs.append(_given_pair(adata, recipe, training))
        else:
            kinship = GroupKinship(training) if recipe["kind"] == "group" else RbfKinship(training)
            pairs.append(kinship.cross(obs_data(adata, recipe, everyone)))
    return pairs


def _given_pair(adata: AnnData, recipe: Recipe, training: np.ndarray) -> Cross:
    rows = adata.obs_names.get_indexer(training)
    if recipe["key"] not in adata.obsp or (rows < 0).any():
        raise ValueError(
            f"The model was fitted with your own matrix, obsp[{recipe['key']!r}]. To predict, give an AnnData "
            "that holds both the training and the new samples, with their kinship under that key."
        )
    return users_kinship(adata, recipe["key"]).on(rows).cross(np.arange(adata.n_obs))
