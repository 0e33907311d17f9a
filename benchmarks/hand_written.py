"""What each LAPACK binding and the sort buy over the library call that would replace it, on one thread.

The bindings also release the GIL, which SciPy's wrappers of the same routines hold. `side_by_side` shows that.
"""

import time
from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import spotrf, strtri

from genonorm._numerics import lapack
from genonorm._numerics.ranks.sorting import sorted_runs
from genonorm._support.parallel import one_thread, serial_blas, thread_each

from .measure import arrays, best_of, row


def routines(n: int = 1600) -> Iterator[dict]:
    genes = np.random.default_rng(0).standard_normal((n, 512), np.float32)
    matrix = genes @ genes.T / 512 + np.eye(n, dtype=np.float32)
    root, total, values = lapack.inverse_factor(matrix.copy()), np.zeros_like(matrix), arrays(100).X
    jobs = {
        "sorted_runs": (
            lambda: list(sorted_runs(values)),
            lambda: np.take_along_axis(values, values.argsort(), 1),
        ),
        "inverse_factor": (
            lambda: lapack.inverse_factor(matrix.copy()),
            lambda: np.linalg.inv(np.linalg.cholesky(matrix)),
        ),
        "lower_times": (lambda: lapack.lower_times(root, genes), lambda: root @ genes),
        "lower_gram": (lambda: lapack.lower_gram(root), lambda: root.T @ root),
        "add_gram": (
            lambda: lapack.add_gram(total, genes),
            lambda: np.add(total, genes @ genes.T, out=total),
        ),
        "Spectrum": (
            lambda: lapack.Spectrum(matrix).vectors(10),
            lambda: (linalg.eigvalsh(matrix), linalg.eigh(matrix, subset_by_index=(n - 10, n - 1))),
        ),
    }
    for name, pair in jobs.items():
        with serial_blas(), one_thread():
            seconds = [best_of(3, job, time.process_time)[0] for job in pair]
        yield row(name, "NumPy or SciPy", *seconds)


def side_by_side(n: int = 1600) -> Iterator[dict]:
    """Four factorisations on every core, as the folds make them."""
    matrix = np.eye(n, dtype=np.float32) + 1
    jobs = (
        lambda _: lapack.inverse_factor(matrix.copy()),
        lambda _: strtri(spotrf(matrix.T)[0], overwrite_c=True),
    )
    with serial_blas():
        seconds = [best_of(3, lambda job=job: thread_each(job, range(4)))[0] for job in jobs]
    yield row("inverse_factor on threads", "SciPy's potrf and trtri", *seconds)
