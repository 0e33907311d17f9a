import numpy as np
import pandas as pd

import genonorm as gn
from tests.cohorts import through_h5ad


def test_the_shipped_cohort():
    adata = gn.datasets.leukemia()
    assert (adata.shape, adata.X.dtype) == ((128, 12_625), np.float32)
    assert adata.obs.groupby(["lineage", "bcr_abl"], observed=True).size().to_dict() == {
        ("B", False): 42,
        ("B", True): 37,
        ("T", False): 32,
    }
    assert adata.var["symbol"].isna().sum() == 887
    assert adata["01005", "1000_at"].X.item() == np.float32(7.59732298116387)  # exprs(ALL)[1, 1] in R


def test_abl1_comes_first_and_the_table_survives_h5ad(tmp_path):
    adata = gn.datasets.leukemia()
    gn.pp.suquan(adata)
    gn.tl.kinship(adata, layer="suquan")
    gn.tl.correlated_probit(adata, layer="suquan")
    table = gn.get.top_genes(adata, fdr=0.1)

    assert table["symbol"].iloc[0] == "ABL1"
    assert {"39730_at", "1636_g_at", "1635_at"} <= set(table.index[:5])
    assert len(table) <= 20
    assert list(table) == [
        "symbol",
        "z",
        "pvalue",
        "qvalue",
        "coef",
        "z_unadjusted",
        "confounding",
        "stability",
    ]
    pd.testing.assert_frame_equal(gn.get.top_genes(through_h5ad(adata, tmp_path)), gn.get.top_genes(adata))
