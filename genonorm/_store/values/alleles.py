"""Making new genotypes count the alleles that a selector's training samples counted."""

import numpy as np
from anndata import AnnData

from ..._support.errors import InputError
from ..._support.matrix import Matrix, gene_positions
from ..._support.messages import examples, note, warn
from ...models._selector.base import Selector
from .genes import ALLELES, is_genotypes

_UNSEEN_ALLELE = "0"  # PLINK's mark for an allele that no sample in the file carries


def with_the_same_alleles(adata: AnnData, model: Selector, matrix: Matrix) -> tuple[Matrix, int]:
    """PLINK counts the allele that is rarer in each file, so two files often count opposite ones."""
    fitted = model.provenance.get("alleles")
    if fitted is None or matrix.genes is None or not is_genotypes(adata):
        if fitted is not None or is_genotypes(adata):
            _warn_of_unknown_alleles(model, matrix)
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
    note(f"{np.count_nonzero(~same):,} variant(s) count the other allele, and are recoded as in training.")
    return Matrix(np.where(same, matrix.values, 2 - matrix.values), matrix.samples, matrix.genes), int(
        (~same).sum()
    )


def _warn_of_unknown_alleles(model: Selector, matrix: Matrix) -> None:
    side = "The new samples do" if "alleles" in model.provenance else "The model does"
    warn(
        f"{side} not say which allele each of the {matrix.shape[1]:,} variants counts, so a swapped one cannot "
        "be recoded, and would reverse its effect.",
        "Read genotypes with io.read_plink, and take the model with get.model from the data it was fitted on.",
    )
