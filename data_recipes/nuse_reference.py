"""Store preprocessCore's probe-level fit of the tests' simulated scans in tests/reference/nuse.tsv.

Source: scans written by tests/affymetrix_files.py, one with a smudge. The stored file comes from preprocessCore 1.60.2.
Run it as `python -m data_recipes.nuse_reference`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import ROOT, rscript
from tests.tl.test_sample_qc import smudged_arrays

SCRIPT = """
library(preprocessCore)
setwd(commandArgs(TRUE))
probes <- log2(normalize.quantiles(rma.background.correct(as.matrix(read.table("probes")))))
sizes <- scan("sizes")
sets <- split(seq_len(nrow(probes)), rep(seq_along(sizes), sizes))[sizes >= 4]
fits <- lapply(sets, function(rows) rcModelPLM(probes[rows, ]))
nuse <- function(error) { e <- t(sapply(fits, error)); apply(e / apply(e, 1, median), 2, median) }
cat(nuse(function(fit) 1 / sqrt(colSums(fit$Weights))), nuse(function(fit) fit$StdErrors[1:ncol(probes)]), "\\n")
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        adata = smudged_arrays(folder)
        np.savetxt(folder / "probes", adata.obsm["probes"].T)
        np.savetxt(folder / "sizes", adata.uns["probes"]["sizes"])
        found = np.reshape(rscript(SCRIPT, folder, reference_blas=True), (2, -1)).T
    table = pd.DataFrame(found, adata.obs_names, ["from_weights", "from_standard_errors"])
    table.to_csv(ROOT / "tests" / "reference" / "nuse.tsv", sep="\t")


if __name__ == "__main__":
    main()
