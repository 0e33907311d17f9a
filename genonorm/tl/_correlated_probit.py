"""The step that finds the genes associated with the phenotype."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.outcomes import Number, Outcome, TwoClasses
from .._numerics.folds import CV, folds_for
from .._numerics.mixed.ep.covariance import is_low_rank
from .._numerics.pvalues import qvalues, two_sided
from .._store.fingerprints import fingerprint, of_genes
from .._store.records import Record, new_record
from .._store.results.gene_tables import BEYOND_KINSHIP, Columns, store_gene_table
from .._store.results.kinships import DEFAULT_KEY, selector_recipes, sources_read
from .._store.results.selectors import STEP, read_training
from .._store.samples.design import ObsDesign, read_design
from .._store.samples.labels import label_column, training_rows
from .._store.samples.repeats import groups_to_use, holds_pairs
from .._store.values.layers import check_key, store, writable
from .._store.values.lineage import read_prepared
from .._support.errors import InputError
from .._support.messages import examples, note
from .._support.parameters import Seed, as_names, as_seed
from ..models import CorrelatedProbit
from ..models._selector.base import fit_tested, settings_of
from ..models._selector.confounding import FDR
from ..models._selector.gene_test import GeneTest, score_genes
from ..models._selector.training import SOURCE, Training
from ..models._state import plain
from ._kinship import compute
from ._selector_advice import (
    describe_correction,
    kinship_of_repeats,
    point_to_pairs,
    warn_if_labels_reused,
    warn_if_too_few_samples,
)

_MANY_SAMPLES = 4000


def correlated_probit(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    numeric: bool | None = None,
    ranks: bool | None = None,
    kinship: str | Sequence[str] | None = DEFAULT_KEY,
    lambda0: float = 1.0,
    lambda1: float | Sequence[float | None] | None = None,
    structure: bool = True,
    covariates: str | Sequence[str] = (),
    paired: str | None = None,
    predictor: bool = True,
    alpha: float | None = None,
    n_genes: int | None = None,
    solver: str = "newton",
    cv: CV = 5,
    groups: str | ArrayLike | None = None,
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    key_added: str = "correlated_probit",
    copy: bool = False,
) -> AnnData | None:
    """Test each gene against the phenotype once the kinship is accounted for, and fit a sparse predictor.

    The model is ``y = sign(Z b + X w + e)`` with ``e ~ N(0, lambda0 I + sum lambda1 K)``. A number is fitted
    without the sign, by the linear mixed model, and has no predictor. Read the result with
    :func:`genonorm.get.top_genes`.

    Parameters
    ----------
    adata
        Samples by genes, normalised and on a log scale. A Dask array is read in blocks of genes.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``. A sample with a
        missing label is not fitted on.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1.
    numeric
        Whether the label is a number. `None` decides as :func:`differential` does: a few whole numbers are classes.
    ranks
        Whether to test a number by its ranks. `None` does so, and says so, if it is skewed or has outliers.
    kinship
        A key of obsp, several, or `None` for plain sparse probit. A missing ``"kinship"`` is computed first.
    lambda1
        One weight per kinship; `None` estimates it. A linear kinship with a weight of 0 still corrects, for
        its leading axes, unless `structure` is `False`. For no correction, pass ``kinship=None``.
    lambda0, structure, alpha, n_genes, solver, cv, rng
        See :class:`~genonorm.models.CorrelatedProbit`. `alpha` is the predictor's penalty, and no significance
        level: it changes no test.
    covariates
        Numeric or categorical obs columns, fitted without a penalty. Numbers are quantities, so make batch
        codes categories first, with ``astype("category")``.
    paired
        An obs column, such as the patient, within whose groups cases are compared with controls. A group may
        hold any number of samples. It stays in one fold, and the predictor does not need it for a new sample.
    predictor
        `False` gives the gene tests alone, which is several times faster. ``coef`` is then NaN, and there is no
        model to predict with or to run stability selection on.
    groups
        An obs column, such as the patient, whose samples are repeats. They stay in one fold, and they are pairs
        if they hold both classes, or else share a kinship, unless `lambda1` is given. `None` looks for repeats,
        and ``"none"`` does not.
    train
        A boolean obs column or a mask: fit on these samples only.
    layer, key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes the gene table, ``varm[key_added]``, and ``uns[key_added]``, which holds the
    fitted ``model``, the ``weights`` that the tests gave each kinship, and how many genes are ``listed`` with and
    without them; also ``obsp["kinship"]`` and ``uns["kinship"]`` if they were computed here. A gene that is not
    expressed, or was constant before normalisation, is not tested.

    Warns
    -----
    ConfoundingWarning
        When the phenotype cannot be told from a main axis of the kinship.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.correlated_probit(adata, "bcr_abl", predictor=False)
    >>> gn.get.top_genes(adata, fdr=0.1)["symbol"].tolist()
    ['ABL1', 'ABL1', 'ABL1']
    """
    matrix = read_prepared(adata, layer)
    check_key(adata, key_added, slot="varm")
    groups = groups_to_use(adata, groups, [label := label_column(adata, label)], layer, paired)
    if paired is None and isinstance(groups, str) and holds_pairs(adata, groups, [label]):
        paired = groups
    design = read_design(adata, label, positive, covariates, paired, groups, train=train, numeric=numeric)
    keys = as_names(kinship)
    _check_kinships(keys, key_added, lambda1)
    model = CorrelatedProbit(
        lambda0=lambda0,
        lambda1=lambda1,
        structure=structure,
        alpha=alpha,
        n_genes=n_genes,
        solver=solver,
        cv=cv,
        rng=as_seed(rng),
    )
    settings, recipes = settings_of(model), selector_recipes(adata, keys, layer)
    recipes += (added := kinship_of_repeats(adata, design, recipes) if lambda1 is None else [])
    if design.is_number:
        settings, predictor = replace(settings, linear_weights=None), False
        if ranks is None and (ranks := design.has_long_tail()):
            cause = f"{label!r} is skewed or has outliers, so the mixed model tests its ranks."
            note(cause, "To test its values, pass {ranks:False}.", run_remedy="")
        design = design.ranked() if ranks else design
    if predictor and alpha is None and n_genes is None and isinstance(cv, int):
        folds_for(cv, design.signs, 0, design.fold_groups)  # refuses early any groups that leave no folds
    if makes_default := DEFAULT_KEY in keys and DEFAULT_KEY not in adata.obsp:
        check_key(adata, DEFAULT_KEY, slot="obsp")
    training = read_training(adata, matrix, layer, design.rows, recipes, design).checked(matrix)
    warn_if_labels_reused(adata, layer, design)
    point_to_pairs(design, training.sources)

    test = score_genes(training, settings)
    describe_correction(test, training.sources)
    warn_if_too_few_samples(test, design)
    if predictor:
        model.set_params(linear_kinship=any(source.from_x for source in training.sources))
        fit_tested(model, training, test, matrix, np.array([False, True]))
        fitted: Record = {"model": model.to_state()}
    else:
        fitted = {"genes": adata.var_names, "kinships": SOURCE.dump_each(training.sources)}
    if design.is_number:
        fitted |= {"numbers": design.outcome, "ranks": bool(ranks)}

    record = _record(adata, layer, design, training, test, lambda0) | plain(fitted)
    chances = two_sided(test.z)
    table = pd.DataFrame({"z": test.z, "pvalue": chances, "qvalue": qvalues(chances)}, adata.var_names)
    table["coef"] = model.coef_ if predictor else np.nan
    table = table.assign(z_unadjusted=test.z_unadjusted, confounding=test.confounding, stability=np.nan)
    made = {recipe["key"]: compute(adata, recipe, design.rows) for recipe in added}
    if makes_default:
        made |= _default_kinship(adata, training, keys.index(DEFAULT_KEY), train)
    out, steps = writable(adata, copy=copy), {BEYOND_KINSHIP: Columns("z", unadjusted="z_unadjusted")}
    store_gene_table(out, key_added, table, record, steps, copy=False)
    for key, (values, made_by) in made.items():
        store(out, "obsp", key, values, made_by, copy=False)
    return out if copy else None


def _check_kinships(keys: list[str], key_added: str, lambda1: object) -> None:
    if len(set(keys)) < len(keys) or key_added in keys:
        raise InputError(f"The kinships {examples(keys)} and key_added={key_added!r} must all differ.")
    if lambda1 is not None and len(keys) > 1 and np.isscalar(lambda1):
        raise InputError(
            f"lambda1 has 1 weight for {len(keys)} kinships.", "Give one for each; None estimates it."
        )


def _default_kinship(
    adata: AnnData, training: Training, number: int, train: Any
) -> dict[str, tuple[np.ndarray, Record]]:
    genes = training.genes
    if adata.n_obs > _MANY_SAMPLES and is_low_rank(len(genes.varying), len(genes.rows)):
        note(
            f"The kinship of {adata.n_obs:,} samples was used without forming it. tl.kinship stores it in obsp."
        )
        return {}
    built = training.kinships[number] if len(genes.rows) == adata.n_obs else None
    return {DEFAULT_KEY: compute(adata, training.sources[number].recipe, training_rows(adata, train), built)}


def _record(
    adata: AnnData, layer: str | None, design: ObsDesign, training: Training, test: GeneTest, lambda0: float
) -> Record:
    recipes = [source.recipe for source in training.sources]
    label, weights = design.label, test.null.weights
    keys = np.array([recipe["key"] for recipe in recipes], str)
    layers, columns, obsp = sources_read(recipes)
    outcome: Outcome = Number(name=label.column, column=label.column)
    classes: Record = {}
    if not design.is_number:
        outcome = TwoClasses.of(label.source, label.positive, label.negative)
        classes = {"positive": label.positive, "negative": label.negative, "is_positive": label.is_positive}
    return new_record(
        STEP,
        layer=layer,
        label=label.column,
        outcome=outcome.as_record(),
        samples=adata.obs_names[design.rows],
        pairs=design.pairs,
        groups=design.groups,
        left_out=np.flatnonzero(training.genes.scales == 0),
        gaussian=training.gaussian,
        params={
            "kinship": keys,
            "covariates": np.array(design.covariates.columns, str),
            "paired": design.paired_column,
            "groups": design.groups_column,
            "lambda0": lambda0,
        },
        weights={"kinship": keys, "weight": weights[:, 0], "structure": weights[:, 1]},
        listed={"fdr": FDR, "corrected": test.counts.corrected, "uncorrected": test.counts.uncorrected},
        confounded=test.confounded,
        converged=bool(test.null.posterior.converged),
        checksums={"layer": of_genes(training.genes)},
        read=fingerprint(adata, [layer, *layers], [*design.columns, *columns], rows=design.rows, obsp=obsp),
        **classes,
    )
