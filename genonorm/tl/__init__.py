"""Finding the genes associated with a phenotype, and predicting it."""

from ._correlated_probit import correlated_probit
from ._differential import differential
from ._kinship import kinship
from ._pathways import pathways
from ._posterior import posterior
from ._predict import predict
from ._sample_qc import sample_qc
from ._signature import signature
from ._stability import stability_selection
from ._survival import survival

__all__ = [
    "correlated_probit",
    "differential",
    "kinship",
    "pathways",
    "posterior",
    "predict",
    "sample_qc",
    "signature",
    "stability_selection",
    "survival",
]
