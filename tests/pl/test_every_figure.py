import subprocess
import sys

import anndata as ad
import joblib
import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import genonorm as gn
from tests.pl.drawn import render

FIGURES = [
    name
    for name in gn.pl.__all__
    if name
    not in ("comparison", "forest", "kaplan_meier", "pathway", "pathways", "roc", "signals", "survival")
]
BY_SAMPLE = ["densities", "rle", "kinship", "pca"]
NOT_MATH = r"_$\oops{$"


def draw(name, adata, ax, **options):
    return getattr(gn.pl, name)(adata, *["gene0"] * (name == "gene"), ax=ax, **options)


def contents(adata):
    slots = (adata.layers, adata.obsp, adata.uns)
    tables = [table.to_csv() for table in (adata.obs, adata.var, *adata.varm.values())]
    return joblib.hash([adata.X, tables, *map(dict, slots)])


def pixels(name, adata):
    figure = Figure(dpi=40)
    draw(name, adata, figure.add_subplot())
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return bytes(canvas.buffer_rgba())


@pytest.mark.parametrize("name", FIGURES)
def test_it_labels_the_given_axes_and_changes_nothing_else(name, fitted, ax):
    before, settings = contents(fitted), matplotlib.rcParams.copy()
    assert draw(name, fitted, ax) is ax
    assert ax.has_data() and ax.get_xlabel() and ax.get_ylabel()
    assert contents(fitted) == before
    assert dict.__eq__(matplotlib.rcParams, settings)  # RcParams' own == would pick a backend


@pytest.mark.slow
def test_a_saved_result_gives_the_same_pictures(fitted, tmp_path):
    fitted.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert [name for name in FIGURES if pixels(name, saved) != pixels(name, fitted)] == []


@pytest.mark.parametrize("name", [*BY_SAMPLE, "volcano", "ma", "heatmap", "confounding", "path", "stability"])
@pytest.mark.slow
def test_a_users_text_is_shown_as_it_is(name, fitted, ax):
    fitted.var["symbol"], options = NOT_MATH, {}
    if name in BY_SAMPLE:
        fitted = fitted[:6].copy()
        fitted.obs_names = [f"{NOT_MATH}{number}" for number in range(6)]
        fitted.obs[NOT_MATH], options = [NOT_MATH, "plain"] * 3, {"color": NOT_MATH}
    render(getattr(gn.pl, name)(fitted, ax=ax, **options))
    assert sum(text.get_text().startswith(NOT_MATH) for text in ax.findobj(Text)) >= 2


@pytest.mark.parametrize(
    "name", [name for name in FIGURES if name not in ("densities", "rle", "pca", "gene")]
)
def test_a_missing_step_is_named(name, ax):
    step = {"target": "pp.suquan", "kinship": "tl.kinship"}.get(name, "tl.correlated_probit")
    with pytest.raises(KeyError, match=f"Run {step}"):
        getattr(gn.pl, name)(gn.datasets.simulate_confounded(10, 10), ax=ax)


@pytest.mark.slow
def test_pyplot_loads_only_for_a_new_figure():
    script = """
import sys, matplotlib, genonorm as gn
from matplotlib.figure import Figure
matplotlib.use("agg")
adata = gn.datasets.simulate_confounded(10, 10)
gn.pl.rle(adata, color="confounder", ax=Figure().add_subplot())
print("matplotlib.pyplot" in sys.modules)
print(gn.pl.rle(adata).figure is sys.modules["matplotlib.pyplot"].gcf())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]
