"""Start-up time, and how time and memory grow with the data."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

import numpy as np

from .measure import ROOT, peak_bytes

IMPORTS = "import anndata, sklearn, numba, matplotlib.pyplot"
SIZES = [
    (286, 22_283, "float64"),
    (2860, 22_283, "float64"),
    (286, 222_830, "float64"),
]
# Each step, and what must come before it.
STEPS = {
    "quantile_normalize": ("gn.pp.quantile_normalize({0})", ""),
    "steady_normalize": ("gn.pp.steady_normalize({0})", ""),
    "suquan": ("gn.pp.suquan({0})", ""),
    "sample_qc": ("gn.tl.sample_qc({0})", ""),
    "differential, without factors": ("gn.tl.differential({0}, n_factors=0)", ""),
    "differential": ("gn.tl.differential({0})", ""),
    "pathways": ("gn.tl.pathways({0})", "gn.tl.differential({0})"),
    "survival": ("gn.tl.survival({0}, 'time', 'event')", ""),
    "mixed model": ("gn.tl.correlated_probit({0}, 'number')", ""),
    "correlated_probit": ("gn.tl.correlated_probit({0})", ""),
    "posterior": ("gn.tl.posterior({0})", "gn.tl.correlated_probit({0}, predictor=False)"),
    "signature": ("gn.tl.signature({0})", ""),
}


def _seconds(*arguments: str, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, cwd=ROOT, check=True, capture_output=True
    )
    return time.perf_counter() - start


def start_up(repeats: int = 3) -> Iterator[dict]:
    """The README's command, from start to exit. Its first run compiles into an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        command, cache = ("-m", "genonorm", "run", "--out", f"{folder}/out"), f"{folder}/cache"
        _seconds("-c", IMPORTS)
        first = _seconds(*command, NUMBA_CACHE_DIR=cache)
        pairs = [(_seconds("-c", IMPORTS), _seconds(*command, NUMBA_CACHE_DIR=cache)) for _ in range(repeats)]
    imports, warm = np.min(pairs, axis=0)
    yield {"job": "genonorm run, warm", "seconds": warm, "baseline": IMPORTS, "times": warm / imports}
    yield {"job": "genonorm run, first", "seconds": first, "baseline": "its warm run", "times": first / warm}


def growth(
    sizes: Sequence[tuple[int, int, str]] = SIZES, steps: Sequence[str] = tuple(STEPS)
) -> Iterator[dict]:
    """`memory` is the peak beyond the input, as a multiple of the input."""
    for n, p, dtype in sizes:
        for name in steps:
            call, before = STEPS[name]
            # Wide matrices have ranks of another type, with compiled code of their own.
            setup = [
                "from benchmarks.measure import named_arrays as arrays",
                f"small, adata = arrays(40, {p // 3}, {dtype!r}), arrays({n}, {p}, {dtype!r})",
                *(line.format("small") for line in (before, call)),
                before.format("adata"),
            ]
            peak, _, seconds = peak_bytes("\n".join(setup), call.format("adata"))
            size = n * p * np.dtype(dtype).itemsize
            yield {"step": name, "size": f"{n} x {p} {dtype}", "seconds": seconds, "memory": peak / size}
