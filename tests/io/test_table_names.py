"""Samples and genes that are named like something else, and columns that are named like samples."""

import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._formats.tables.resemblance import made_from_others
from tests.tables import COUNTS, SAMPLES, SHEET, STATUS


@pytest.fixture
def read(tmp_path):
    def through_a_file(table, **options):
        table.rename_axis("gene").to_csv(tmp_path / "table.csv")
        return gn.io.read_table(tmp_path / "table.csv", **options)

    return through_a_file


def counts(seed, genes=400, samples=6):
    rng = np.random.default_rng(seed)
    means = rng.lognormal(6, 1.5, (genes, 1)) * rng.lognormal(0, 0.2, (genes, samples))
    return pd.DataFrame(rng.poisson(means * rng.lognormal(0, 0.3, samples))).rename(index="G{}".format)


@pytest.mark.parametrize(
    "names",
    [
        "S1 S1_P S2 S2_P S3 S3_P",
        "WT WT_FLAG KO KO_FLAG KI KI_FLAG",
        "A549 A549_CoV Calu3 Calu3_CoV NHBE NHBE_CoV",
        "Forward_1 Forward_2 Forward_3 Reverse_1 Reverse_2 Reverse_3",
        "Low_1 Low_2 Average_1 Average_2 High_1 High_2",
        "FDR_1 FDR_2 FDR_3 HC_1 HC_2 HC_3",
        "Col Ler Ws Cvi Sha Bay",
    ],
)
def test_samples_with_unlucky_names(read, names):
    table = COUNTS.set_axis(names.split(), axis=1)
    assert read(table).to_df().T.equals(table.astype(float))


def test_numbered_test_results_are_not_replicates(read):
    table = COUNTS.set_axis([f"WT_{n}" for n in range(6)], axis=1)
    adata = read(table.assign(FDR_1=np.linspace(0, 1, 30), logFC_1=np.linspace(-3, 3, 30)))
    assert list(adata.var) == ["FDR_1", "logFC_1"]


def test_a_sheet_keeps_whole_names_that_look_like_measures(read):
    names = [f"{drug}_{n}" for drug in ("CPM", "RPM") for n in (1, 2, 3)]
    adata = read(COUNTS.set_axis(names, axis=1), samples=SHEET.assign(sample=names))
    assert list(adata.obs_names) == names


@pytest.mark.parametrize("name", ["class", "Type", "Target", "Sex"])
def test_a_gene_named_like_a_class(read, name):
    table = COUNTS.rename(index={"QZX9": name})
    assert read(table).to_df().T.equals(table.astype(float))
    table.loc[name] = [0, 1] * 3
    assert list(read(table).obs[name]) == [0, 1] * 3


def test_a_sheet_names_affymetrix_result_files(read):
    adata = read(COUNTS.add_suffix(".sst-rma-gene-full.chp"), samples=SHEET)
    assert list(adata.obs["status"]) == STATUS


def test_group_means_under_the_groups_names(read):
    table = counts(0).set_axis(SAMPLES, axis=1)
    scaled = table / table.sum() * table.sum().mean()
    table = table.assign(
        WT=scaled.iloc[:, :3].mean(axis=1).round(), KO=scaled.iloc[:, 3:].mean(axis=1).round()
    )
    with pytest.warns(UserWarning, match="'WT', 'KO' are read as samples, but they are means"):
        read(table)
    renamed = table.rename(columns={"WT": "K0", "KO": "K1"})
    assert list(read(renamed, samples=SHEET).var) == ["K0", "K1"]


@pytest.mark.parametrize("seed", range(10))
def test_only_computed_columns_are_found(seed):
    values = counts(seed, samples=(samples := 4 + 3 * seed)).to_numpy(float)
    assert not made_from_others(values).any()
    assert not made_from_others(np.log2(values + 1)).any()
    twice = np.c_[values, (values / values.sum(axis=0) * 1e6).round(2)]
    assert list(made_from_others(twice)) == [False] * samples + [True] * samples
