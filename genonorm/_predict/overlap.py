"""Training samples that return in another unit, such as TPM or z-scores, which a model's digest cannot see through."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._store.values.layers import read_layer
from .._support.errors import InputError
from .._support.messages import examples
from .replay import NewCohort

_ACCESSION = r"GSM\d+|[SED]R[RSX]\d+|TCGA-.+"  # names that no other sample in the world has
_FEWEST_SAMPLES, _FEWEST_GENES, _MOST_GENES = 4, 200, 2000
_SAME = 0.8


def refuse_training_samples(new: NewCohort, used: np.ndarray) -> None:
    """Of the samples that are `used`, those with a training sample's name, unless their values say otherwise."""
    shared = new.adata.obs_names[used].intersection(new.record["samples"]).intersection(new.study.obs_names)
    if (known := shared[shared.str.fullmatch(_ACCESSION) | _are_alike(new, shared)]).size:
        raise InputError(
            f"The model was trained on {len(known):,} of these {new.adata.n_obs:,} samples, {examples(known)}, so "
            "they say nothing about its accuracy.",
            "Leave them out, or use another cohort.",
            samples=list(known),
        )


def _are_alike(new: NewCohort, samples: pd.Index) -> np.ndarray:
    """Whether each differs from the rest in the same way in both cohorts, and most so from its namesake."""
    genes = new.adata.var_names.intersection(new.study.var_names)
    if len(samples) < _FEWEST_SAMPLES or len(genes) < _FEWEST_GENES:
        return np.zeros(len(samples), bool)
    genes = genes[:: max(1, len(genes) // _MOST_GENES)]
    correlations = (
        _pattern(new.adata, new.layer, samples, genes)
        @ _pattern(new.study, new.record.get("layer"), samples, genes).T
    )
    own = correlations.diagonal().copy()
    np.fill_diagonal(correlations, -1)
    # A strong class effect makes all of a class alike, so the namesake must stand well clear of the next.
    return np.asarray((own > _SAME) & (3 * (1 - own) < 1 - correlations.max(axis=1)))


def _pattern(adata: AnnData, layer: str | None, samples: pd.Index, genes: pd.Index) -> np.ndarray:
    """Unit rows, once each gene's level and spread and each sample's level are gone."""
    matrix = read_layer(adata, layer).take(adata.obs_names.get_indexer(samples)).with_genes(genes)
    values = pd.DataFrame(np.asarray(matrix.values, float))
    values = (values - values.mean()) / values.std()
    centred = np.nan_to_num(values.sub(values.mean(axis=1), axis=0).to_numpy())
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12))
