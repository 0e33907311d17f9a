"""Data beyond the workers' memory, on a two-worker Dask cluster on loopback. All of it is simulated."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bed_reader
import dask.array as da
import numpy as np
import pandas as pd
from anndata import AnnData
from distributed import Client, LocalCluster

import genonorm as gn

from .measure import require

WORKER_BYTES = 10**9


@contextmanager
def _cluster(worker_bytes: int) -> Iterator[tuple[Client, Path]]:
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(memory_limit=worker_bytes, local_directory=folder, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client, Path(folder)


def _peak_gb() -> float:
    line = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) * 1024 / 1e9


def normalization() -> Iterator[dict]:
    """From Zarr to Zarr, with a matrix three times the workers' total limit."""
    p = 20_000
    n = 3 * 2 * WORKER_BYTES // (4 * p)
    with _cluster(WORKER_BYTES) as (client, folder):
        source = da.random.default_rng(0).random((n, p), np.float32, chunks=(250, p))
        source.to_zarr(folder / "in.zarr")
        adata = AnnData(da.from_zarr(folder / "in.zarr"))
        for target in ("mean", "median"):
            start = time.perf_counter()
            gn.pp.quantile_normalize(adata, target=target, key_added="done")
            fitted = time.perf_counter()
            adata.layers["done"].to_zarr(folder / f"{target}.zarr")
            seconds = {"fit_s": fitted - start, "apply_and_write_s": time.perf_counter() - fitted}

            model = gn.get.model(adata, "done")
            require(
                np.allclose(model.target_, np.arange(1, p + 1) / (p + 1), atol=2e-4), "the uniform quantiles"
            )
            written = da.from_zarr(folder / f"{target}.zarr")[-5:].compute()
            require(np.array_equal(written, model.transform(adata.X[-5:].compute())), "the written values")
            size = {"job": f"{target} target, {n:,} x {p:,}", "matrix_gb": adata.X.nbytes / 1e9}
            yield size | seconds | {"worker_peak_gb": max(client.run(_peak_gb).values())}


def gene_tests(n: int = 1000, p: int = 300_000) -> Iterator[dict]:
    """The first two steps and the pathways, on a matrix larger than the workers' total limit."""
    names, is_case = [f"g{j}" for j in range(p)], np.arange(n) % 2 == 0
    sets = {f"set{k}": names[50 * k : 50 * (k + 1)] for k in range(2000)}
    with _cluster(WORKER_BYTES) as (client, folder):
        noise = da.random.default_rng(0).normal(size=(n, p), chunks=(n, 4000))
        levels = da.random.default_rng(1).normal(8, 1.5, p, chunks=4000)
        changed = da.arange(p, chunks=4000) < 50
        (levels + noise + 0.5 * changed * is_case[:, None]).to_zarr(folder / "in.zarr")
        obs = pd.DataFrame({"case": is_case}, [f"s{i}" for i in range(n)])
        adata = AnnData(da.from_zarr(folder / "in.zarr"), obs=obs, var=pd.DataFrame(index=names))
        start = time.perf_counter()
        gn.tl.differential(adata, "case")
        tested = time.perf_counter()
        gn.tl.pathways(adata, sets=sets)
        seconds = {"differential_s": tested - start, "pathways_s": time.perf_counter() - tested}
        require(gn.get.pathways(adata).index[0] == "set0", "the planted set")
        peaks = {"worker_peak_gb": max(client.run(_peak_gb).values()), "own_peak_gb": _peak_gb()}
        yield {"job": f"{n:,} x {p:,}", "matrix_gb": adata.X.nbytes / 1e9} | seconds | peaks


def genotypes(n: int = 2000, p: int = 200_000) -> Iterator[dict]:
    """The default selector on a PLINK file of four populations, with ten causal variants."""
    rng, population = np.random.default_rng(0), np.arange(n) % 4
    with _cluster(3 * WORKER_BYTES) as (client, folder):
        liability = 0.7 * (population - 1.5) + rng.normal(size=n)
        with bed_reader.create_bed(folder / "study.bed", iid_count=n, sid_count=p) as bed:
            for variant in range(p):
                shares = np.clip(rng.uniform(0.1, 0.9) + rng.normal(0, 0.08, 4), 0.02, 0.98)
                counts = (rng.random((2, n), np.float32) < shares[population]).sum(axis=0, dtype=np.int8)
                bed.write(counts)
                if variant % (p // 10) == 0:
                    liability += 0.4 * (counts - counts.mean()) / counts.std()
        start = time.perf_counter()
        adata = gn.io.read_plink(folder / "study.bed")
        adata.obs["label"] = liability > 0
        gn.tl.correlated_probit(adata, "label")
        seconds = time.perf_counter() - start
        listed = pd.Index(adata.var_names).get_indexer(gn.get.top_genes(adata, fdr=0.1).index)
        yield {
            "job": f"The default selector, {n:,} x {p:,}",
            "seconds": seconds,
            "causal_listed": int(np.sum(listed % (p // 10) == 0)),
            "others_listed": int(np.sum(listed % (p // 10) != 0)),
            "worker_peak_gb": max(client.run(_peak_gb).values()),
            "client_peak_gb": _peak_gb(),
        }
