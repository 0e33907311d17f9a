"""Between an AnnData and a selector: what it is fitted on, what its record gives back, and what it needs to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.covariates import read_covariates
from ..._numerics.genes import Genes
from ..._numerics.mixed.ep.propagation import Problem
from ..._numerics.mixed.kinship.cross_covariance import Cross
from ..._numerics.mixed.kinship.kinds import Kinship, LinearKinship
from ..._support.errors import InputError, StaleResultError
from ..._support.matrix import Matrix, gene_positions
from ..._support.messages import examples
from ...models._base import restore
from ...models._selector.base import Selector, name_classes, predictor_of, set_training_data, sources_of
from ...models._selector.design import Design
from ...models._selector.training import SOURCE, KinshipSource, Training
from ..fingerprints import mixed, of_genes, of_kinship, present_names, require_current, require_unchanged
from ..records import Record, describe, read_record
from ..values.layers import read_layer
from ..values.lineage import testable_genes
from .kinships import Recipe, build, linear_data, obs_data, of_obs, users_kinship

STEP = "tl.correlated_probit"


def read_training(
    adata: AnnData,
    matrix: Matrix,
    layer: str | None,
    rows: np.ndarray,
    recipes: Sequence[Recipe],
    design: Design,
) -> Training:
    untestable = np.flatnonzero(~testable_genes(adata, layer, rows))
    genes, kinships, sources = Genes.standardize(matrix.values, rows, untestable), [], []
    for recipe in recipes:
        same_layer = recipe["kind"] == "linear" and recipe.get("layer") == layer
        from_x = same_layer and "genes" not in recipe
        kinship = _of_genes(adata, genes, recipe) if from_x else build(adata, recipe, rows)
        source = KinshipSource(from_x, recipe=recipe, same_layer=same_layer, checksum=of_kinship(kinship))
        if isinstance(kinship, LinearKinship):  # its training matrix stays in the layer
            source = replace(source, left_out=np.flatnonzero(kinship.genes.scales == 0))
        else:
            source = replace(source, training=obs_data(adata, recipe, rows))
        kinships.append(kinship)
        sources.append(source)
    return Training(genes, design, kinships, sources)


def _of_genes(adata: AnnData, genes: Genes, recipe: Recipe) -> LinearKinship:
    kinship, stored = LinearKinship(genes), adata.obsp.get(recipe["key"])
    return kinship.with_matrix(stored) if isinstance(stored, np.ndarray) else kinship


def fitted_samples(adata: AnnData, record: Record, key: str) -> np.ndarray:
    rows = adata.obs_names.get_indexer(present_names(adata, record, "samples", record["samples"]))
    if (absent := record["samples"][rows < 0]).size:
        raise StaleResultError(
            f"{len(absent):,} of the samples that {key!r} was fitted on are no longer here, such as "
            f"{examples(absent)}.",
            "Do this before subsetting, or fit again.",
        )
    return rows


def stored_predictor(record: Record, key: str) -> Selector:
    """The record's model, without the training matrices that it needs to predict."""
    if "numbers" in record:
        raise InputError(f"{key!r} holds the tests of a number, and only two classes have a predictor.")
    if "model" not in record:
        raise InputError(
            f"{key!r} holds the gene tests alone, without a predictor.",
            "Run tl.correlated_probit again with {predictor:True}.",
            run_remedy="Run again without {tests_only:True}.",
        )
    model: Selector = restore(record["model"], f"uns[{key!r}]")
    return model


def stored_selector(adata: AnnData, record: Record, key: str) -> Selector:
    """The record's model, with the training matrices of its linear kinships and its classes' names."""
    model = stored_predictor(record, key)
    for number, source in enumerate(sources_of(model)):
        if source.recipe["kind"] == "linear":
            values = _linear_matrix(adata, source, model).values[fitted_samples(adata, record, key)]
            _require_same_kinship(replace(source, training=values).linear(), source)
            set_training_data(model, number, values)
    name_classes(model, record["positive"], record.get("negative"))
    return model


@dataclass(frozen=True)
class StoredTraining:
    training: Training
    record: Record
    rows: np.ndarray  # of obs
    positions: np.ndarray  # where each fitted gene is in var


def fitted_genes(record: Record) -> np.ndarray:
    """Under the names that they had then."""
    return record["model"]["fitted"]["feature_names_in_"] if "model" in record else record["genes"]


def stored_training(adata: AnnData, key: str) -> StoredTraining:
    """What a result was fitted on, once all of it is seen to be unchanged."""
    record = read_record(adata, key, STEP)
    require_current(adata, key)
    model = stored_predictor(record, key) if "model" in record else None
    sources = SOURCE.load_each(record["kinships"]) if model is None else sources_of(model)
    names = present_names(adata, record, "genes", fitted_genes(record))
    layer, rows = record.get("layer"), fitted_samples(adata, record, key)
    values = read_layer(adata, layer).with_genes(names).values
    genes = Genes.standardize(values, rows, record.get("left_out", []))
    covariates = read_covariates(adata.obs, record["params"]["covariates"], rows)
    outcome = record["numbers"] if "numbers" in record else record["is_positive"]
    design = Design(outcome, covariates, record.get("pairs"), record.get("groups"))

    # The fingerprint has spoken, but a result of the first release has none, and it never reads a Dask array.
    require_unchanged(of_genes(genes), record["checksums"]["layer"], describe(layer))
    if "covariates" in record["checksums"]:
        require_unchanged(mixed(design.unpaired), record["checksums"]["covariates"], "A covariate")
    kinships: list[Kinship] = []
    for source in sources:
        recipe = {"genes": names} | source.recipe  # one that names no genes means the fitted ones
        if source.from_x:
            kinships.append(_of_genes(adata, genes, recipe))
        else:
            kinships.append(build(adata, recipe, rows, source.left_out))
        _require_same_kinship(kinships[-1], source)
    training = Training(genes, design, kinships, sources, record.get("gaussian", False))
    return StoredTraining(training, record, rows, gene_positions(adata.var_names, pd.Index(names)))


def tested_problem(stored: StoredTraining, key: str) -> tuple[Problem, Genes]:
    """The null model that a result's genes were tested against, and those genes."""
    record, cohort = stored.record, stored.training.for_testing()
    if "model" in record and "pairs" not in record:  # its predictor holds the leading axes
        terms = predictor_of(stored_predictor(record, key)).terms
    else:
        terms = cohort.terms(np.column_stack([record["weights"]["weight"], record["weights"]["structure"]]))
    return cohort.problem(terms), cohort.genes


def cross_kinship(
    adata: AnnData, model: Selector, source: KinshipSource, new: Matrix, rows: np.ndarray
) -> Cross:
    """Of these rows with the training samples. `new` holds their values, as the model is given them."""
    if not (recipe := source.recipe):
        raise InputError(
            "This model was fitted with kernels=.", "Call its predict_proba with the same kernels."
        )
    if recipe["kind"] == "linear":
        matrix = new if source.same_layer else _linear_matrix(adata, source, model).take(rows)
        return source.linear().cross((linear_data(matrix, recipe).values, None))
    if recipe["kind"] != "given":
        return of_obs(recipe, source.training).cross(obs_data(adata, recipe, rows))
    training = adata.obs_names.get_indexer(source.training)
    if recipe["key"] not in adata.obsp or (training < 0).any():
        raise InputError(
            f"The model was fitted with your own matrix, obsp[{recipe['key']!r}].",
            "To predict, give an AnnData that holds both the training and the new samples, with their kinship "
            "under that key.",
        )
    given = users_kinship(adata, recipe["key"]).subset(training)
    _require_same_kinship(given, source)
    return given.cross(rows)


def _require_same_kinship(kinship: Kinship, source: KinshipSource) -> None:
    recipe = source.recipe
    name = describe(recipe.get("layer")) if recipe["kind"] == "linear" else f"The kinship {recipe['key']!r}"
    require_unchanged(of_kinship(kinship), source.checksum, name)


def _linear_matrix(adata: AnnData, source: KinshipSource, model: Selector) -> Matrix:
    genes = source.recipe.get("genes", model.feature_names_in_)
    return read_layer(adata, source.recipe.get("layer")).with_genes(genes)
