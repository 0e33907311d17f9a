"""Timing, peak memory and calling R. Peak memory needs Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

ROOT = Path(__file__).parents[1]
ANNOTATION = ROOT / "genonorm/_annotation/data"

_PEAK = """
import re, time
from pathlib import Path
import genonorm as gn
def status(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
{setup}
Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
before, start = status("VmRSS"), time.perf_counter()
{job}
print(status("VmHWM") - before, before, time.perf_counter() - start)
"""


def best_of(
    repeats: int, job: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> tuple[float, object]:
    """The least time of several runs after one to warm up, and the result."""
    result, times = job(), []
    for _ in range(repeats):
        start = clock()
        result = job()
        times.append(clock() - start)
    return min(times), result


def python(code: str, **environment: str) -> list[float]:
    """The numbers on the last line that a fresh interpreter prints."""
    return _numbers([sys.executable, "-c", code], environment)


def peak_bytes(setup: str, job: str, **environment: str) -> list[float]:
    """How far resident memory rose during `job`, in a process of its own; where it stood before; and the seconds."""
    return python(_PEAK.format(setup=setup, job=job), **environment)


def rscript(code: str, folder: Path, *, reference_blas: bool = False) -> list[float]:
    """R gets the system's tuned BLAS on every core. Debian's preprocessCore starts only on the reference BLAS."""
    (script := folder / "peer.R").write_text(code)
    environment = {"OPENBLAS_NUM_THREADS": str(os.cpu_count())}
    reference = [str(path) for name in ("blas", "lapack") for path in Path("/usr/lib").glob(f"*/{name}")]
    if reference_blas and reference:
        environment["R_LD_LIBRARY_PATH"] = ":".join([*reference, "/usr/lib/R/lib"])
    return _numbers(["Rscript", str(script), str(folder)], environment)


def _numbers(command: list[str], environment: dict[str, str]) -> list[float]:
    done = subprocess.run(
        command, env=os.environ | environment, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    )
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def arrays(n: int = 286, p: int = 22_283, dtype: str = "float64") -> AnnData:
    """Simulated log2 arrays, with hidden factors, and a label that follows them and five genes."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n, 10))
    values = rng.standard_normal((n, p), np.float32).astype(dtype)
    signal = values[:, :5].sum(axis=1) + factors[:, 0] + rng.normal(size=n)
    values += factors @ rng.normal(0, 0.3, (10, p))
    values *= rng.uniform(0.2, 0.8, p)
    values += 3 + rng.gamma(4, 1, p)
    values += rng.normal(0, 0.2, (n, 1))
    return AnnData(values, obs={"label": signal > 0.5}, uns={"label": "label"})


def named_arrays(n: int = 286, p: int = 22_283, dtype: str = "float64") -> AnnData:
    """`arrays` under human symbols, which repeat as probes do if there are too few, and with a survival time."""
    adata, rng = arrays(n, p, dtype), np.random.default_rng(1)
    genes = pd.read_table(ANNOTATION / "genes_human.tsv.gz", usecols=["symbol", "biotype"]).dropna()
    symbols = genes.sort_values("biotype", key=lambda kind: kind != "protein_coding", kind="stable")["symbol"]
    symbols = np.asarray(symbols.unique(), str)[:30_000]
    adata.var["symbol"] = rng.permutation(np.resize(symbols, p))
    if p <= len(symbols):
        adata.var_names = adata.var["symbol"].to_numpy()
    adata.obs["time"] = rng.exponential(np.where(adata.obs["label"], 1, 2))
    adata.obs["event"] = rng.random(n) < 0.6
    adata.obs["number"] = adata.X[:, :5].sum(axis=1) + rng.normal(size=n)
    return adata


def row(job: str, peer: str, ours: float, theirs: float) -> dict:
    return {"job": job, "peer": peer, "ours_s": ours, "peer_s": theirs, "ratio": theirs / ours}


def require(agreed: bool, what: str) -> None:
    if not agreed:
        raise AssertionError(f"The two sides disagree: {what}")
