from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import genonorm as gn
from genonorm._support.messages import held_warnings
from genonorm.pl._style import abridged
from tests.pl.drawn import legend_names, render, tick_names
from tests.tl.test_sample_qc import study


def shown(ax):
    texts = [*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels()]
    return [text for text in texts if text.get_visible() and text.get_text()]


@pytest.mark.parametrize("shape", [(20, 300), (40, 10)])
def test_pca_is_the_svd_of_the_most_variable_genes(shape, ax):
    adata = study(*shape)
    chosen = adata.X[:, np.argsort(-adata.X.var(axis=0))[:50]]
    u, s, _ = np.linalg.svd(chosen - chosen.mean(axis=0), full_matrices=False)
    points = gn.pl.pca(adata, components=(1, 3), n_genes=50, ax=ax).collections[0].get_offsets()
    assert_allclose(np.sort(np.abs(points), axis=0), np.sort(np.abs(u * s)[:, [0, 2]], axis=0), atol=1e-8)
    assert ax.get_ylabel() == f"Component 3 ({s[2] ** 2 / np.sum(s**2):.0%} of the variance)"
    with pytest.raises(ValueError, match="no component 60"):
        gn.pl.pca(adata, components=(1, 60), ax=ax)


def test_pca_reads_dask_and_says_who_is_not_drawn(ax):
    array = pytest.importorskip("dask.array")
    adata = study()
    adata.X[2] = np.nan
    expected = gn.pl.pca(adata, ax=ax).collections[0].get_offsets()
    assert "'s2'" in ax.get_title("left")
    adata.X = array.from_array(adata.X, chunks=(10, 200))
    assert_allclose(gn.pl.pca(adata, ax=ax).collections[1].get_offsets(), expected)


@pytest.mark.parametrize(
    ("name", "checked"),
    [
        ("pca", False),
        ("densities", True),
        ("rle", False),
        ("kinship", False),
        ("heatmap", True),
        ("gene", True),
    ],
)
def test_neighbouring_outliers_are_named_and_no_names_collide(name, checked, ax):
    adata = study(80, 200)
    adata.X[10:14] += np.random.default_rng(1).normal(0, 1.5, (4, 200))
    with held_warnings():
        gn.tl.kinship(adata)
        if checked:
            gn.tl.sample_qc(adata)
    genes = {"gene": ["g0"], "heatmap": [list(adata.var_names[:30])]}.get(name, [])
    getattr(gn.pl, name)(adata, *genes, ax=ax).figure.draw_without_rendering()
    assert {f"s{row} (outlier)" for row in range(10, 14)} <= {text.get_text() for text in shown(ax)}
    boxes = [Text.get_window_extent(text) for text in shown(ax) if text.get_text()[0] in "sg"]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_key_shows_whole_names(ax):
    adata = study()
    classes = ["ER+ Breast Cancer or ER- Breast Cancer", "histologically normal, ER- patient, untreated"]
    adata.obs["specimen"] = classes * 12
    gn.pl.densities(adata, color="specimen", ax=ax)
    assert [name.replace("\n", " ") for name in legend_names(ax)] == classes
    assert ax.get_xlabel() == "log2 expression"


def test_long_sample_names_keep_what_tells_them_apart():
    names = [f"12_13_02_U133A_Mer_Latin_Square_Expt{k}_R1.CEL.gz" for k in (6, 61)]
    assert abridged(names) == ["…Expt6…", "…Expt61…"]
    hard = [a * 30 + b + a * 30 for a in "xy" for b in "12"]
    assert len(set(abridged(hard))) == 4


def test_gene_takes_a_symbols_highest_probe_and_joins_pairs(ax):
    adata = study(12, 200)
    adata.X[:, 7] += 20
    adata.var["symbol"] = ["ABL1"] * 3 + [None] * 4 + ["X /// ABL1"] + [None] * 192
    adata.obs["patient"] = np.arange(12) % 6
    *_, medians, lines, points = gn.pl.gene(adata, "abl1", paired="patient", ax=ax).collections
    assert_allclose(points.get_offsets()[:, 1], adata.X[:, 7])
    assert_allclose(points.get_offsets()[:, 0].round(), adata.obs["case"])
    assert_allclose(
        [line[0, 1] for line in medians.get_segments()], np.median(adata.X[:, 7].reshape(2, 6), axis=1)
    )
    assert_allclose([line[:, 1] for line in lines.get_segments()], adata.X[:, 7].reshape(2, 6).T)
    assert (ax.get_title("left"), tick_names(ax.xaxis)) == ("X /// ABL1 (g7)", ["False\n(6)", "True\n(6)"])
    with pytest.raises(KeyError, match="no gene 'ABL'"):
        gn.pl.gene(adata, "ABL", ax=ax)


def test_heatmap_shows_z_scores_by_class(ax):
    adata = study(12, 200)
    adata.obs["case"] = np.arange(12) % 2 == 0
    adata.X[:, 3] = 1.0
    image = render(gn.pl.heatmap(adata, ["g5", "G1", "g3"], ax=ax)).images[0].get_array()
    order = np.r_[1:12:2, 0:12:2]
    assert_allclose(image[:2], stats.zscore(adata.X[order][:, [5, 1]], ddof=1).T)
    assert_allclose(image[2], 0)
    assert (tick_names(ax.yaxis), tick_names(ax.xaxis)) == (["g5", "g1", "g3"], list(adata.obs_names[order]))


def test_heatmap_takes_a_tests_leading_genes_and_samples(ax):
    adata = study(12, 200)
    adata.X[6:, [4, 9]] += [-5, 3]
    adata.obs["case"] = [None, *["no"] * 5, *["yes"] * 6]
    gn.tl.differential(adata, positive="yes", n_factors=0)
    gn.pl.heatmap(adata, n_genes=2, ax=ax)
    assert (tick_names(ax.yaxis), legend_names(ax), len(tick_names(ax.xaxis))) == (
        ["g9", "g4"],
        ["no", "yes"],
        11,
    )
