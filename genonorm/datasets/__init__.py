"""Published cohorts and simulations, each with its label named in ``uns["label"]``."""

from ._breast import gse1456, gse2034, gse2990, gse4922
from ._cifar import cifar10
from ._leukemia import leukemia
from ._simulate import simulate_confounded, simulate_suquan
from ._tuberculosis import tuberculosis

__all__ = [
    "cifar10",
    "gse1456",
    "gse2034",
    "gse2990",
    "gse4922",
    "leukemia",
    "simulate_confounded",
    "simulate_suquan",
    "tuberculosis",
]
