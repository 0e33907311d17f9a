import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import genonorm as gn

HEAVY = {"matplotlib", "numba", "GEOparse", "statsmodels", "dask", "sklearn", "pooch", "rdata"}


def run(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True, **options
    ).stdout


def test_heavy_libraries_load_on_first_use():
    code = "import sys, anndata; old = set(sys.modules); import genonorm.io; print(*set(sys.modules) - old)"
    loaded = set(run(code).split())
    assert "genonorm.io" in loaded
    assert not HEAVY & loaded


@pytest.mark.slow
def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # Files in the place of the cache folders stop even root, whom permissions would not.
    package = shutil.copytree(
        Path(gn.__file__).parent, tmp_path / "genonorm", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (package / "_numerics" / "ranks" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    code = "import genonorm as gn; model = gn.models.QuantileNormalizer()\n"
    code += "print(gn.__file__, model.fit_transform([[1, 2], [6, 3]]).tolist())"
    assert (
        run(code, cwd=tmp_path, env=os.environ | homes)
        == f"{package / '__init__.py'} [[2.0, 4.0], [4.0, 2.0]]\n"
    )
