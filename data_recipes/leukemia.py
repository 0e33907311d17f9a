"""Remake genonorm/datasets/data/leukemia.npz: python data_recipes/leukemia.py

Source    Chiaretti et al., Blood 103(7), 2004, as the Bioconductor package ALL 1.40.0, with gene symbols from
          hgu95Asym in annotate 1.76.0. Debian 12 has them as r-bioc-all and r-bioc-annotate.
Licence   Artistic-2.0, both.
Checksum  VALUES_SHA256 below, of the 128 x 12,625 float32 values.
Label     bcr_abl is mol.biol "BCR/ABL" (37) against "NEG" (74), and missing otherwise; lineage is the first
          letter of BT. genonorm.datasets.leukemia derives both.

It needs Rscript, because rdata cannot convert an ExpressionSet.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

VALUES_SHA256 = "47568197ea5f36ec40e160eeba9cdb91defa33d27d0edfa7b6532cab179cca13"
OUT = Path(__file__).parents[1] / "genonorm" / "datasets" / "data" / "leukemia.npz"
EXPORT = """
suppressMessages({library(ALL); library(annotate)})
data(ALL); data(hgu95Asym)
writeBin(as.vector(exprs(ALL)), "values.bin", endian = "little")
write.csv(pData(ALL), "samples.csv", na = "")
symbols <- vapply(mget(featureNames(ALL), hgu95Asym), function(s) as.character(s[1]), "")
symbols[symbols %in% "NA"] <- NA  # hgu95Asym spells a missing symbol as text
write.csv(data.frame(symbol = symbols), "genes.csv", na = "")
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True)
        samples, genes = (
            pd.read_csv(folder / table, dtype=str, keep_default_na=False)
            for table in ("samples.csv", "genes.csv")
        )
        values = np.fromfile(folder / "values.bin", "<f8").reshape(len(samples), len(genes)).astype("<f4")
    if (found := hashlib.sha256(values.tobytes()).hexdigest()) != VALUES_SHA256:
        raise SystemExit(f"The values have checksum {found}, not that of ALL 1.40.0.")
    text = {
        "samples": samples.iloc[:, 0],
        "molecular_type": samples["mol.biol"],
        "stage": samples["BT"],
        "sex": samples["sex"],
        "probe_sets": genes.iloc[:, 0],
        "symbol": genes["symbol"],
    }
    arrays = {key: np.array(column.tolist()) for key, column in text.items()}
    np.savez_compressed(OUT, values=values, age=pd.to_numeric(samples["age"]).to_numpy(float), **arrays)


if __name__ == "__main__":
    main()
