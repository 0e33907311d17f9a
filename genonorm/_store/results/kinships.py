"""A kinship's recipe, and how it is rebuilt from an AnnData on whichever samples a fit uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._numerics.genes import Genes
from ..._numerics.mixed.kinship.kinds import GivenKinship, GroupKinship, Kinship, LinearKinship, RbfKinship
from ..._support.columns import column, column_names
from ..._support.errors import InputError, NotFoundError
from ..._support.levels import level_names
from ..._support.matrix import Matrix, gene_positions
from ..._support.messages import examples
from ...models._selector.training import given_kinship
from ..fingerprints import has_signature
from ..records import describe, find_record
from ..values.layers import read_layer
from ..values.lineage import testable_genes

# "key" and "kind"; for a linear kinship "layer" and "genes" unless they are X and all; otherwise "obs".
# The kind "given" is a matrix that the user put in obsp.
Recipe = dict[str, Any]

DEFAULT_KEY = "kinship"


def selector_recipes(adata: AnnData, keys: list[str], layer: str | None) -> list[Recipe]:
    """The recipes for a selector that reads `layer`. The default kinship need not have been made yet."""
    default = {"key": DEFAULT_KEY, "kind": "linear"} | ({} if layer is None else {"layer": layer})
    recipes = [
        default if key == DEFAULT_KEY and key not in adata.obsp else _read_recipe(adata, key) for key in keys
    ]
    for recipe in recipes:
        if recipe["key"] == DEFAULT_KEY and recipe["kind"] == "linear" and recipe.get("layer") != layer:
            raise InputError(
                f"obsp['kinship'] was built from {describe(recipe.get('layer'))}, but the selector reads "
                f"{describe(layer)}. Run tl.kinship(adata, layer={layer!r}); or, to mix them on purpose, build the "
                "kinship under another key and pass that as kinship=."
            )
    return recipes


def _stored(adata: AnnData, key: str) -> Any:
    if key not in adata.obsp:
        choices = f" obsp has {examples(list(adata.obsp), 20)}." if len(adata.obsp) else ""
        raise NotFoundError(
            f"There is no kinship {key!r} in obsp. Make it with tl.kinship(key_added={key!r}).{choices}"
        )
    return adata.obsp[key]


def _read_recipe(adata: AnnData, key: str) -> Recipe:
    record, matrix = find_record(adata, key, "obsp"), _stored(adata, key)
    if not record or not isinstance(matrix, np.ndarray):
        return {"key": key, "kind": "given"}
    is_ours = has_signature(matrix, adata.obs_names, record["signature"])
    return {**(record["recipe"] if is_ours else {"kind": "given"}), "key": key}


def linear_data(matrix: Matrix, recipe: Recipe) -> Matrix:
    return matrix.with_genes(recipe["genes"]) if "genes" in recipe else matrix


def obs_data(adata: AnnData, recipe: Recipe, rows: np.ndarray) -> np.ndarray:
    """The names, the groups or the numeric columns of these samples."""
    if recipe["kind"] == "given":
        return adata.obs_names[rows].to_numpy()
    if recipe["kind"] == "group":
        return level_names(column(adata.obs, recipe["obs"][0]))[rows]
    table = adata.obs[list(dict.fromkeys(column_names(adata.obs, recipe["obs"])))].iloc[rows]
    for name, values in table.items():
        if not pd.api.types.is_numeric_dtype(values) and values.notna().any():
            raise InputError(f"kind='rbf' needs numbers, and obs[{name!r}] is not numeric. Try kind='group'.")
    features = table.astype("Float64").to_numpy(float, na_value=np.nan)
    if (infinite := table.index[np.isinf(features).any(axis=1)]).size:
        raise InputError(f"obs {examples(recipe['obs'])} is infinite for samples {examples(infinite)}.")
    return features


def users_kinship(adata: AnnData, key: str) -> GivenKinship:
    return given_kinship(_stored(adata, key), adata.n_obs, f"obsp[{key!r}]")


def sources_read(recipes: Sequence[Recipe]) -> tuple[list[str | None], list[str], list[str]]:
    """The layers, obs columns and obsp keys that these kinships are built from, for a fingerprint."""
    return (
        [recipe.get("layer") for recipe in recipes if recipe["kind"] == "linear"],
        [name for recipe in recipes for name in recipe.get("obs", ())],
        [recipe["key"] for recipe in recipes if recipe["kind"] == "given"],
    )


def build(adata: AnnData, recipe: Recipe, rows: np.ndarray, left_out: np.ndarray | None = None) -> Kinship:
    """A linear kinship leaves out the genes of these numbers, by default those that cannot be tested."""
    if recipe["kind"] == "linear":
        matrix = linear_data(read_layer(adata, recipe.get("layer")), recipe)
        if left_out is None:
            chosen = gene_positions(adata.var_names, pd.Index(recipe.get("genes", adata.var_names)))
            left_out = np.flatnonzero(~testable_genes(adata, recipe.get("layer"), rows)[chosen])
        return LinearKinship(Genes.standardize(matrix.values, rows, left_out))
    if recipe["kind"] == "given":
        return users_kinship(adata, recipe["key"]).subset(rows)
    return of_obs(recipe, obs_data(adata, recipe, rows))


def of_obs(recipe: Recipe, data: np.ndarray) -> GroupKinship | RbfKinship:
    return GroupKinship(data) if recipe["kind"] == "group" else RbfKinship(data)


def full_matrix(adata: AnnData, recipe: Recipe, training: np.ndarray) -> np.ndarray:
    """The kinship of all samples, on the scale of the training samples."""
    everyone = np.arange(adata.n_obs)
    kinship = build(adata, recipe, everyone if recipe["kind"] == "group" else training)
    if isinstance(kinship, LinearKinship):
        if not kinship.genes.varying.size:
            raise InputError("Every gene is constant or missing in these samples, so they have no kinship.")
        return kinship.genes.like(kinship.genes.values).gram() / kinship.n_genes
    if isinstance(kinship, RbfKinship):
        if not Genes.standardize(kinship.samples).varying.size:
            raise InputError(f"obs {examples(recipe['obs'])} is constant or missing, so it gives no kinship.")
        features = obs_data(adata, recipe, everyone)
        return kinship.between(features, features)
    return kinship.covariance.matrix
