import numpy as np
import pytest
from sklearn import model_selection as ms

from genonorm._numerics.folds import folds_for

Y, GROUPS = np.tile([-1.0, 1.0], 12), np.arange(24) // 2


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (ms.LeaveOneOut(), None),
        (ms.KFold(3), GROUPS),
        (ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0), None),
        (ms.GroupKFold(3), GROUPS),
        (ms.LeaveOneGroupOut(), GROUPS),
        (ms.PredefinedSplit(np.arange(24) % 3), None),
    ],
)
def test_a_splitter_gives_its_own_folds(splitter, groups):
    expected = list(splitter.split(Y, Y, groups if "Group" in repr(splitter) else None))
    np.testing.assert_equal(folds_for(splitter, Y, 0, groups), expected)
    np.testing.assert_equal(folds_for(expected, Y, 0, groups), expected)


@pytest.mark.parametrize(
    ("cv", "groups", "cause"),
    [
        (ms.LeaveOneOut(), GROUPS, "would leak"),
        (ms.GroupKFold(3), None, "groups"),
        ([(np.arange(24), np.arange(3))], None, "would leak"),
        ([(Y > 0, Y < 0)], None, "one class"),
        ([([0, 1], [99])], None, "cannot split"),
        ([], None, "nothing out"),
        ("five", None, "whole number"),
        (1, None, "at least 2"),
    ],
)
def test_unfit_folds(cv, groups, cause):
    with pytest.raises(ValueError, match=cause):
        folds_for(cv, Y, 0, groups)
