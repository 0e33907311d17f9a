import importlib
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real public data, which is not part of the project."""
    folder = os.environ.get("GENONORM_TEST_DATA")
    if not folder:
        pytest.skip("GENONORM_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True)
def _own_cache_and_no_live_sites(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GENONORM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr("genonorm._support.downloads.sleep", lambda seconds: None)
    for mirror in (
        "GENONORM_GEO_URL",
        "GENONORM_GEO_COUNTS_URL",
        "GENONORM_LAYOUT_URL",
        "GENONORM_CIFAR_URL",
    ):
        monkeypatch.setenv(mirror, "http://127.0.0.1:9/")


@pytest.fixture
def with_progress(monkeypatch):
    """Whatever TQDM_DISABLE says."""
    from genonorm._support import messages

    def shown(*arguments, bar=messages._tqdm(), **options):  # noqa: B008
        return bar(*arguments, **{"disable": False} | options)

    monkeypatch.setattr(messages, "_tqdm", lambda: shown)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small run's time, so only the tests of the report draw."""
    importlib.import_module("genonorm.cli._analyses")  # if first imported later, it would keep the stand-in
    monkeypatch.setattr("genonorm._report.drawing.png", lambda *_, **__: b"")
