"""One study in each form that values come in gives the same genes, or an error that names the cause."""

import contextlib

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genonorm as gn
from genonorm.errors import DataWarning, InputError

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning"),
]
CASE, GENES = np.arange(12) % 2 == 0, 1_500
CHANGE = np.outer(CASE, np.r_[np.resize([1.5, -1.5], 100), np.zeros(GENES - 100)])
LOST = np.random.default_rng(2).random(CHANGE.shape) < 0.001
HALF = np.arange(12)[:, None] < 6


def arrays(seed=0):
    levels = np.random.default_rng(0).normal(8, 1.8, GENES)
    return levels + CHANGE + np.random.default_rng([1, seed]).normal(0, 0.3, CHANGE.shape)


def reads(seed=0):
    rng, levels = np.random.default_rng([1, seed]), np.random.default_rng(0).lognormal(3.5, 2.3, GENES)
    means = levels * 2**CHANGE * rng.gamma(25, 1 / 25, CHANGE.shape) * rng.uniform(0.4, 2, (12, 1))
    return rng.poisson(means).astype(float)


def estimated(counts):
    noise = np.random.default_rng(3).uniform(-0.49, 0.49, counts.shape)
    return (counts + noise * (counts > 0) * (np.arange(GENES) % 3 == 0)).round(3)


def tpm(counts):
    rates = counts / np.random.default_rng(4).lognormal(0.7, 0.7, GENES)
    return rates / rates.sum(axis=1, keepdims=True) * 1e6


def on_controls(logs):
    return logs - logs[~CASE].mean(axis=0)


def study(values, prefix="S", **uns):
    return ad.AnnData(values, obs=pd.DataFrame({"case": CASE}).rename(index=f"{prefix}{{}}".format), uns=uns)


def run(values, **options):
    return gn.run(study(values), "case", tests_only=True, n_factors=0, **options)


def kind(adata, *args, **options):
    return gn.pp.set_scale(adata, *args, copy=True, **options).uns["genonorm_scale"]["kind"]


@pytest.fixture(scope="module")
def clean():
    return {source: run(source()).adata.varm["differential"] for source in (arrays, reads)}


FORMS = {
    "estimated": (reads, estimated, {}, "estimated RNA-seq counts"),
    "length-scaled": (reads, lambda x: x * np.linspace(0.97, 1.03, GENES), {}, "estimated RNA-seq counts"),
    "blanks": (reads, lambda x: np.where(LOST, np.nan, x), {}, "RNA-seq counts"),
    "coded counts": (reads, lambda x: np.where(LOST, -999, x), {"missing": -999}, "RNA-seq counts"),
    "xena": (reads, lambda x: np.log2(estimated(x) + 1).round(4), {}, "logged RNA-seq counts"),
    "log1p": (reads, np.log1p, {}, "logged RNA-seq counts"),
    "linear": (arrays, np.exp2, {}, "linear"),
    "small": (arrays, lambda x: 2 ** (x - x.max()) * 40, {}, "linear"),
    "zeros": (arrays, lambda x: np.where(LOST, 0, np.round(2 ** (x + 17))), {}, "linear"),
    "logged zeros": (arrays, lambda x: np.where(LOST, 0, x + 17), {}, "logged"),
    "log10": (arrays, lambda x: x * np.log10(2), {"scale": "log10"}, "log10, as you said"),
    "ln": (arrays, lambda x: x * np.log(2), {"scale": "ln"}, "natural logs, as you said"),
    "coded": (arrays, lambda x: np.where(LOST, -999, x), {"missing": "-999"}, "logged"),
    "centred": (arrays, on_controls, {}, "log ratios or centred logs"),
    "ratios": (arrays, lambda x: 2 ** on_controls(x), {}, "ratios"),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_list(clean, name):
    source, form, options, taken_for = FORMS[name]
    result = run(form(source()), **options)
    genes, expected = result.adata.varm["differential"], clean[source]
    listed, wanted = genes["qvalue"] <= 0.1, expected["qvalue"] <= 0.1
    assert wanted.sum() > 60 and (listed & wanted).sum() >= 0.9 * (listed | wanted).sum()
    np.testing.assert_allclose(genes["log2fc"][listed][:50], expected["log2fc"][listed][:50], rtol=0.05)
    assert sum(note.startswith(f"The values are taken as {taken_for}") for note in result.notes) == 1
    assert not result.adata.obs["qc_flag"].any()
    np.testing.assert_array_equal(result.adata.X, form(source()))


@pytest.mark.parametrize(
    ("values", "match"),
    [
        (np.where(LOST, -999, arrays()), "value -999 .* missing='-999'"),
        (np.where(LOST, 9999, arrays()), "value 9999"),
        (np.where(LOST, -999, reads()), "value -999"),
        (np.where(HALF, 2 ** arrays(), arrays()), "'S0', .* look linear, and 'S6', .* look logged"),
        (arrays() * np.log10(2), "usual for log10.*scale='log10'"),
        (np.where(np.random.default_rng(0).random(LOST.shape) < 0.1, np.nan, reads()), "missing count"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(values, match):
    with pytest.raises(ValueError, match=match):
        run(values)


def test_the_source_gives_the_base_and_the_user_overrules_it():
    adata = study(arrays() * np.log10(2))
    adata.obs["data_processing"] = "Intensities were Log10 transformed."
    assert (kind(adata), kind(adata, "log2"), kind(adata, "linear")) == ("log10", "log", "linear")
    with pytest.warns(DataWarning, match="log10 values"):
        gn.tl.differential(adata, "case")
    gn.pp.log2(adata)
    np.testing.assert_allclose(adata.layers["log2"], arrays())


def test_z_scores_are_tested_as_they_are_and_have_no_fold_change():
    logs = arrays() + np.linspace(0, 0.2, 12)[:, None]
    scores = (logs - logs.mean(axis=0)) / logs.std(axis=0, ddof=1)
    result = run(scores)
    differences = scores[CASE].mean(axis=0) - scores[~CASE].mean(axis=0)
    np.testing.assert_allclose(result.adata.varm["differential"]["log2fc"], differences, atol=1e-9)
    expected = stats.ttest_ind(logs[CASE], logs[~CASE]).statistic
    np.testing.assert_allclose(result.adata.varm["differential"]["t"], expected)
    assert "-fold" not in result.to_string()
    with pytest.raises(ValueError, match="fold change"):
        run(scores, min_log2fc=1)
    assert kind(study(np.random.default_rng(0).normal(size=logs.shape))) == "log"


@pytest.mark.parametrize("form", [tpm, lambda x: np.log2(tpm(x) + 1)])
def test_rna_seq_without_counts_gets_a_trend(form):
    for options, expected in (({}, True), ({"trend": False}, False)):
        record = run(form(reads()), **options).adata.uns["differential"]
        assert record["params"]["trend"] == expected and not record["weighted"]


def test_the_single_steps_decide_as_the_run_does():
    adata = study(np.where(LOST, np.nan, estimated(reads())))
    expected = run(adata.X).adata.varm["differential"]
    with pytest.raises(ValueError, match="holds counts"):
        gn.tl.differential(adata, "case")
    with pytest.warns(DataWarning, match=f"set aside: '{LOST.any(axis=0).argmax()}'"):
        gn.pp.filter_counts(adata, "case")
    gn.pp.log_cpm(adata)
    gn.tl.differential(adata, "case", layer="log_cpm", n_factors=0)
    pd.testing.assert_frame_equal(adata.varm["differential"], expected)


def test_tpm_are_counts_only_if_the_user_says_so():
    adata = study(tpm(reads()))
    with pytest.raises(ValueError, match=r"fractions.*set_scale"):
        gn.pp.log_cpm(adata)
    gn.pp.set_scale(adata, "counts")
    gn.pp.log_cpm(adata)
    assert kind(adata[:6]) == "counts"
    adata.X = adata.layers["log_cpm"]
    assert kind(adata) == "log"


@pytest.mark.parametrize("name", ["estimated", "xena", "small", "log10", "coded", "ratios"])
def test_a_saved_run_reads_new_samples_as_it_read_its_own(name, tmp_path):
    source, form, options, _ = FORMS[name]
    gn.run(study(form(source())), "case", **options).adata.write_h5ad(tmp_path / "result.h5ad")
    result, new = gn.load_result(tmp_path), study(form(source(seed=1)), "N")
    together = result.predict(new)["probability"]
    np.testing.assert_array_equal(together > 0.5, CASE)
    told = {"scale": result.adata.uns["genonorm_scale"]["kind"]} | options
    np.testing.assert_allclose(together, result.predict(new, **told)["probability"])
    np.testing.assert_allclose(together[:1], result.predict(new[:1])["probability"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (2, 3), (3, 40), (30, 1), (12, 300)])
def test_odd_tables_get_a_scale_or_a_clear_error(shape):
    rng = np.random.default_rng(0)
    noise, gaps = rng.normal(size=shape), rng.random(shape) < 0.4
    tables = [
        np.zeros(shape),
        np.full(shape, 7.5),
        noise,
        2 ** (3 * noise),
        rng.poisson(0.05, shape),
        -np.abs(noise),
    ]
    for values in (*tables, *(np.where(gaps, np.nan, table) for table in tables)):
        for step in (gn.pp.set_scale, gn.pp.steady_normalize):
            with contextlib.suppress(InputError):
                out = step(ad.AnnData(values), copy=True)
                np.testing.assert_array_equal(
                    np.isfinite(out.layers.get("steady", out.X)), np.isfinite(values)
                )
