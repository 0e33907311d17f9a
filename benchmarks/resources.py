"""Start-up time, and how time and memory grow with the data."""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np

from .measure import peak_bytes, python

IMPORT = """
import time, anndata
start = time.perf_counter()
import genonorm
print(time.perf_counter() - start)
"""
MAIN_JOB = """
adata = gn.datasets.leukemia()
gn.pp.suquan(adata)
gn.tl.kinship(adata, layer="suquan")
gn.tl.correlated_probit(adata, layer="suquan")
assert gn.get.top_genes(adata, fdr=0.1)["symbol"].iloc[0] == "ABL1"
"""
SIZES = [
    (286, 22_283, "float64"),
    (286, 22_283, "float32"),
    (2860, 22_283, "float64"),
    (286, 222_830, "float64"),
]
STEPS = {
    "quantile_normalize": "gn.pp.quantile_normalize({})",
    "quantile_normalize, median": "gn.pp.quantile_normalize({}, target='median')",
    "suquan": "gn.pp.suquan({})",
    "correlated_probit": "gn.tl.correlated_probit({})",
}


def start_up() -> Iterator[dict]:
    yield {"job": "import genonorm, after anndata", "seconds": min(python(IMPORT)[0] for _ in range(3))}
    with tempfile.TemporaryDirectory() as cache:
        for job in ("The main job, first run", "The main job, compiled code cached"):
            rise, before, seconds = peak_bytes("", MAIN_JOB, NUMBA_CACHE_DIR=cache)
            yield {"job": f"{job}, imports included", "seconds": seconds, "peak_gb": (before + rise) / 1e9}


def growth(sizes: Sequence[tuple[int, int, str]] = SIZES) -> Iterator[dict]:
    """`memory` is the peak beyond the input, as a multiple of the input."""
    for n, p, dtype in sizes:
        for name, call in STEPS.items():
            # Wide matrices have ranks of another type, with compiled code of their own.
            warm_up = call.format(f"arrays(40, {p // 5}, {dtype!r})")
            setup = f"from benchmarks.measure import arrays\n{warm_up}\nadata = arrays({n}, {p}, {dtype!r})"
            peak, _, seconds = peak_bytes(setup, call.format("adata"))
            size = n * p * np.dtype(dtype).itemsize
            yield {"step": name, "size": f"{n} x {p} {dtype}", "seconds": seconds, "memory": peak / size}
