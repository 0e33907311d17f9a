"""Store GEMMA's score test of a number on the shipped cohort in tests/reference/gemma_scores.tsv.gz.

Source: the input of tests/tl/test_mixed_model.py. The stored file comes from GEMMA 0.98.5.
Run it as `python -m data_recipes.gemma_reference`.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import zscore

from benchmarks.measure import ROOT
from tests.tl.test_mixed_model import heritable_number

adata, pvalues = heritable_number(), {}
genes = zscore(adata.X.astype(float))
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    dosages = pd.DataFrame(1 + genes.T / 20, pd.MultiIndex.from_product([adata.var_names, ["A"], ["T"]]))
    dosages.to_csv(folder / "genes", header=False)
    np.savetxt(folder / "number", adata.obs["number"])
    np.savetxt(folder / "kinship", genes @ genes.T / adata.n_vars)
    np.savetxt(folder / "age", np.column_stack([np.ones(adata.n_obs), adata.obs["age"]]))
    for column, options in {"plain": [], "age": ["-c", "age"]}.items():
        command = [
            "gemma",
            "-g",
            "genes",
            "-p",
            "number",
            "-k",
            "kinship",
            "-lmm",
            "3",
            "-notsnp",
            "-outdir",
            ".",
            "-o",
            "out",
        ]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
        pvalues[column] = pd.read_table(folder / "out.assoc.txt", index_col="rs")["p_score"]
pd.DataFrame(pvalues).to_csv(ROOT / "tests/reference/gemma_scores.tsv.gz", sep="\t")
