"""What a combination of runs finds."""

import anndata as ad
import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import genonorm as gn
from genonorm._annotation.species import species_named
from genonorm._numerics.meta.effects import hedges_g
from genonorm.cli import main
from tests.test_stored_results import unpacked
from tests.workflow.combined_cohorts import CHANGED, GENES, INTERFERON, analysed, saved, study, symbols


@pytest.fixture(scope="module")
def runs():
    return {name: analysed(study(seed), sets="hallmark") for seed, name in enumerate("abc")}


@pytest.fixture(scope="module")
def combined(runs):
    return gn.combine(runs)


def finds_the_changed(combined, least=0.7):
    found = combined.listed.index.isin(symbols()[:CHANGED])
    return (
        found.sum() >= least * CHANGED and found.mean() > 0.8 and (combined.listed["effect"][found] > 0).all()
    )


def test_the_changed_genes_and_their_pathway_lead(combined):
    assert finds_the_changed(combined) and combined.warnings == []
    assert combined.genes["effect"][symbols()[:CHANGED]].mean() == pytest.approx(1.5, abs=0.15)
    genes = combined.genes
    rank = np.where(genes["listed"], 0, 2) + (genes["evidence"] != "beyond_factors")
    assert rank.is_monotonic_increasing and len(combined.apart) == (rank == 2).sum()
    first = combined.pathways.iloc[0]
    assert (first.name, first["listed"], first["evidence"]) == (INTERFERON, True, "beyond_factors")
    assert first["score"] > 0 and set(first["leading"].split(", ")) <= set(symbols()[:CHANGED])


def test_a_cohorts_effect_is_hedges_g_of_its_t(runs, combined):
    t = runs["b"].adata.varm["differential"]["t"]
    g, variance = hedges_g(t.to_numpy(), 12 * 12 / 24, 22, 24)
    np.testing.assert_allclose(combined.genes.loc[t.index, ["effect_b", "se_b"]].T, [g, variance**0.5])


def test_a_covariate_tied_to_the_classes_widens_the_interval_and_leaves_the_effect(runs):
    genes = gn.combine({"a": runs["a"], "b": analysed(study(1, 60), covariates="dose")}).genes
    assert genes["effect_b"][symbols()[:CHANGED]].mean() == pytest.approx(1.5, abs=0.25)
    assert genes["se_b"].min() > 1.5 / np.sqrt(15)


def test_folders_and_any_order_give_the_same(runs, combined, tmp_path):
    again = gn.combine([saved(runs[name], tmp_path / name) for name in "cab"])
    pd.testing.assert_frame_equal(again.genes[combined.genes.columns], combined.genes)
    pd.testing.assert_frame_equal(again.pathways[combined.pathways.columns], combined.pathways)


def test_leaving_one_out_is_combining_the_others(runs, combined):
    others = gn.combine({name: runs[name] for name in "ac"})
    lost, gained = (
        len(a.listed.index.difference(b.listed.index)) for a, b in ((combined, others), (others, combined))
    )
    assert combined.left_out.loc["b", ["listed", "lost", "gained"]].tolist() == [
        len(others.listed),
        lost,
        gained,
    ]
    assert others.left_out.empty


@pytest.mark.filterwarnings("ignore:.* is the odd cohort")
def test_a_gene_needs_two_cohorts_and_one_cannot_list_it():
    alone = study(3)
    alone.X[1::2, 100:140] += 6
    genes = gn.combine(
        [analysed(alone), analysed(study(4)[:, 10:].copy()), analysed(study(5)[:, 20:].copy())]
    ).genes
    assert genes["cohorts"].reindex(symbols()[:30]).fillna(0).tolist() == [0] * 10 + [2] * 10 + [3] * 10
    assert genes["listed"][symbols()[100:140]].sum() <= 2
    assert (genes["evidence"][symbols()[100:140]] == "beyond_factors").sum() > 30


def test_the_probe_is_chosen_by_level_and_symbols_are_current(runs):
    bright, dim = study(3, shift=0), study(4, shift=3)
    probes = ad.AnnData(np.c_[dim.X - 5, bright.X], bright.obs)
    probes.var["symbol"] = [{"EIF2AK2": "PRKR"}.get(name, name) for name in symbols()] * 2
    genes = gn.combine({"a": runs["a"], "probes": analysed(probes)}).genes
    assert len(genes) == GENES and "EIF2AK2" in genes.index
    assert genes["id_probes"].astype(int).min() >= GENES and not genes["listed"].any()


def test_species_meet_in_human_orthologs(runs):
    mouse = dict(species_named("mouse").orthologs[["human", "symbol"]].to_numpy().tolist())
    mice = [study(seed)[:, [name in mouse for name in symbols()]].copy() for seed in (3, 4)]
    for adata in mice:
        adata.var_names = [mouse[name] for name in adata.var_names]
    first, second = (analysed(adata, sets="hallmark") for adata in mice)
    both = gn.combine({"human": runs["a"], "mouse": first})
    assert finds_the_changed(both, 0.5) and both.pathways.index[0] == INTERFERON
    assert "ortholog" in both.to_string()
    assert gn.combine([first, second]).genes.index.isin(mouse.values()).all()


@pytest.mark.parametrize(("label", "unit"), [("dose", "Fisher's z"), ("months", "log2 hazard ratio per sd")])
def test_a_number_and_survival_are_pooled_whatever_their_unit(label, unit, tmp_path):
    first, second = study(0, 60, 2), study(1, 60, 2)
    expected = gn.combine([analysed(each.copy(), label) for each in (first, second)])
    second.obs[label] *= 30
    second.X *= 0.5
    found = gn.combine(
        [
            analysed(first, label, sets="hallmark"),
            saved(analysed(second, label, sets="hallmark"), tmp_path / "b"),
        ]
    )
    assert finds_the_changed(found) and found.effect_name == unit and found.pathways.index[0] == INTERFERON
    np.testing.assert_allclose(
        found.genes["effect"][expected.genes.index], expected.genes["effect"], atol=1e-6
    )
    found.save(tmp_path / "out")


def three_classes(seed, names):
    adata = study(seed, 36, 2.5)
    adata.obs["group"] = np.where(
        adata.obs["status"] == "ill", names[1], np.resize([names[0]] * 2 + ["other"] * 2, 36)
    )
    return analysed(adata, "group", sets="hallmark")


def test_a_comparison_is_picked_by_name_whichever_way_it_was_made(runs, tmp_path):
    several = {"a": runs["a"], "x": saved(three_classes(7, ("well", "ill")), tmp_path / "x")}
    with pytest.raises(ValueError, match=r"'x' has 3 comparisons.*comparison="):
        gn.combine(several)
    with pytest.raises(ValueError, match="'x' has 3 comparisons, and none is 'ill vs dead'"):
        gn.combine(several, comparison="ill vs dead")
    with pytest.raises(ValueError, match="No run gives the comparison 'p vs q'"):
        gn.combine(runs, comparison="p vs q")
    one, other = (gn.combine(several, comparison=name) for name in ("ill vs well", "well vs ill"))
    assert finds_the_changed(one, 0.5) and one.pathways.index[0] == INTERFERON
    np.testing.assert_allclose(other.genes["effect"][one.genes.index], -one.genes["effect"])
    assert one.cohorts.loc["x", "samples"] == "18 ill, 9 well"


def test_a_results_comparison_can_be_given(runs):
    several = three_classes(7, ("control", "ill"))
    one = gn.combine([runs["a"], several.comparisons["ill vs control"]])
    pd.testing.assert_frame_equal(
        one.genes, gn.combine([runs["a"], several], comparison="ill vs control").genes
    )
    assert one.cohorts["comparison"].tolist() == ["ill vs well", "ill vs control"]


def test_a_runs_least_fold_change_does_not_change_the_evidence(runs, combined):
    again = gn.combine(runs | {"b": analysed(study(1), min_log2fc=1)})
    np.testing.assert_allclose(again.genes["qvalue"][combined.genes.index], combined.genes["qvalue"])
    assert "No pathways from 'b'" in again.to_string()


def test_a_run_without_factors_is_left_out_of_that_test(runs):
    found = gn.combine({"a": runs["a"], "plain": analysed(study(1), n_factors=0)})
    assert found.genes["qvalue_factors"].isna().all() and set(found.listed["evidence"]) == {"replicates"}
    assert "leaves out 'plain'" in found.to_string()


@pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
@pytest.mark.parametrize(("name", "question"), [("formula", "group[C] - group[A]"), ("slope", "age")])
def test_a_run_of_an_earlier_release_counts_as_the_same_run_made_today(name, question, tmp_path):
    folder = unpacked(f"f396814/{name}", tmp_path)
    old = gn.load_result(folder).adata
    today = ad.AnnData(
        old.layers.get(old.uns["differential"].get("layer"), old.X), old.obs, old.var[["symbol"]]
    )
    other = ad.AnnData(np.random.default_rng(0).normal(8, 1, old.shape), old.obs, today.var)
    new, other = (analysed(each, None, design="~ group + age", contrast=question) for each in (today, other))
    found, expected = (gn.combine({"first": first, "other": other}) for first in (folder, new))
    columns = ["effect", "se", "qvalue"]
    np.testing.assert_allclose(
        found.genes.loc[expected.genes.index, columns], expected.genes[columns], rtol=1e-6
    )
    assert "No pathways from 'first'. An earlier release stored it" in found.to_string()


def test_pathways_are_computed_for_a_run_of_an_earlier_release(runs, combined, tmp_path):
    adata = runs["b"].adata.copy()
    del adata.uns["pathways"], adata.uns["differential"]["nuisance"]
    found = gn.combine(runs | {"b": saved(gn.Result(adata), tmp_path / "b")})
    assert found.pathways.loc[INTERFERON, "score_b"] == pytest.approx(
        combined.pathways.loc[INTERFERON, "score_b"]
    )
    assert "they were computed" in found.to_string()


def test_the_command_writes_what_the_library_finds(runs, tmp_path, capsys):
    folders = [saved(run, tmp_path / name / "results") for name, run in runs.items()]
    assert main(["combine", *folders, "--fdr", "0.01", "--out", tmp_path / "out"]) == 0
    expected = gn.combine(folders, fdr=0.01)
    assert capsys.readouterr().out == f"{expected}\n" and expected.listed["qvalue"].max() <= 0.01
    table = pd.read_table(tmp_path / "out" / "genes.tsv", index_col="symbol")
    np.testing.assert_allclose(table["effect_a/results"], expected.genes["effect_a/results"])
    book = openpyxl.load_workbook(tmp_path / "out" / "genes.xlsx")
    assert [cell.value for cell in book["Listed genes"]["A"][1:]] == expected.listed.index.tolist()
    assert {"Pathways", "Agreement", "Each left out"} <= set(book.sheetnames)
    paragraph, *rest = [cell.value for cell in book["Methods"]["A"][1:] if cell.value]
    assert f"listed {len(expected.listed)} genes" in paragraph and any(
        "Biometrics 64" in text for text in rest
    )
    assert main(["combine", *folders, "--out", folders[0]]) == 1
    assert "holds a run" in capsys.readouterr().err


def test_an_empty_list_is_reported(tmp_path):
    found = gn.combine([analysed(study(seed, shift=0)) for seed in range(3)])
    found.save(tmp_path)
    assert found.listed.empty and found.pathways.empty
    assert all("No gene replicates" in text for text in (str(found), found._repr_html_()))


def test_the_forest_plot_shows_each_cohort_and_the_pooled_effect(combined):
    gene = combined.listed.iloc[3]
    ax = gn.pl.forest(combined, gene.name.lower(), ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b", "c", "Pooled"]
    np.testing.assert_allclose(
        ax.collections[1].get_offsets()[:, 0], [gene[f"effect_{name}"] for name in "abc"]
    )
    np.testing.assert_allclose(
        ax.patches[0].get_xy()[:3, 0], [gene["ci_low"], gene["effect"], gene["ci_high"]]
    )
    assert ax.get_xlabel().endswith(f"Above 0: {combined.direction}")
    assert combined.direction.startswith("higher")
    assert ax.texts[-1].get_text().startswith(f"{gene['effect']:+.2f} ({gene['ci_low']:.2f} to")
    with pytest.raises(KeyError, match="No gene 'nope'"):
        gn.pl.forest(combined, "nope")


@pytest.mark.parametrize("ids", ["probes", "entrez"])
def test_symbols_that_a_run_stored_match_as_those_that_are_looked_up(ids, runs):
    adata, human = study(3), species_named("human")
    entrez = human.column("entrez", human.by_symbol(symbols()))
    adata.var_names = entrez if ids == "entrez" else [f"{number}_at" for number in range(GENES)]
    adata.var["symbol"] = [f"MIR4640 /// {symbols()[0]}", "---", "made up", None, *symbols()[4:]]
    expected = gn.combine([runs["a"], analysed(adata)]).genes
    gn.io.add_symbols(adata)
    pd.testing.assert_frame_equal(gn.combine([runs["a"], gn.Result(adata)]).genes, expected)
    assert len(expected) == GENES - 3 * (ids == "probes")
