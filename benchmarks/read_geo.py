"""Reading a series matrix, beside pandas.read_csv on its table alone.

The file is simulated: 500 samples x 50,000 probes, with 30 fields for each sample.
"""

import gzip
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import genonorm as gn

from .measure import peak_bytes

SAMPLES, PROBES, FIELDS, REPEATS = 500, 50_000, 30, 3


def write_files(folder: Path) -> None:
    rng = np.random.default_rng(0)
    samples = [f"GSM{number}" for number in range(SAMPLES)]
    spellings = np.array([f"{value:.5f}" for value in rng.normal(8, 2, 500_000)], dtype=object)
    with (folder / "table").open("w") as table:
        table.write("\t".join(f'"{name}"' for name in ["ID_REF", *samples]) + "\n")
        for probe in range(PROBES):
            table.write(f'"{probe}_at"\t' + "\t".join(rng.choice(spellings, SAMPLES)) + "\n")
    fields = [("geo_accession", samples), ("platform_id", ["GPL1"] * SAMPLES)]
    fields += [("characteristics_ch1", [f"key {k}: {n % 70}" for n in range(SAMPLES)]) for k in range(FIELDS)]
    with (folder / "matrix").open("w") as matrix, (folder / "table").open() as table:
        matrix.write('!Series_geo_accession\t"GSE1"\n')
        for name, cells in fields:
            matrix.write(f"!Sample_{name}\t" + "\t".join(f'"{cell}"' for cell in cells) + "\n")
        matrix.write("!series_matrix_table_begin\n")
        shutil.copyfileobj(table, matrix)
        matrix.write("!series_matrix_table_end\n")
    for name in ("table", "matrix"):
        with (folder / name).open("rb") as plain, gzip.open(folder / f"{name}.gz", "wb", 1) as packed:
            shutil.copyfileobj(plain, packed)


def compare(job: str, matrix: Path, table: Path) -> dict:
    read_geo = gn.io.read_geo
    ours, peer = [], []
    for _ in range(REPEATS):
        start = time.perf_counter()
        adata = read_geo(matrix)
        middle = time.perf_counter()
        frame = pd.read_csv(table, sep="\t", index_col=0)
        ours.append(middle - start)
        peer.append(time.perf_counter() - middle)
    if not adata.to_df().T.equals(frame):
        raise RuntimeError("genonorm and pandas read different values")
    row = {"job": job, "peer": "pandas.read_csv", "ours_s": min(ours), "peer_s": min(peer)}
    row["ours_over_peer"] = row["ours_s"] / row["peer_s"]
    peak = peak_bytes("read = gn.io.read_geo", f"read({str(matrix)!r})")[0]
    return row | {"memory_ratio": peak / adata.X.nbytes}


def run() -> list[dict]:
    """`memory_ratio` is the peak over the size of X."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder)
        job = f"Series matrix, {SAMPLES} x {PROBES:,}"
        return [
            compare(job, folder / "matrix", folder / "table"),
            compare(f"{job}, gzipped", folder / "matrix.gz", folder / "table.gz"),
        ]
