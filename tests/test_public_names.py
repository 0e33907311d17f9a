import pytest

import genonorm as gn


@pytest.mark.parametrize("name", ["io", "datasets", "pp", "tl", "get", "evaluate", "pl", "models", "errors"])
def test_modules_show_only_their_public_names(name):
    module = getattr(gn, name)
    assert {key for key in vars(module) if not key.startswith("_")} == set(module.__all__)
