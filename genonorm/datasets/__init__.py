"""Published cohorts and simulations, each with its label named in ``uns["label"]``."""

from ._cifar import cifar10
from ._geo_cohorts import gse1456, gse2034, gse2990, gse4922, tuberculosis
from ._leukemia import leukemia
from ._simulate import simulate_confounded, simulate_suquan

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
