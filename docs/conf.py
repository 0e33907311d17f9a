"""Sphinx settings. The vignettes are executed; set GENONORM_QUICK=1 for their quick mode."""

import shutil
from pathlib import Path

import genonorm

project = "genonorm"
author = copyright = "The genonorm developers"
release = genonorm.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "conf.py"]
html_theme = "furo"
html_title = "genonorm"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = -1
nb_execution_raise_on_error = True
nb_merge_streams = True

autodoc_typehints = "none"
napoleon_use_rtype = False
napoleon_use_ivar = True

# Sphinx reads only its own folder.
_docs = Path(__file__).parent
shutil.copytree(
    _docs.parent / "vignettes",
    _docs / "vignettes",
    dirs_exist_ok=True,
    ignore=shutil.ignore_patterns("*.toml", ".*"),
)
