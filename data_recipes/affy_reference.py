"""Store affy's answers for the tests' simulated scans in tests/reference/affy_*.tsv.gz.

Source: scans written by tests/affymetrix_files.py, so no third party's data and no licence but the project's.
Needs R with affy and makecdfenv; the stored files come from affy 1.76.0 and preprocessCore 1.60.2.
Run it as `python data_recipes/affy_reference.py`. On Debian, first put the reference BLAS ahead of OpenBLAS:

    export R_LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu/blas:/usr/lib/x86_64-linux-gnu/lapack:/usr/lib/R/lib
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests import affymetrix_files as files  # noqa: E402

SCRIPT = """
suppressMessages({ library(affy); library(makecdfenv) })
tinycdf <- make.cdf.env("Tiny.CDF", verbose = FALSE)
arrays <- ReadAffy(filenames = sort(list.files(pattern = "CEL$")), cdfname = "tinycdf")
values <- function(columns) exprs(rma(arrays[, columns], verbose = FALSE))
store <- function(table, name) write.table(table, name, sep = "\\t", quote = FALSE, col.names = NA)
for (n in c(1, 2, 6, 7)) store(values(seq_len(n)), sprintf("affy_rma_%d.tsv", n))
raw <- pm(arrays)[, 1, drop = FALSE]
corrected <- preprocessCore::rma.background.correct(raw)
store(data.frame(raw = raw[, 1], corrected = corrected[, 1], row.names = NULL), "affy_background.tsv")
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files.write_reference_study(folder)
        subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=folder, check=True)
        for table in folder.glob("affy_*.tsv"):
            files.write(ROOT / "tests" / "reference" / f"{table.name}.gz", table.read_bytes())


if __name__ == "__main__":
    main()
