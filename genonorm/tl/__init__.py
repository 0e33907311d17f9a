"""Finding the genes associated with a phenotype, and predicting it."""

from ._correlated_probit import correlated_probit
from ._kinship import kinship
from ._predict import predict
from ._stability import stability_selection

__all__ = ["correlated_probit", "kinship", "predict", "stability_selection"]
