from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import genonorm as gn
from tests.pl.drawn import dots, legend_names, render, tick_names

KEY = "correlated_probit"


def test_qq_shows_both_sets_of_p_values(fitted, ax):
    table = gn.get.top_genes(fitted).dropna(subset="z")
    uncorrected, corrected = dots(gn.pl.qq(fitted, ax=ax))
    assert_allclose(10 ** -corrected[:, 0], np.arange(1, 600) / 600)
    assert_allclose(10 ** -corrected[:, 1], table["pvalue"])
    assert_allclose(10 ** -uncorrected[:, 1], np.sort(2 * stats.norm.sf(table["z_unadjusted"].abs())))
    assert legend_names(ax)[1] == f"Corrected (inflation {np.median(table['z'] ** 2) / 0.45494:.2f})"
    assert [line.get_rasterized() for line in ax.lines[1:]] == [True, True]


def test_a_p_value_that_rounds_to_zero_is_still_drawn(fitted, ax):
    fitted.varm[KEY].loc["gene0", ["z", "pvalue"]] = 50.0, 0.0
    assert dots(gn.pl.qq(fitted, ax=ax))[1][0, 1] == pytest.approx(544.67, abs=0.01)


@pytest.mark.parametrize("fdr", [0.0, 0.1, 1.0])
def test_volcano_places_and_marks_the_list(fitted, fdr, ax):
    rest, higher, lower = dots(render(gn.pl.volcano(fitted, fdr=fdr, ax=ax)))
    means = fitted.to_df().groupby(fitted.obs["label"]).mean()
    listed = gn.get.top_genes(fitted, fdr=fdr)
    assert (len(rest), listed.empty) == (599 - len(listed), fdr == 0)
    for points, genes in ((higher, listed[listed["z"] > 0]), (lower, listed[listed["z"] < 0])):
        assert_allclose(points[:, 0], means.diff().iloc[1][genes.index])
        assert_allclose(10 ** -points[:, 1], genes["pvalue"])


def test_confounding_tells_the_list_from_what_correction_removed(fitted, ax):
    table, listed = gn.get.top_genes(fitted).dropna(subset="z"), gn.get.top_genes(fitted, fdr=0.1)
    rest, dropped, kept = dots(gn.pl.confounding(fitted, ax=ax))
    assert_allclose(kept, listed[["confounding", "z_unadjusted"]].abs())
    naive = table.index[stats.false_discovery_control(2 * stats.norm.sf(table["z_unadjusted"].abs())) <= 0.1]
    assert len(dropped) == len(naive.difference(listed.index)) > 0
    assert len(rest) + len(dropped) + len(kept) == 599
    assert {text.get_text(): text.xy for text in ax.texts} == dict(
        zip(listed["symbol"], map(tuple, kept), strict=True)
    )


def test_names_of_genes_at_one_spot_do_not_collide(fitted, ax):
    fitted.varm[KEY].iloc[10:20] = [9.0, 1e-19, 1e-17, 0.0, 4.0, 0.5, 0.0]
    fitted.var.loc["gene10", "symbol"] = None
    names = render(gn.pl.confounding(fitted, ax=ax)).texts
    assert [text.get_text() for text in names[:3]] == ["gene10", "GENE11", "GENE12"]
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in names]  # without the leader lines
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_confounding_needs_a_kinship(fitted, ax):
    gn.tl.correlated_probit(fitted, kinship=None, alpha=0.5)
    with pytest.raises(ValueError, match="without a kinship"):
        gn.pl.confounding(fitted, ax=ax)


@pytest.mark.parametrize("draw", [gn.pl.volcano, gn.pl.confounding])
def test_fdr_is_checked(draw, fitted, ax):
    with pytest.raises(ValueError, match="fdr=5"):
        draw(fitted, fdr=5, ax=ax)


@pytest.mark.parametrize("genes", [slice(None), slice(None, None, -1)], ids=["as fitted", "reordered"])
def test_path_names_the_largest_weights_at_the_chosen_penalty(fitted, genes, ax):
    *lines, chosen = gn.pl.path(fitted[:, genes], ax=ax).lines
    largest = gn.get.top_genes(fitted).sort_values("coef", key=np.abs, ascending=False).head(6)
    assert legend_names(ax) == [*largest["symbol"], "Chosen, 8 gene(s)"]
    assert chosen.get_xdata()[0] == gn.get.model(fitted, KEY).alpha_
    assert_allclose([line.get_xydata()[0] for line in lines], [[1, 0]] * 6)
    assert_allclose([line.get_ydata()[-1] for line in lines], largest["coef"])
    assert len(ax.collections[0].get_segments()) >= 2


def test_tests_alone_have_no_path_but_a_volcano(fitted, ax):
    gn.tl.correlated_probit(fitted, predictor=False)
    with pytest.raises(ValueError, match=r"without a predictor.*predictor=True"):
        gn.pl.path(fitted, ax=ax)
    assert gn.pl.volcano(fitted, ax=ax).has_data()


def test_an_empty_path_says_so(fitted, ax):
    gn.tl.correlated_probit(fitted, alpha=1.0)
    assert [text.get_text() for text in render(gn.pl.path(fitted, ax=ax)).texts] == ["No gene has a weight"]


def test_stability_lists_the_most_selected_and_tells_probes_of_one_gene_apart(fitted, ax):
    best = fitted.varm[KEY]["stability"].sort_values(ascending=False, kind="stable").head(20)
    fitted.var.loc[best.index[:2], "symbol"] = "ABL1"
    gn.pl.stability(fitted, ax=ax)
    assert_array_equal([bar.get_width() for bar in ax.patches], best)
    first, second, third = best.index[:3]
    assert tick_names(ax.yaxis)[:3] == [f"ABL1 ({first})", f"ABL1 ({second})", third.upper()]


def test_stability_needs_its_step(fitted, ax):
    gn.tl.correlated_probit(fitted, alpha=0.5)
    with pytest.raises(KeyError, match=r"Run tl\.stability_selection"):
        gn.pl.stability(fitted, ax=ax)
