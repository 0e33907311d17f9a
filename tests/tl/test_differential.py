"""tl.differential: hidden factors, designs, what it refuses, and how it stores."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import genonorm as gn
from genonorm.errors import DataWarning, DesignError, InputError, NotFoundError, StaleResultWarning
from tests.cohorts import expression, refused, through_h5ad


def hidden_batch(n=40, p=1000, seed=0, changed=50):
    """A batch that moves every gene holds 80% of the cases. The first genes are higher in the cases."""
    rng = np.random.default_rng(seed)
    case = np.arange(n) % 2 == 0
    batch = case ^ (np.arange(n) % 10 < 2)
    values = rng.normal(size=(n, p)) + np.outer(batch, rng.normal(0, 1.5, p))
    values[:, :changed] += 2 * case[:, None]
    obs = pd.DataFrame({"case": case, "scan": np.where(batch, "early", "late")})
    obs["patient"], obs["age"] = np.arange(n) // 2, rng.normal(50, 10, n)
    obs["group"] = np.array(["A", "B", "C"])[np.arange(n) % 3]
    values = 8 + values * np.sqrt(1 / rng.chisquare(4, p))
    return ad.AnnData(values, obs=obs.rename(index=str), uns={"label": "case"})


def table(adata, *arguments, **options):
    return gn.tl.differential(adata, *arguments, copy=True, **options).varm["differential"]


def false_and_found(result, changed=50, column="qvalue_factors"):
    listed = (result[column] <= 0.1).to_numpy()
    return listed[changed:].sum() / max(listed.sum(), 1), listed[:changed].mean()


@pytest.mark.parametrize("options", [{}, {"paired": "patient"}, {"groups": "patient"}, {"covariates": "age"}])
@pytest.mark.parametrize("missing", [0, 0.02])
def test_a_hidden_batch_is_not_listed_and_the_signal_is(options, missing):
    adata = hidden_batch(60)
    adata.X[np.random.default_rng(1).random(adata.shape) < missing] = np.nan
    result = table(adata, **options)
    false, found = false_and_found(result)
    assert false_and_found(result, column="qvalue")[0] > 0.8
    assert false < 0.2 and found > 0.9


def test_a_response_of_many_genes_is_not_taken_for_a_factor():
    adata = hidden_batch()
    adata.X += np.outer(adata.obs["case"], np.r_[np.resize([2, -2], 300), np.zeros(700)])
    false, found = false_and_found(table(adata), 300)
    assert false < 0.15 and found > 0.9


def test_an_f_test_allows_for_factors_too():
    adata = hidden_batch(60)
    adata.obs["arm"] = np.where(adata.obs["case"], np.where(np.arange(60) < 30, "x", "y"), "z")
    gn.tl.differential(adata, contrast="arm")
    result = adata.varm["differential"]
    false, found = false_and_found(result)
    assert false < 0.2 and found > 0.9
    assert result[["log2fc", "ci_low", "t", "log2fc_factors"]].isna().all(axis=None)
    assert gn.get.top_genes(adata, "differential")["F"].is_monotonic_decreasing
    with pytest.raises(InputError, match="no fold change"):
        gn.get.top_genes(adata, "differential", min_log2fc=1)


def test_the_stored_factors_are_the_covariates_of_the_second_test():
    adata = hidden_batch()
    gn.tl.differential(adata, n_factors=2)
    adata.obs[["f1", "f2"]] = adata.obsm["differential_factors"]
    by_hand = table(adata, covariates=["f1", "f2"], n_factors=0)
    np.testing.assert_allclose(adata.varm["differential"]["log2fc_factors"], by_hand["log2fc"], atol=1e-10)
    explained = np.linalg.lstsq(adata.obs[["f1", "f2"]].assign(one=1), 1.0 * adata.obs["case"])[1][0]
    assert adata.uns["differential"]["label_share"] == pytest.approx(1 - explained / 10)


def test_noise_has_no_factor_and_uniform_p_values(tmp_path):
    adata = hidden_batch()
    rng = np.random.default_rng(2)
    adata.X = 8 + rng.normal(size=adata.shape) / np.sqrt(rng.chisquare(4, adata.n_vars))
    gn.tl.differential(adata)
    adata = through_h5ad(adata, tmp_path)
    assert adata.uns["differential"]["n_factors"] == 0 == len(gn.get.factors(adata))
    for column in ("pvalue", "pvalue_factors"):
        assert stats.kstest(adata.varm["differential"][column], "uniform").pvalue > 0.01
    gn.tl.differential(adata, n_factors=0)
    assert "t_factors" not in adata.varm["differential"] and not adata.obsm


def test_more_samples_than_genes():
    adata = hidden_batch(400, 150, changed=10)
    false, found = false_and_found(table(adata), 10)
    assert false < 0.35 and found == 1


def test_a_large_cohort_gets_the_factors_of_its_singular_vectors():
    adata = hidden_batch(720, 900)
    gn.tl.differential(adata, n_factors=1)
    case = adata.obs["case"].to_numpy()
    residuals = adata.X - np.where(case[:, None], adata.X[case].mean(axis=0), adata.X[~case].mean(axis=0))
    first = np.linalg.svd(residuals / residuals.std(axis=0), full_matrices=False)[0][:, 0]
    found = np.asarray(adata.obsm["differential_factors"])[:, 0]
    within = found - np.where(case, found[case].mean(), found[~case].mean())
    assert abs(np.corrcoef(first, within)[0, 1]) > 0.999


def test_factors_name_the_field_that_they_follow(tmp_path):
    adata = hidden_batch()
    adata.obs = adata.obs.assign(
        name=adata.obs_names + "x", status=adata.obs["case"].map({True: "a", False: "b"})
    )
    days = adata.obs["scan"].map({"early": "2020-01-05", "late": "2021-03-01"})
    adata.obs["scan"] = days + [f"T10:{minute:02}:00" for minute in range(40)]
    gn.tl.differential(adata, batch="none", n_factors=2)
    factors = gn.get.factors(through_h5ad(adata, tmp_path)[::-1])
    assert factors["follows"].tolist() == ["scan", ""] and factors.loc[1, "follows_r2"] > 0.95
    assert abs(factors.loc[1, "label_correlation"]) == pytest.approx(0.6, abs=0.05)
    adata.obs["case"] = ~adata.obs["case"]
    with pytest.warns(StaleResultWarning):
        gn.get.factors(adata)
    gn.tl.differential(adata, n_factors=0)
    with pytest.raises(NotFoundError, match="no hidden factors"):
        gn.get.factors(adata)


def test_rounding_does_not_choose_the_sign_of_a_factor_in_pairs():
    signs = set()
    for shift in range(6):
        adata = hidden_batch()
        adata.X += 0.1 * shift
        adata.obs["patient"] = (np.arange(40) // 2).astype(str)
        gn.tl.differential(adata, paired="patient", batch="none", n_factors=4)
        signs.add(tuple(np.sign(np.asarray(adata.obsm["differential_factors"])[0])))
    assert len(signs) == 1


def test_a_factor_does_not_follow_a_covariate_that_was_allowed_for():
    adata = hidden_batch(100)
    adata.obs = adata.obs[["case"]].assign(site=adata.obs["case"] ^ (np.arange(100) % 7 == 3))
    gn.tl.differential(adata, covariates="site", n_factors=1)
    assert gn.get.factors(adata)["follows"].tolist() == [""]


def test_order_type_and_unlabelled_samples_change_nothing():
    adata = hidden_batch(p=300)
    adata.X = adata.X.astype(np.float32).astype(float)
    expected, rng = table(adata), np.random.default_rng(0)
    shuffled = adata[rng.permutation(40), rng.permutation(300)]
    more = ad.concat([adata, adata[:3]], index_unique="-", uns_merge="first")
    more.obs["case"] = pd.array([*adata.obs["case"], None, None, None], "boolean")
    forms = [adata.X.astype(np.float32), sparse.csr_matrix(adata.X), np.asfortranarray(adata.X)]
    for other in (shuffled, more, *(ad.AnnData(X, adata.obs, uns=adata.uns) for X in forms)):
        np.testing.assert_allclose(table(other).loc[adata.var_names], expected, rtol=1e-6)
    swapped = table(adata, positive=False)
    np.testing.assert_allclose(swapped["t_factors"], -expected["t_factors"], rtol=1e-6)


@pytest.mark.parametrize("options", [{"paired": "patient"}, {"groups": "patient", "n_factors": 0}])
def test_dask_equals_memory(options):
    array = pytest.importorskip("dask.array")
    adata = hidden_batch(p=300)
    adata.X[3, ::7] = np.nan
    lazy = ad.AnnData(array.from_array(adata.X, (25, 110)), adata.obs, uns=adata.uns)
    np.testing.assert_allclose(table(lazy, **options), table(adata, **options), rtol=1e-7)


def test_constant_and_empty_genes_are_not_tested():
    adata = hidden_batch(p=200)
    adata.X[:, 0], adata.X[:, 1], adata.X[::2, 2], adata.X[1:, 3] = 7.1, np.nan, np.nan, 7.1
    adata.X[0, 3] = np.nan
    for options in ({}, {"paired": "patient"}, {"groups": "patient"}, {"trend": True}):
        result = table(adata, **options)
        assert result.iloc[:4].isna().all(axis=None) and result.iloc[4:].notna().all(axis=None)


@pytest.mark.parametrize(("n", "p"), [(4, 1), (4, 3), (4, 200), (6, 12)])
def test_the_smallest_studies(n, p):
    adata = hidden_batch(n, p)
    assert table(adata).notna().all(axis=None) and table(adata, paired="patient").notna().all(axis=None)


def test_one_group_in_each_class_is_no_replication():
    adata = hidden_batch(p=30)
    adata.obs["mouse"] = adata.obs["case"]
    with refused(adata, "Too few groups", DesignError):
        gn.tl.differential(adata, groups="mouse")


def test_one_gene_gets_the_ordinary_t_test():
    adata = hidden_batch(p=1)
    expected = stats.ttest_ind(adata.X[::2, 0], adata.X[1::2, 0])
    assert table(adata).loc["0", ["t", "pvalue"]].tolist() == pytest.approx(expected)


def test_repeated_samples_do_not_count_as_patients():
    rng = np.random.default_rng(0)
    values = 8 + np.repeat(rng.normal(size=(12, 600)), 4, axis=0) + rng.normal(0, 0.5, (48, 600))
    adata = ad.AnnData(values, obs={"case": np.arange(48) < 24, "patient": np.arange(48) // 4})
    assert (table(adata, "case", groups="none", n_factors=0)["pvalue"] < 0.05).mean() > 0.2
    gn.tl.differential(adata, "case", groups="patient")
    means = ad.AnnData(values.reshape(12, 4, -1).mean(axis=1), obs={"case": np.arange(12) < 6})
    np.testing.assert_allclose(adata.varm["differential"], table(means, "case"), rtol=1e-8)
    assert ((adata.varm["differential"][["pvalue", "pvalue_factors"]] < 0.05).mean() < 0.1).all()


@pytest.mark.parametrize(
    ("design", "contrast"),
    [
        ("~ 0 + group", "group[B] - group[A]"),
        ("group", "groupB-groupA"),
        ("~ Group", "b - a"),
        ("~ group", "group[T.B]"),
        ("~ C(group)", "2 * (C(group)['B'] - group[A]) / 2"),
        ("~ group", ["group", "B", "A"]),
        ("~ 0 + group", [-1, 1, 0]),
        ("~ group", {"group[T.B]": 1}),
        (None, ("group", "B", "A")),
        ("~ `cell type: x/y`", "`cell type: x/y`[BCR/ABL] - `cell type: x/y`[T-cell [1]]"),
        (None, "cell type: x/y[BCR/ABL] - cell type: x/y[T-cell [1]]"),
        (None, "code[2] - code[1]"),
    ],
)
def test_spellings_of_one_contrast(design, contrast):
    adata = hidden_batch(12, 20)
    adata.obs["cell type: x/y"] = adata.obs["group"].map({"A": "T-cell [1]", "B": "BCR/ABL", "C": "none"})
    adata.obs["code"] = adata.obs["group"].map({"A": 1, "B": 2, "C": 3})
    result = table(adata, design=design, contrast=contrast, n_factors=0)
    np.testing.assert_allclose(result["log2fc"], adata.X[1::3].mean(axis=0) - adata.X[::3].mean(axis=0))


def test_contrasts_inside_an_interaction():
    adata = hidden_batch(30, 20)
    means = pd.DataFrame(adata.X, adata.obs_names).groupby([adata.obs["group"], adata.obs["case"]]).mean()
    effects = means.xs(True, level="case") - means.xs(False, level="case")
    for contrast, expected in {
        "case": effects.mean(),
        "group[B]:case": effects.loc["B"],
        "(group[C] - group[A]):case": effects.loc["C"] - effects.loc["A"],
    }.items():
        result = table(adata, design="~ group * case", contrast=contrast, n_factors=0)
        np.testing.assert_allclose(result["log2fc"], expected)
    slope = table(adata, design="~ group * log2(age)", contrast="group[B]:log2(age)", n_factors=0)
    np.testing.assert_allclose(
        slope["log2fc"], np.polyfit(np.log2(adata.obs["age"][1::3]), adata.X[1::3], 1)[0]
    )


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"design": "~ gruop"}, "'gruop', which is not a column.*'group'"),
        ({"design": "~ C(gruop)"}, "'gruop', which is not a column"),
        ({"design": "~ group +"}, "not a formula"),
        ({"design": "~ age(group)"}, "not a formula"),
        ({"design": "case ~ group"}, "before its '~'"),
        ({"design": "~ log(group)"}, "does not hold numbers"),
        ({"design": "~ C(age)"}, "none is left"),
        ({"design": "~ group", "contrast": "group[D] - group[A]"}, r"'group\[D\]'.*'group\[C\]'"),
        ({"design": "~ group", "contrast": "group[B]"}, "not a difference"),
        ({"design": "~ group", "contrast": "group[B] - group[B]"}, "zero whatever"),
        ({"design": "~ group + case", "contrast": "group:case"}, "zero whatever"),
        ({"design": "~ scan + case", "contrast": "scan + case"}, "cannot be read"),
        ({"design": "~ group", "contrast": [1, -1]}, "3 coefficients"),
        ({"design": "~ same + case"}, "cannot be estimated"),
        ({"design": "~ group", "label": "case"}, "place of the label"),
        ({"covariates": "same"}, "'same'"),
        ({"n_factors": 38}, "at most 3"),
    ],
)
def test_designs_that_cannot_be_fitted(options, match):
    adata = hidden_batch(p=30)
    adata.obs["same"] = adata.obs["case"]
    with refused(adata, match, DesignError):
        gn.tl.differential(adata, **options)


@pytest.mark.parametrize("form", ["{}", "{{{}}}", "I({})", "C({})", "`{}`", "age + C(group, {})"])
def test_a_formula_is_never_run(form, tmp_path):
    adata, code = hidden_batch(p=30), f"open({str(tmp_path / 'made')!r}, 'w').close()"
    for options in ({"design": form.format(code)}, {"design": "~ group", "contrast": form.format(code)}):
        with refused(adata, None, DesignError):
            gn.tl.differential(adata, **options)
    adata.obs[code] = adata.obs["age"]
    np.testing.assert_allclose(
        table(adata, design=f"~ `{code}`", contrast=[0, 1]), table(adata, contrast="age")
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_layers_that_must_not_be_tested():
    adata = expression()
    gn.pp.suquan(adata, method="svd")
    gn.pp.quantile_normalize(adata, layer="suquan", key_added="again")
    gn.pp.quantile_normalize(adata, target="gaussian")
    gn.pp.remove_batch(adata, "batch")
    adata.layers["copy"], adata.layers["linear"] = adata.layers["corrected"].copy(), 2**adata.X
    adata.layers["counts"] = adata.layers["linear"].round()
    for layer, match in {
        "suquan": "seen the labels",
        "again": "by way of 'suquan'",
        "qn_gaussian": "not log2 fold changes",
        "corrected": "remove_batch",
        "copy": "remove_batch",
        "linear": "linear values.*pp.log2",
        "counts": "counts",
    }.items():
        with refused(adata, match):
            gn.tl.differential(adata, layer=layer)
    adata.X = stats.zscore(adata.X)
    with pytest.warns(DataWarning, match="scaled to mean 0"):
        gn.tl.differential(adata)


def test_top_genes_follows_the_step_and_the_fold_change():
    adata = hidden_batch()
    gn.tl.differential(adata)
    result = table(adata, min_log2fc=1)
    listed = gn.get.top_genes(adata, "differential", fdr=0.1, min_log2fc=1, step="beyond_factors")
    wanted = result[(result["qvalue_factors"] <= 0.1) & (result["log2fc_factors"].abs() >= 1)]
    assert listed.index.tolist() == wanted.sort_values("pvalue_factors").index.tolist() != []
    assert gn.get.top_genes(adata, "differential")["pvalue"].is_monotonic_increasing


@pytest.mark.slow
def test_the_leukaemia_cohort():
    adata = gn.datasets.leukemia()
    gn.tl.differential(adata)
    assert len(gn.get.top_genes(adata, "differential", fdr=0.1)) == 1053
    assert (
        gn.get.top_genes(adata, "differential", step="beyond_factors", n=3)["symbol"].tolist() == ["ABL1"] * 3
    )
    gn.tl.differential(adata, "lineage", positive="T")
    listed = gn.get.top_genes(adata, "differential", fdr=0.1, step="beyond_factors")
    assert len(listed) >= 1000 and listed["symbol"].iloc[0] == "CD3D"
