"""scikit-learn's own checks."""

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

from genonorm import models

ESTIMATORS = [
    models.QuantileNormalizer(),
    models.RMA(),
    models.Suquan(alpha=0.1),
    models.CorrelatedProbit(alpha=0.3),
    models.SparseProbit(alpha=0.3),
    models.GPClassifier(),
    models.LMMLasso(alpha=0.3),
]

# The only exceptions. The pickle checks put NaN in two-gene samples, which leaves nothing to rank;
# and RMA's background needs a chip's worth of probes, where the checks have a handful.
REFUSALS = [((models.QuantileNormalizer, models.Suquan), "fewer than two values"), (models.RMA, "background")]


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' toy data are confounded, or hold no signal
@pytest.mark.parametrize(
    ("estimator", "check"),
    [pair for estimator in ESTIMATORS for pair in estimator_checks_generator(estimator, mark=None)],
    ids=lambda value: getattr(value, "func", type(value)).__name__,
)
@pytest.mark.slow
def test_scikit_learn_check(estimator, check):
    try:
        check(estimator)
    except (ValueError, AssertionError) as error:
        refusal = next((text for kind, text in REFUSALS if isinstance(estimator, kind)), None)
        if refusal is None or refusal not in f"{error} {error.__cause__} {error.__context__}":
            raise
        pytest.xfail(f"the check's toy data are rightly refused: {refusal}")
