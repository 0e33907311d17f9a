import numpy as np
import pytest
from numpy.testing import assert_allclose

import genonorm as gn
from genonorm._support.errors import StaleResultError
from genonorm._support.messages import held_warnings
from tests.cohorts import expression
from tests.pl.drawn import dots, legend_names, render


@pytest.fixture
def tested():
    adata = expression(40, 300)
    adata.obs["tissue"] = np.where(adata.obs["case"], "ER+ Breast Cancer", "normal")
    gn.tl.differential(adata, "tissue", positive="ER+ Breast Cancer", n_factors=1)
    return adata


def by_x(points):
    return points[np.argsort(points[:, 0])]


@pytest.mark.parametrize(("step", "ending"), [(None, ""), ("beyond_factors", "_factors")])
def test_the_only_table_is_drawn_with_its_own_fold_changes(tested, step, ending, ax):
    table = tested.varm["differential"]
    effect, p, q = (table[name + ending] for name in ("log2fc", "pvalue", "qvalue"))
    rest, higher, lower = dots(gn.pl.volcano(tested, step=step, min_log2fc=1.2, ax=ax))
    assert_allclose(by_x(np.vstack([rest, higher, lower])), by_x(np.c_[effect, -np.log10(p)]))
    assert len(higher) == np.sum((q <= 0.1) & (effect >= 1.2)) > 0
    assert ax.get_xlabel() == "log2 fold change\ntissue: ER+ Breast Cancer against normal"
    ax.clear()
    assert_allclose(
        by_x(np.vstack(dots(gn.pl.ma(tested, step=step, ax=ax)))), by_x(np.c_[table["mean"], effect])
    )


def test_qq_shows_both_steps(tested, ax):
    for points, column in zip(dots(gn.pl.qq(tested, ax=ax)), ["pvalue", "pvalue_factors"], strict=True):
        assert_allclose(10 ** -points[:, 1], np.sort(tested.varm["differential"][column]))
    assert [name.split(" (")[0] for name in legend_names(ax)] == ["Differs", "Beyond hidden factors"]


def test_which_table_is_drawn(tested, ax):
    def title(draw, *key, **options):
        ax.clear()
        return draw(tested, *key, ax=ax, **options).get_legend().get_title().get_text()

    with pytest.raises(KeyError, match="no result under 'correlated_probit'"):
        title(gn.pl.volcano, "correlated_probit")
    with held_warnings():
        gn.tl.correlated_probit(tested, alpha=0.5)
    assert title(gn.pl.volcano, step="beyond_kinship").startswith("Beyond the kinship")
    assert title(gn.pl.volcano) == title(gn.pl.ma) == "Listed at FDR 0.1"
    gn.tl.differential(tested, key_added="second")
    gn.tl.differential(tested, key_added="third")
    del tested.uns["differential"]
    with pytest.raises(ValueError, match="several gene tables: 'second', 'third'"):
        title(gn.pl.ma, step="differs")


def test_an_f_test_has_no_volcano(tested, ax):
    gn.tl.differential(tested, design="~ batch", contrast="batch", n_factors=0)
    with pytest.raises(ValueError, match="no one fold change"):
        gn.pl.volcano(tested, ax=ax)
    assert render(gn.pl.heatmap(tested, color="batch", ax=ax)).images[0].get_array().shape == (20, 40)


@pytest.mark.parametrize("route", ["suquan", "gaussian", "linear"])
def test_the_probits_fold_changes_are_in_log2_whatever_it_was_fitted_on(route, ax):
    adata = expression(40, 300)
    adata.X += np.random.default_rng(0).exponential(1.5, 300)
    truth = adata.to_df().groupby(adata.obs["case"]).mean().diff().iloc[1]
    adata.X = 2**adata.X
    with held_warnings():
        if route == "linear":
            gn.pp.quantile_normalize(adata, target="uniform", key_added="fitted")
        else:
            gn.pp.log2(adata)
            options = {"target": route} if route == "gaussian" else {"alpha": 1.0}
            step = gn.pp.suquan if route == "suquan" else gn.pp.quantile_normalize
            step(adata, layer="log2", key_added="fitted", **options)
        gn.tl.correlated_probit(adata, layer="fitted", alpha=0.5)
    truth = truth[adata.varm["correlated_probit"]["z"].notna()]  # a gene that always ranks first is constant
    assert_allclose(np.sort(np.vstack(dots(gn.pl.volcano(adata, ax=ax)))[:, 0]), np.sort(truth), atol=1e-9)
    assert ax.get_xlabel().startswith("log2 fold change")


def test_without_log2_values_the_axis_claims_no_fold_change(ax):
    adata = expression(40, 300)
    with held_warnings():
        gn.pp.suquan(adata, alpha=1.0)
        adata.X = adata.layers.pop("suquan")
        gn.tl.correlated_probit(adata, alpha=0.5)
        assert gn.pl.volcano(adata, ax=ax).get_xlabel().startswith("Difference in expression after SUQUAN")


def test_old_p_values_are_not_drawn_against_new_values(fitted, ax):
    fitted.X = fitted.X * 2
    with pytest.raises(StaleResultError, match="X has changed"):
        gn.pl.volcano(fitted, ax=ax)
    assert not ax.has_data()


def test_genotypes_differ_in_copies_of_the_allele(ax):
    adata = expression(40, 100)
    adata.X = np.random.default_rng(0).integers(0, 3, adata.shape).astype(np.float32)
    adata.var["allele_1"], adata.var["allele_2"] = "A", "G"
    gn.tl.correlated_probit(adata, alpha=0.5)
    assert gn.pl.volcano(adata, ax=ax).get_xlabel().startswith("Difference in copies of the allele")


@pytest.mark.parametrize("draw", [gn.pl.volcano, gn.pl.ma, gn.pl.qq])
@pytest.mark.parametrize("side", ["left", "center"])
def test_the_key_keeps_clear_of_the_plot_and_of_a_title(tested, draw, side, ax):
    title = draw(tested, ax=ax).set_title("A title that is as wide as the whole plot", loc=side)
    render(ax)
    key = ax.get_legend().get_window_extent()
    assert key.y0 >= title.get_window_extent().y1 > ax.bbox.y1


def test_the_key_can_be_moved(tested, ax):
    gn.pl.volcano(tested, ax=ax).get_legend().set_bbox_to_anchor((1, 0))
    render(ax)
    assert ax.get_legend().get_window_extent().x0 >= ax.bbox.x1 - 1
