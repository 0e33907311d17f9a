"""Between an AnnData of new samples and a fitted model: what `tl.predict` and `evaluate.validate` share."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.special import log_ndtr, ndtr
from sklearn.utils.validation import check_is_fitted

from ..._annotation.gene_names import UnknownGenesError
from ..._design.covariates import covariate_table
from ..._numerics.centring import centre
from ..._numerics.digests import Digest, digest, recognised
from ..._numerics.signature.scoring import floored_sd
from ..._support.errors import InputError
from ..._support.matrix import Matrix, gene_positions
from ..._support.messages import examples, note, warn
from ...models._selector.base import Selector, predictor_of, sources_of
from ...models._signature import sample_fitness as fitness
from ...models._signature.base import BaseSignature
from ..gene_names import gene_names
from ..records import Record
from ..studies import gene_symbols
from ..values.genes import ALLELES, is_genotypes
from ..values.layers import check_samples, has_values, layer_names, places_of, read_layer
from ..values.lineage import read_prepared
from .selectors import cross_kinship

_MANY_BLANK = 0.2
_UNSEEN_ALLELE = "0"  # PLINK's mark for an allele that no sample in the file carries


def selector_provenance(adata: AnnData, model: Selector, record: Record) -> dict[str, Any]:
    """What scoring needs to know of the data that a selector was fitted on, as far as they are still here."""
    layer = record.get("layer")
    facts = {"layer": layer, "label": record["label"], "positive": record["positive"]}
    genes = places_of(adata.var_names, model.feature_names_in_)
    rows = places_of(adata.obs_names, record["samples"])
    if (genes < 0).any():
        return facts
    if is_genotypes(adata):
        facts["alleles"] = adata.var[ALLELES].to_numpy(str)[genes]
    if has_values(adata, layer) and (rows >= 0).all():
        training = read_layer(adata, layer).take(rows).with_genes(model.feature_names_in_)
        facts["digest"] = digest(training.values, model.gene_scale()[0])
    return facts


def score(
    adata: AnnData, model: Any, layer: str | None, align: str | None, step: str
) -> tuple[fitness.Scores, str | None]:
    """The samples' scores, and the layer that was read."""
    if not isinstance(model, Selector | BaseSignature):
        raise InputError(
            f"{step} needs a fitted selector or signature, not {type(model).__name__}.",
            "Get one with get.model(adata, 'signature') or load_model; for a normaliser, use pp.apply.",
        )
    check_is_fitted(model)
    check_samples(adata)
    fitness.check_align(align)
    fitted_on, plainly_x = _fitted_layer(model), layer == "X" and "X" not in layer_names(adata)
    if layer is None and fitted_on in layer_names(adata):
        layer = fitted_on
        note(f"The layer {layer!r} is read, as it was when the model was fitted.", "For X, pass {layer:X}.")
    elif layer is None and fitted_on is not None:
        cause = f"The model was fitted on the layer {fitted_on!r}, which these samples lack, so X is read."
        how = "Make it as it was made then, with pp.log2 or pp.apply; if X holds such values, pass {layer:X}."
        # To a model that ranks each sample, a logarithm or a library size makes no difference.
        note(cause) if isinstance(model, BaseSignature) and model.target_.size else warn(cause, how)
    matrix = read_layer(adata, None) if plainly_x else read_prepared(adata, layer)
    layer = None if plainly_x else layer
    used = np.arange(matrix.shape[1])
    if isinstance(model, BaseSignature):
        scores = model.assess(matrix, align=align, symbols=_symbols_for(model, adata))
    else:
        scores = _selector_scores(adata, model, matrix := model.matched(matrix), align)
        used = np.flatnonzero(model.gene_scale()[1])
    scores.trained_on[adata.obs_names.isin(model.provenance.get("accessions", ()))] = True
    blank = np.isnan(np.asarray(matrix.values[:, used[fitness.judged_genes(len(used))]])).mean(axis=1)
    if (patchy := adata.obs_names[(blank > _MANY_BLANK) & (scores.reasons == "")]).size:
        warn(
            f"The samples {examples(patchy, 10)} lack over {_MANY_BLANK:.0%} of their values. If the blanks are the "
            "faint genes, every other rank is shifted, so take their probabilities as rough."
        )
    return scores, layer


def _fitted_layer(model: Selector | BaseSignature) -> str | None:
    """A selector saved without its provenance tells its layer only by the recipe of its own kinship."""
    if isinstance(model, BaseSignature) or "label" in model.provenance:
        return model.provenance.get("layer")
    return next((source.recipe.get("layer") for source in sources_of(model) if source.from_x), None)


def _selector_scores(adata: AnnData, model: Selector, matrix: Matrix, align: str | None) -> fitness.Scores:
    matrix, recoded = _with_the_same_alleles(adata, model, matrix)
    trained_on = recognised(matrix.values, _digest(model))
    means, scales = model.gene_scale()
    varying = np.flatnonzero(scales)
    some = varying[fitness.judged_genes(len(varying))]
    values, sds = np.asarray(matrix.values[:, some]), 1 / scales[some]

    typical = fitness.typical_correlation(means[some], sds**2)
    reference = fitness.Reference(means[some], None if align else sds, typical)
    genotypes = bool(np.isin(values[~np.isnan(values)], (0, 1, 2)).all())  # rare variants are nearly all 0
    reasons = fitness.judge(values, reference, most_tied=1.0 if genotypes else 0.95)
    if not genotypes and not matrix.lazy:
        reasons[_lacks_selected_genes(model, matrix.values, varying) & (reasons == "")] = fitness.KEY_GENES
    fit = np.flatnonzero(reasons == "")
    matrix = matrix if len(fit) == adata.n_obs else matrix.take(fit)
    if align:
        fitness.announce_alignment(len(fit), adata.n_obs, None)
        matrix = _aligned(matrix.in_memory("Align fewer samples."), means, scales)
    fitness.warn_of_unfit(adata.obs_names, reasons, "They get no probability.")

    distances, n_training = (values[fit] - means[some]) / sds, len(predictor_of(model).dual)
    shift = fitness.check_shift(distances, adata.obs_names[fit], n_training, bool(align))
    z = np.full(adata.n_obs, np.nan)
    if fit.size:
        covariates = covariate_table(adata.obs, names := model.covariate_names()).set_axis(names, axis=1)
        others = [source for source in sources_of(model) if not source.from_x]
        kernels = [cross_kinship(adata, model, source, matrix, fit) for source in others]
        z[fit] = model.decision_function(matrix, kernels=kernels, covariates=covariates.iloc[fit])
    facts = {"genes": len(means), "genes_found": len(means), "genes_by_symbol": 0, "weight_found": 1.0}
    facts |= shift | {"alleles_recoded": recoded}
    return fitness.Scores(log_ndtr(z) - log_ndtr(-z), ndtr(z), reasons, trained_on, facts)


def _lacks_selected_genes(model: Selector, values: np.ndarray, varying: np.ndarray) -> np.ndarray:
    (means, scales), values = model.gene_scale(), values[:, varying]
    drop = fitness.drops(values, values, means[varying], 1 / scales[varying])
    return fitness.lacks_key_genes(np.isnan(values), drop, model.coef_[varying])


def _digest(model: Selector) -> Digest:
    if "digest" in model.provenance:
        return dict(model.provenance["digest"])
    training = next((source.training for source in sources_of(model) if source.from_x), None)
    return {} if training is None else digest(training, model.gene_scale()[0])


def _aligned(matrix: Matrix, means: np.ndarray, scales: np.ndarray) -> Matrix:
    block = matrix.values.astype(np.float64)
    spread = floored_sd(centre(block).variances)
    fitted = floored_sd(np.divide(1, scales**2, np.zeros(len(scales)), where=scales > 0))
    return replace(matrix, values=means + block * fitted / spread)


def _symbols_for(model: BaseSignature, adata: AnnData) -> np.ndarray:
    """As they are given or as they are today, whichever the model knows more of."""
    choices, known = [gene_symbols(adata)], set(model.symbols_) - {""}
    if known and not set(adata.var_names).issuperset(getattr(model, "feature_names_in_", ())):
        with suppress(UnknownGenesError):
            choices.append(gene_names(adata).symbol)
    return max(choices, key=lambda symbols: len(known.intersection(symbols)))


def _with_the_same_alleles(adata: AnnData, model: Selector, matrix: Matrix) -> tuple[Matrix, int]:
    """PLINK counts the allele that is rarer in each file, so two files often count opposite ones."""
    fitted = model.provenance.get("alleles")
    if fitted is None or matrix.genes is None or not is_genotypes(adata):
        if fitted is not None or is_genotypes(adata):
            side = "The model does" if fitted is None else "The new samples do"
            warn(
                f"{side} not say which allele each of the {matrix.shape[1]:,} variants counts, so a swapped "
                "one cannot be recoded, and would reverse its effect.",
                "Read genotypes with io.read_plink, and take the model with get.model from the data it was fitted on.",
            )
        return matrix, 0
    given = adata.var[ALLELES].to_numpy(str)[gene_positions(adata.var_names, matrix.genes)]
    fitted = np.asarray(fitted, str)
    same, swapped = (
        ((fitted == alleles) | (fitted == _UNSEEN_ALLELE) | (alleles == _UNSEEN_ALLELE)).all(axis=1)
        for alleles in (given, given[:, ::-1])
    )
    if (others := matrix.genes[~same & ~swapped]).size:
        raise InputError(
            f"The variants {examples(others)} have other alleles than the model was fitted on.",
            "Put the new genotypes on the training samples' strand and genome build.",
        )
    if same.all():
        return matrix, 0
    if not matrix.lazy and ((matrix.values < 0) | (matrix.values > 2)).any():
        raise InputError(
            f"The variants {examples(matrix.genes[~same])} count the other allele, and these values are not "
            "counts from 0 to 2, so they cannot be recoded.",
            "Recode the genotypes before transforming them.",
        )
    count = int(np.sum(~same))
    note(f"{count:,} variant(s) count the other allele, and are recoded as in training.")
    return replace(matrix, values=np.where(same, matrix.values, 2 - matrix.values)), count
