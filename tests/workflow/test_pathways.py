"""Gene names and pathways in a run."""

import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._annotation.species import HUMAN
from genonorm.cli import main
from tests.tl.test_pathways import GENES, HYPOXIA, INTERFERON, SETS, study

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = {"label": "group", "positive": "B", "normalization": "median", "tests_only": True}


def test_every_output_has_them(tmp_path):
    result = gn.run(study(), **QUICK)
    result.save(tmp_path)
    assert result.pathways.index[0] == HYPOXIA
    assert result.pathways["collection"].unique().tolist() == ["hallmark", "reactome"]
    assert result.genes.loc["LDHA", "name"] == "lactate dehydrogenase A"
    assert "Hypoxia" in result.to_string()
    pd.testing.assert_frame_equal(gn.load_result(tmp_path).pathways, result.pathways)
    saved = pd.read_csv(tmp_path / "pathways.tsv", sep="\t", index_col="set")
    np.testing.assert_allclose(saved["qvalue"], result.pathways["qvalue"])
    assert pd.read_excel(tmp_path / "genes.xlsx", "Pathways", engine="openpyxl")["name"][0] == "Hypoxia"
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index('id="genes"') < page.index('id="pathways"') < page.index('id="evidence"')
    assert "Hallmark (MSigDB 2026.1" in page
    assert "Liberzon A" in page


def test_each_comparison_has_its_own():
    result = gn.run(study(30, classes="ABC"), "group", pathways="hallmark")
    assert (
        result.comparisons["C vs B"].pathways.loc[HYPOXIA, "score"]
        == result.pathways.loc[HYPOXIA, "score_C vs B"]
        < 0
    )


def test_the_command_takes_a_gmt_and_keeps_its_names_as_text(tmp_path):
    study().write_h5ad(tmp_path / "study.h5ad")
    (tmp_path / "a,b.gmt").write_text("\t".join(["=</script><b>x", "", *SETS[HYPOXIA]]))
    options = [
        "--label",
        "group",
        "--positive",
        "B",
        "--tests-only",
        "--species",
        "Human",
        "--out",
        str(tmp_path),
    ]
    main(
        [
            "run",
            str(tmp_path / "study.h5ad"),
            *options,
            "--pathways",
            str(tmp_path / "a,b.gmt"),
            "--pathways",
            "hallmark,go",
        ]
    )
    table = pd.read_csv(tmp_path / "pathways.tsv", sep="\t", index_col="set")
    assert set(table["collection"]) == {"a,b", "hallmark", "go_bp"}
    assert table.loc["'=</script><b>x", "listed"]
    assert "</script><b>" not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("kind", "why"), [("panel", "Only 300 tested genes"), ("yeast", "Genes such as 'SPAC0'")]
)
def test_without_pathways_the_genes_stand(kind, why, tmp_path):
    adata = study()[:, :300].copy()
    if kind == "yeast":
        adata.var_names = [f"SPAC{at}" for at in range(300)]
    result = gn.run(adata, **QUICK)
    result.save(tmp_path)
    assert len(result.listed)
    assert result.pathways.empty
    assert f"There are no pathways. {why}" in result.to_string()
    assert "There are no pathways." in (tmp_path / "report.html").read_text("utf-8")


def test_none_tests_none_and_a_wrong_option_is_refused():
    result = gn.run(study(), **QUICK, pathways=None)
    assert result.pathways.empty
    assert "pathway" not in result.to_string()
    with pytest.raises(ValueError, match="neither a GMT file nor"):
        gn.run(study(), **QUICK, pathways="kegg")


def test_a_broad_pattern_is_described():
    adata = study(80, shift=0)
    adata.X += 2.0 * np.outer(adata.obs["group"] == "B", np.isin(GENES, SETS[INTERFERON]))
    text = " ".join(gn.run(adata, **QUICK, pathways="hallmark").to_string().split())
    assert "rise and fall with the set 'Interferon alpha response' (higher in B)" in text


def test_a_new_cohort_is_matched_by_current_symbols():
    result, new = gn.run(study(), "group", positive="B", normalization="median", pathways=None), study(seed=1)
    expected = result.predict(new)["probability"]
    ids = HUMAN.table.set_index("symbol")["entrez"]
    new.var_names = [ids.get(gene) or gene for gene in GENES]
    assert np.corrcoef(result.predict(new, align="cohort")["probability"], expected)[0, 1] > 0.9
    signature = gn.get.model(result.adata, "signature")
    gn.tl.predict(new, signature, align="cohort")
    assert new.uns["prediction"]["genes_found"] > 0.98 * len(GENES)
