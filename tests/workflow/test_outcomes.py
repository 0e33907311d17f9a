"""gn.run on several classes, crossed labels and a number."""

import numpy as np
import openpyxl
import pytest

import genonorm as gn
from tests.cli.studies import simulated_adata

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning"),
]


@pytest.fixture
def adata():
    adata = simulated_adata(48, 300)
    adata.X[adata.obs["site"] == "east", 5] += 2
    adata.X[:, 6] += 0.08 * adata.obs["age"].to_numpy()
    return adata


def test_several_classes_give_any_difference_and_every_pair(adata, tmp_path):
    result = gn.run(adata, "site")
    assert list(result.comparisons) == ["north vs east", "south vs east", "south vs north"]
    assert result.listed.index[0] == "g5" and list(result.summary().index) == ["differs", "beyond_factors"]
    for name, each in result.comparisons.items():
        assert ("g5" in each.listed.index) == ("east" in name)
        genes, (first, second) = each.genes.loc[result.genes.index], name.split(" vs ")
        np.testing.assert_array_equal(result.genes[f"qvalue_{name}"], genes["qvalue"])
        np.testing.assert_allclose(
            genes["log2fc_differs"], genes[f"mean_{first}"] - genes[f"mean_{second}"], atol=1e-9
        )
    assert "highest in east" in result.to_string()

    result.save(tmp_path)
    assert set(result.comparisons) < set(openpyxl.load_workbook(tmp_path / "genes.xlsx").sheetnames)
    assert gn.load_result(tmp_path).genes.equals(result.genes)


def test_a_control_alone_and_one_more_contrast(adata):
    result = gn.run(
        adata, "site", negative="north", contrast=["site[east] - (site[north] + site[south]) / 2"]
    )
    names = list(result.comparisons)
    assert names[:2] == ["east vs north", "south vs north"] and len(names) == 3
    assert result.comparisons[names[2]].listed.loc["g5", "log2fc"] == pytest.approx(2, abs=0.4)


def test_two_labels_are_crossed(adata):
    adata.X[(adata.obs["status"] == "case") & (adata.obs["sex"] == "Male"), 9] += 3
    result = gn.run(adata, ["status", "sex"], negative="control")
    assert len(result.comparisons) == 5
    assert list(result.comparisons["interaction of status and sex"].listed.index[:1]) == ["g9"]
    within = result.comparisons["case vs control in Male"]
    assert [name for name in within.genes if name.startswith("mean_")] == [
        "mean_control & Male",
        "mean_case & Male",
    ]


def test_a_number_has_slopes_and_all_four_steps(adata):
    result = gn.run(adata, "age")
    assert len(result.summary()) == 4 and result.listed.loc["g6", "evidence"] == "own_signal"
    assert result.listed.loc["g6", "log2fc"] == pytest.approx(0.08, abs=0.02)
    assert "fold" not in result.to_string()


def test_a_few_whole_numbers_are_classes_unless_said_to_be_numeric(adata):
    adata.obs["grade"] = np.arange(48) % 3 + 1
    as_classes = gn.run(adata, "grade")
    assert len(as_classes.comparisons) == 3 and any("numeric='grade'" in note for note in as_classes.notes)
    assert list(gn.run(adata, "grade", numeric="grade").comparisons) == ["grade"]


def test_a_class_of_one_is_left_out_by_name_even_where_two_classes_remain(adata):
    adata.obs.loc["s3", "status"] = "unsure"
    result = gn.run(adata, "status", positive="case", tests_only=True)
    assert list(result.comparisons) == ["case vs control"]
    assert any("'s3'" in note and "'unsure'" in note for note in result.notes)
