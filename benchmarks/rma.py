"""RMA from CEL files on disk, beside affy::justRMA.

The arrays are simulated: version 4 CEL files of HG-U133A's size, 712 x 712 cells with 22,283 probe sets.
Each side has its layout ready, and its time is the better of two runs. Both read the same files, plain and
then gzipped as GEO serves them, and both may use every core. It needs Linux, and R with affy.
"""

import gzip
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import genonorm as gn
from tests import affymetrix_files as files

from .measure import peak_bytes, rscript

ARRAYS, MANY_ARRAYS = 100, 300
SIZES = [11] * 21_765 + [16] * 482 + [20] * 36

PEER = """
Sys.setenv(R_THREADS = parallel::detectCores())  # preprocessCore uses one core unless told
suppressMessages(library(affy))
folder <- commandArgs(TRUE)[1]
load(file.path(folder, "layout.rda"))
cels <- readLines(file.path(folder, "cels.txt"))
run <- function() exprs(justRMA(filenames = cels, celfile.path = "", cdfname = "simulatedcdf"))
seconds <- Inf
for (turn in 1:2) seconds <- min(seconds, system.time(values <- run())[["elapsed"]])
writeBin(as.vector(values[order(rownames(values), method = "radix"), ]), file.path(folder, "affy.bin"))
cat(seconds)
"""


def ours(cels: list[Path], layout: Path) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    adata = gn.io.read_cel(cels, layout=layout)
    gn.pp.rma(adata)
    return time.perf_counter() - start, adata.layers["rma"]


def compare(job: str, cels: list[Path], layout: Path) -> dict:
    folder = layout.parent
    (folder / "cels.txt").write_text("".join(f"{path}\n" for path in cels))
    os.sync()  # so that neither side waits on the files being written out
    ours_s, values = min((ours(cels, layout) for _ in range(2)), key=lambda result: result[0])
    peer_s = rscript(PEER, folder, reference_blas=True)[-1]
    difference = float(np.abs(values - np.fromfile(folder / "affy.bin").reshape(values.shape)).max())
    if not difference < 1e-5:
        raise AssertionError(f"RMA differs from affy's by {difference} in log2")
    times = {"ours_s": ours_s, "peer_s": peer_s, "ratio": peer_s / ours_s}
    return {"job": job, "peer": "affy::justRMA", **times, "largest_difference": difference}


def run() -> list[dict]:
    chip = files.make_chip("Simulated", columns=712, rows=712, sizes=SIZES)
    job = f"RMA, {ARRAYS} simulated HG-U133A-sized arrays from disk"
    with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ, GENONORM_CACHE_DIR=name):
        folder = Path(name)
        layout = files.write(folder / "layout.rda", files.cdf_rda(chip))
        cels = files.write_scans(folder / "cel", chip, files.simulate_scans(chip, MANY_ARRAYS))[:ARRAYS]
        zipped = [folder / f"{path.name}.gz" for path in cels]
        for path, target in zip(cels, zipped, strict=True):
            target.write_bytes(gzip.compress(path.read_bytes(), compresslevel=3))

        ours(cels[:2], layout)  # parses the layout and loads the compiled code
        whole_job = f"gn.pp.rma(gn.io.read_cel({str(folder / 'cel')!r}, layout={str(layout)!r}))"
        memory = {f"peak_gb_{MANY_ARRAYS}_arrays": sum(peak_bytes("", whole_job)[:2]) / 1e9}
        return [compare(job, cels, layout) | memory, compare(f"{job}, gzipped", zipped, layout)]
