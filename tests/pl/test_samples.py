import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import genonorm as gn
from genonorm.pl._coloring import class_colors, color_samples
from genonorm.pl._style import BLUE, VERMILION
from tests import affymetrix_files
from tests.pl.drawn import legend_names, render, tick_names


@pytest.fixture
def shifted():
    """Four normal samples with means 0 to 3, of which the first is half missing."""
    values = np.random.default_rng(0).normal(np.arange(4.0)[:, None], 1, (4, 20_000))
    values[0, ::2] = np.nan
    return ad.AnnData(values, obs=pd.DataFrame({"site": ["y", "x", None, "x"]}, index=list("abcd")))


def test_densities_are_each_samples_own_in_its_groups_colour(shifted, ax):
    (curves,) = gn.pl.densities(shifted, color="site", ax=ax).collections
    patches = ax.get_legend().get_patches()
    key = {name: patch.get_facecolor()[:3] for name, patch in zip(legend_names(ax), patches, strict=True)}
    means = []
    for curve, color in zip(curves.get_segments(), curves.get_colors(), strict=True):
        x, density = curve.T
        means.append(round(np.average(x, weights=density)))
        assert_allclose(density, stats.norm.pdf(x, means[-1]), atol=0.025)
        assert tuple(color[:3]) == key[["y", "x", "missing", "x"][means[-1]]]
    assert (sorted(means), len(set(key.values()))) == ([0, 1, 2, 3], 3)


def test_densities_coincide_after_normalisation(shifted, ax):
    adata = shifted[1:].copy()
    gn.pp.quantile_normalize(adata, target="cauchy")
    first, *others = gn.pl.densities(adata, layer="qn_cauchy", ax=ax).collections[0].get_segments()
    assert_allclose(others, [first, first])
    assert first[:, 1].max() == pytest.approx(1 / np.pi, rel=0.1)  # the tails have not swallowed the peak


def test_rle_shows_the_quantiles_sorted_by_colour(shifted, ax):
    whiskers, boxes, medians = gn.pl.rle(shifted, color="site", ax=ax).collections
    assert tick_names(ax.xaxis) == ["b", "d", "a (failed)", "c"]
    relative = (shifted.X - np.nanmedian(shifted.X, axis=0))[[1, 3, 0, 2]]
    for shapes, levels in ((whiskers, [0.05, 0.95]), (boxes, [0.25, 0.75]), (medians, [0.5, 0.5])):
        heights = [(path.vertices[:, 1].min(), path.vertices[:, 1].max()) for path in shapes.get_paths()]
        assert_allclose(heights, np.nanquantile(relative, levels, axis=1).T)


@pytest.mark.parametrize("draw", [gn.pl.densities, gn.pl.rle])
@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (np.ones((3, 5)), 3),
        (np.arange(5, dtype=np.uint8)[None], 1),
        (np.array([[1, 2, np.nan], [np.nan] * 3, [3, 5, np.nan]], np.float32), 2),
        (sparse.eye(3, 40, format="csr"), 3),
    ],
    ids=["constant", "one sample", "an empty sample and gene", "sparse"],
)
def test_awkward_values(draw, values, shown, ax):
    paths = render(draw(ad.AnnData(values), ax=ax)).collections[0].get_paths()
    assert len(paths) == shown
    assert all(np.isfinite(path.vertices).all() for path in paths)


@pytest.mark.parametrize("draw", [gn.pl.densities, gn.pl.rle])
def test_bad_input_is_refused_before_drawing(draw, shifted, ax):
    with pytest.raises(KeyError, match="no layer 'suquan'"):
        draw(shifted, layer="suquan", ax=ax)
    with pytest.raises(KeyError, match=r"no column 'batch'.*'site'"):
        draw(shifted, color="batch", ax=ax)
    with pytest.raises(ValueError, match="Every value in X is missing"):
        draw(ad.AnnData(np.full((2, 3), np.nan)), ax=ax)
    with pytest.raises(ValueError, match="one matplotlib Axes"):
        draw(shifted, ax=[ax])
    assert not ax.has_data()


@pytest.mark.parametrize("draw", [gn.pl.densities, gn.pl.rle, gn.pl.kinship])
@pytest.mark.parametrize("color", ["age", "plate"])
@pytest.mark.slow
def test_numbers_and_many_levels_get_a_colour_bar(draw, color, fitted, ax):
    fitted.obs["plate"] = [f"plate{number % 30:02}" for number in range(fitted.n_obs)]
    bar = render(draw(fitted, color=color, ax=ax)).figure.axes[-1]
    axis = bar.xaxis if draw is gn.pl.kinship else bar.yaxis
    assert (axis.get_label_text(), ax.get_legend()) == (color, None)
    if color == "age":
        assert tuple(axis.get_view_interval()) == (20, 80)
    else:
        assert (tick_names(axis)[0], tick_names(axis)[-1]) == ("plate00", "plate29")


def test_kinship_is_reordered_into_blocks_with_a_matching_strip(fitted, ax):
    adata = fitted[:24].copy()
    gn.tl.kinship(adata, kind="group", obs="group", key_added="batch")
    gn.pl.kinship(adata, "batch", color="group", ax=ax)
    assert_array_equal(ax.images[0].get_array(), np.kron(np.eye(4), np.ones((6, 6))))
    groups = adata.obs["group"][tick_names(ax.yaxis)]
    key = dict(zip(legend_names(ax), ax.get_legend().get_patches(), strict=True))
    assert_allclose(
        ax.child_axes[0].images[0].get_array()[0], [key[group].get_facecolor() for group in groups]
    )


def test_the_blocks_of_a_large_kinship_lie_under_their_samples_in_the_strip(ax):
    is_first = np.arange(1000) < 300
    adata = ad.AnnData(np.ones((1000, 2)), pd.DataFrame({"first": is_first}, np.arange(1000).astype(str)))
    adata.obsp["kinship"] = 1.0 * (is_first[:, None] == is_first)
    cells = gn.pl.kinship(adata, color="first", ax=ax).images[0].get_array()
    strip = ax.child_axes[0].images[0].get_array()[0]
    assert cells[0].mean() == pytest.approx((strip == strip[0]).all(axis=1).mean(), abs=0.002)


def test_a_kinship_of_ones_own_may_be_sparse_or_incomplete(shifted, ax):
    shifted.obsp["own"] = sparse.csr_matrix(np.diag([2.0, 2.0, 2.0, np.nan]))
    (image,) = render(gn.pl.kinship(shifted, "own", ax=ax)).images
    assert (image.get_clim(), image.get_array().mask.sum()) == ((-2, 2), 1)
    with pytest.raises(KeyError, match=r"Run tl\.kinship first, or use the key 'own'"):
        gn.pl.kinship(shifted, ax=ax)


def test_target_shows_the_learned_and_the_first(fitted, ax):
    learned, start = gn.pl.target(fitted, ax=ax).lines
    model = gn.get.model(fitted, "suquan")
    assert_array_equal([learned.get_ydata(), start.get_ydata()], [model.target_, model.start_])
    assert legend_names(ax) == ["Learned (anchored)", "Start (median)"]


def test_a_fixed_target_is_its_quantile_function(shifted, ax):
    gn.pp.quantile_normalize(shifted, target="gaussian")
    (line,) = gn.pl.target(shifted, "qn_gaussian", ax=ax).lines
    assert_allclose(line.get_ydata(), stats.norm.ppf(line.get_xdata()), atol=1e-9)


def test_rmas_target_is_in_log2(tmp_path, ax):
    scans, layout = affymetrix_files.write_reference_study(tmp_path)
    adata = gn.io.read_cel(scans, layout=layout)
    gn.pp.rma(adata)
    (line,) = gn.pl.target(adata, "rma", ax=ax).lines
    assert_allclose(2 ** line.get_ydata(), gn.get.model(adata, "rma").target_)


def test_a_class_has_one_colour_in_its_own_column_in_the_label_and_among_some_samples(ax):
    obs = pd.DataFrame({"state": np.resize(["active", "latent", "well"], 30)}).rename(index=str)
    adata = ad.AnnData(np.random.default_rng(0).normal(8, 1, (30, 50)), obs=obs)
    gn.pp.set_label(adata, "state", positive="active", negative="well")
    own, compared = class_colors(adata, "state"), class_colors(adata, adata.uns["label"])
    assert compared == {"well": BLUE, "active": VERMILION} and compared.items() < own.items()
    assert len(set(own.values())) == 3
    assert color_samples(adata, "state", obs["state"].to_numpy() != "active").levels.items() < own.items()
    assert legend_names(gn.pl.pca(adata, ax=ax))[-1] == "left out"
