"""The test of gene sets."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse, stats

import genonorm as gn
from genonorm._annotation.collections import collections_of
from genonorm._annotation.species import species_named
from genonorm._numerics.pathways.overlap import leaders

HALLMARK = collections_of("hallmark")[0]
SETS = {
    name: [HALLMARK.genes[at] for at in HALLMARK.members[[row]].indices]
    for row, name in enumerate(HALLMARK.sets)
}
HYPOXIA, INTERFERON = "HALLMARK_HYPOXIA", "HALLMARK_INTERFERON_ALPHA_RESPONSE"
GENES = sorted({*SETS[HYPOXIA], *SETS[INTERFERON], *HALLMARK.genes[::3]})


def study(n=24, seed=0, shift=1.0, classes="AB"):
    """Hypoxia's genes are higher in B. Interferon's only rise and fall together."""
    rng = np.random.default_rng(seed)
    group = np.array(list(classes))[np.arange(n) % len(classes)]
    values = 8 + rng.normal(size=(n, len(GENES))) + rng.normal(size=(n, 1)) * np.isin(GENES, SETS[INTERFERON])
    values += shift * np.outer(group == "B", np.isin(GENES, SETS[HYPOXIA]))
    obs = pd.DataFrame({"group": group, "pair": np.arange(n) // len(classes)}, [f"s{at}" for at in range(n)])
    return ad.AnnData(values, obs=obs.astype(str), var=pd.DataFrame(index=GENES))


def table_of(adata, sets="hallmark", **options):
    gn.tl.differential(adata, "group", positive="B", **options)
    gn.tl.pathways(adata, sets=sets)
    return gn.get.pathways(adata)


def test_it_equals_the_formula_written_out():
    adata = study(12)
    table = table_of(adata, {name: SETS[name] for name in (HYPOXIA, INTERFERON)}, n_factors=0)
    genes, is_b = adata.varm["differential"], (adata.obs["group"] == "B").to_numpy()
    z = stats.norm.isf(genes["pvalue"] / 2) * np.sign(genes["t"].to_numpy())
    residuals = linalg.null_space(np.array([is_b, ~is_b], float)).T @ adata.X
    widths = np.maximum(genes["t"].to_numpy() / stats.ttest_ind(adata.X[is_b], adata.X[~is_b]).statistic, 1)
    noise = widths * residuals / np.sqrt(np.mean(residuals**2, axis=0))
    for name, row in table.iterrows():
        inside = np.isin(GENES, SETS[name])
        shared = np.mean((noise[:, inside].mean(axis=1) - noise.mean(axis=1)) ** 2)
        total, score = shared + max(z.var() - 1, 0) / inside.sum(), z[inside].mean() - z.mean()
        assert (row["size"], row["score"]) == (inside.sum(), pytest.approx(score))
        assert row["pvalue"] == pytest.approx(
            2 * stats.t.sf(abs(score) / total**0.5, 10 * (total / shared) ** 2), 1e-6, 0
        )
        assert row["leading"].split(", ")[0] == np.array(GENES)[inside][np.argmax(z[inside] * score)]


def test_genes_that_only_move_together_are_not_listed():
    draws = [table_of(study(10, seed, 0), n_factors=0).loc[INTERFERON] for seed in range(30)]
    assert sum(row["pvalue"] < 0.05 for row in draws) <= 4
    assert sum(abs(row["score"]) * row["size"] ** 0.5 > 2 for row in draws) > 15  # were they independent


@pytest.mark.parametrize("kind", ["plain", "paired", "gaps", "counts", "unequal", "least change", "repeats"])
def test_a_planted_set_leads_in_any_design(kind):
    adata, rng = study(shift=1.5), np.random.default_rng(1)
    options = {
        "paired": {"paired": "pair"},
        "least change": {"min_log2fc": 1},
        "repeats": {"groups": "person"},
    }.get(kind, {})
    adata.obs["person"] = adata.obs["group"].astype(str) + (np.arange(24) // 4).astype(str)
    if kind == "gaps":
        adata.X[rng.random(adata.shape) < 0.1] = np.nan
    if kind == "counts":
        adata.X = rng.poisson(2**adata.X).astype(float)
        gn.pp.log_cpm(adata)
        options = {"layer": "log_cpm"}
    table = table_of(
        adata[(adata.obs["group"] == "A") | (np.arange(24) < 6)].copy() if kind == "unequal" else adata,
        **options,
    )
    first = table.iloc[0]
    assert (first.name, first["name"], first["evidence"]) == (HYPOXIA, "Hypoxia", "beyond_factors")
    assert first["score"] > 0
    assert set(first["leading"].split(", ")) <= set(SETS[HYPOXIA])


def test_a_set_tied_to_a_hidden_factor_only_differs_and_names_the_pattern():
    adata = study(60, shift=0)
    adata.X += 1.5 * np.outer(adata.obs["group"] == "B", np.isin(GENES, SETS[INTERFERON]))
    table = table_of(adata)
    assert table.loc[INTERFERON, "evidence"] == "differs"
    assert table["broad_pattern"].idxmax() == INTERFERON


def test_each_comparison_has_its_own_and_the_f_test_too(tmp_path):
    adata = study(30, classes="ABC")
    gn.tl.differential(adata, "group")
    gn.tl.pathways(adata, sets="hallmark")
    adata.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert gn.get.pathways(saved).index[0] == gn.get.pathways(saved, comparison="B vs A").index[0] == HYPOXIA
    assert gn.get.pathways(saved, comparison="C vs B").loc[HYPOXIA, "score"] < 0
    assert not gn.get.pathways(saved, comparison="C vs A").loc[HYPOXIA, "listed"]
    assert len(gn.pl.pathways(saved, n=4).patches) == 4
    strip = gn.pl.pathway(saved, "hypoxia", comparison="B vs A").child_axes[0]
    ranks = [segment[0, 0] for segment in strip.collections[0].get_segments()]
    assert len(ranks) == len(SETS[HYPOXIA])
    assert np.median(ranks) < len(GENES) / 8
    strip.figure.canvas.draw()
    assert strip.title.get_window_extent().y1 <= strip.figure.bbox.y1


def test_dask_gene_order_and_fainter_probes_change_nothing():
    expected, lazy = table_of(study()), study()
    lazy.X = da.from_array(lazy.X, (24, 400))
    pd.testing.assert_frame_equal(table_of(lazy), expected)
    pd.testing.assert_frame_equal(table_of(study()[:, ::-1].copy()), expected)
    fainter = study(seed=1, shift=0)
    fainter.X -= 5
    probes = ad.concat([fainter, study()], axis=1, index_unique="_", merge="same")
    probes.var["symbol"] = GENES * 2
    assert table_of(probes).loc[HYPOXIA, "score"] == pytest.approx(expected.loc[HYPOXIA, "score"], 0.05)


def test_mouse_entrez_ids_reach_the_human_sets():
    mouse, adata = species_named("mouse"), study()
    pairs = (
        mouse.orthologs.merge(mouse.table.query("entrez != ''"))
        .drop_duplicates("entrez")
        .drop_duplicates("human")
    )
    pairs = pairs[pairs["human"].isin(GENES)]
    adata = adata[:, pairs["human"]].copy()
    adata.var_names = pairs["entrez"].tolist()
    first = table_of(adata).iloc[0]
    assert first.name == HYPOXIA
    assert set(first["leading"].split(", ")) <= set(pairs["symbol"])


@pytest.mark.parametrize("saved_as", ["excel", "lower", "title", "entrez", "ensembl", "utf-16", "enrichr"])
def test_a_gmt_as_people_save_it(saved_as, tmp_path):
    ids = species_named("human").table.set_index("symbol")
    spell = {
        "lower": str.lower,
        "title": str.capitalize,
        "entrez": ids["entrez"].get,
        "ensembl": ids["ensembl"].get,
        "enrichr": "{},1.0".format,
    }.get(saved_as, str)
    sets = {
        name: [gene for gene in SETS[name] if gene in ids.index and ids.at[gene, "ensembl"]]
        for name in list(SETS)[20:28]
    }
    end = "\t\t\t\r\n\t\t\r\n" if saved_as == "excel" else "\n"
    text = "".join("\t".join([name, "", *map(spell, genes)]) + end for name, genes in sets.items())
    (tmp_path / "mine.gmt").write_bytes(
        text.encode({"excel": "utf-8-sig", "utf-16": "utf-16"}.get(saved_as, "utf-8"))
    )
    table = table_of(study(), tmp_path / "mine.gmt")
    pd.testing.assert_frame_equal(table, table_of(study(), sets).assign(collection="mine"))


@pytest.mark.parametrize(
    ("line", "fault"),
    [("b,x,TP53", "has no tabs"), ("b\tx\t\t", "has no genes"), ("a\tx\tMYC", "repeats the name")],
)
def test_a_broken_gmt_names_its_line(line, fault, tmp_path):
    (tmp_path / "mine.gmt").write_text(f"a\tx\tTP53\n\n{line}\n")
    with pytest.raises(ValueError, match=f"line 3 {fault}"):
        table_of(study(), tmp_path / "mine.gmt")


def test_another_species_needs_sets_in_its_own_ids():
    adata = study()
    adata.var_names = [f"SPAC{at}.1c" for at in range(adata.n_vars)]
    with pytest.raises(ValueError, match="are not human, mouse, rat or fly"):
        table_of(adata)
    own = {"mine": adata.var_names[np.isin(GENES, SETS[HYPOXIA])].str.lower()}
    assert table_of(adata, own).loc["mine", "listed"]


def test_a_small_panel_is_refused():
    with pytest.raises(ValueError, match="Only 200 tested genes"):
        table_of(study()[:, :200].copy())


def test_a_changed_gene_test_is_noticed():
    table_of(adata := study())
    gn.tl.differential(adata, "group", positive="A")
    with pytest.warns(gn.errors.StaleResultWarning, match="Run tl.pathways again"):
        gn.get.pathways(adata)


def test_a_set_is_folded_under_a_stronger_one_of_its_direction():
    def marked(*rows):
        return sparse.csr_array(np.array([[gene in row for gene in "abcdefgh"] for row in rows], float))

    members, leading = marked("abcd", "defg", "ab", "abc", "aefgh"), marked("a", "e", "b", "a", "a")
    assert leaders(members, leading, np.array([1, 1, 1, -1, 1])).tolist() == [0, 1, 0, 3, 0]


def test_every_shipped_collection_has_readable_names():
    hallmark, reactome, wiki, go = collections_of(["hallmark", "reactome", "WikiPathways", "go"])
    assert hallmark.readable("HALLMARK_MYC_TARGETS_V1") == "MYC targets V1"
    assert reactome.readable("REACTOME_RRNA_PROCESSING") == "rRNA processing"
    assert wiki.readable(wiki.sets[0]) == "Glutathione metabolism"
    assert go.readable(go.sets[0]) == "mitochondrial genome maintenance"


def test_repeated_gene_names_can_be_drawn():
    adata = study()
    adata.var_names = [GENES[1], *GENES[1:]]
    table_of(adata)
    assert len(gn.pl.pathway(adata, HYPOXIA).collections[-1].get_offsets()) == adata.n_obs
