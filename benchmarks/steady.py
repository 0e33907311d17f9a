"""What `pp.steady_normalize` does to the first gene list, on real arrays with changes and faults planted in them."""

import os
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import numpy as np

import genonorm as gn

DRAWS, GENES, FDR = 10, 5_000, 0.1
SCENARIOS = {
    "no change": {},
    "10% four-fold higher": {"raised": 0.1, "by": 2},
    "30% two-fold higher": {"raised": 0.3, "by": 1},
    "30% four-fold higher, 4 against 4": {"raised": 0.3, "by": 2, "size": 4},
    "30% two-fold higher, arrays distorted": {"raised": 0.3, "by": 1, "distorted": 0.3},
    "cases 9% brighter": {"brighter": 0.12},
    "cases' faintest 5% blank": {"blank": (0, 0, 0.05)},
    "about 20% against 15% blank": {"blank": (0.1, 0.2, 0.05)},
    "the same, 10% two-fold higher": {"blank": (0.1, 0.2, 0.05), "raised": 0.1, "by": 1},
}


def matrices() -> Iterator[tuple[str, np.ndarray]]:
    cohort = gn.datasets.leukemia()
    yield "leukemia", cohort[(cohort.obs["molecular_type"] == "NEG") & (cohort.obs["lineage"] == "B")].X
    folder = Path(os.environ["GENONORM_TEST_DATA"])
    yield "berry_array_119", ad.read_h5ad(folder / "cohorts" / "berry_array_119.h5ad").X
    yield "GSE20437", np.log2(gn.io.read_geo(folder / "geo" / "GSE20437_series_matrix.txt.gz").X)


def planted(real, seed, *, size=20, raised=0.0, by=0, brighter=0.0, distorted=0.0, blank=None):
    """The study, whose label is arbitrary, and which genes truly differ."""
    rng, case = np.random.default_rng(seed), np.arange(2 * size) < size
    samples, genes = rng.permutation(len(real))[: 2 * size], rng.permutation(real.shape[1])[:GENES]
    values, true = np.array(real[samples][:, genes], float), np.arange(GENES) < raised * GENES
    values += by * np.outer(case, true) + brighter * case[:, None]
    level = (values - values.mean()) / values.std()
    values += distorted * (rng.normal(size=(2 * size, 1)) + 0.5 * rng.normal(size=(2 * size, 1)) * level)
    if blank:
        shares = rng.uniform(*blank[:2], 2 * size) + blank[2] * case
        limits = np.array([np.quantile(row, share) for row, share in zip(values, shares, strict=True)])
        values[values < limits[:, None]] = np.nan
    return ad.AnnData(values, obs={"case": case}), true


def errors() -> Iterator[dict]:
    """Means over draws of the false genes, their share of the list, and the power."""
    for name, real in matrices():
        for scenario, options in SCENARIOS.items():
            found = {"none": [], "quantile": [], "steady": []}
            for seed in range(DRAWS):
                adata, true = planted(real, seed, **options)
                with warnings.catch_warnings(action="ignore"):
                    gn.pp.quantile_normalize(adata, target="median", key_added="quantile")
                    gn.pp.steady_normalize(adata)
                    for method, draws in found.items():
                        gn.tl.differential(
                            adata, "case", layer=None if method == "none" else method, n_factors=0
                        )
                        listed = adata.varm["differential"]["qvalue"].to_numpy() <= FDR
                        false = listed[~true].sum()
                        draws.append(
                            (false, false / max(listed.sum(), 1), listed[true].sum() / max(true.sum(), 1))
                        )
            row = {"matrix": name, "scenario": scenario}
            for method, draws in found.items():
                columns = (f"{method}_{what}" for what in ("false", "fdr", "power"))
                row |= dict(zip(columns, np.mean(draws, axis=0).round(3), strict=True))
            yield row


def counts() -> Iterator[dict]:
    """Real counts, 20 against 20, with the controls' reads of some genes thinned."""
    for path in ("cohorts/berry_rnaseq_101", "validation/tb_gse101705"):
        real = ad.read_h5ad(Path(os.environ["GENONORM_TEST_DATA"], f"{path}.h5ad")).X.astype(int)
        for share, fold in ((0.0, 1), (0.1, 4), (0.3, 2)):
            case, true, draws = np.arange(40) < 20, np.arange(GENES) < share * GENES, []
            for rng in map(np.random.default_rng, range(DRAWS)):
                reads = real[rng.permutation(len(real))[:40]][:, rng.permutation(real.shape[1])[:GENES]]
                adata = ad.AnnData(
                    rng.binomial(reads, np.where(np.outer(~case, true), 1 / fold, 1)), obs={"case": case}
                )
                gn.pp.filter_counts(adata, "case")
                gn.pp.log_cpm(adata)
                gn.pp.steady_normalize(adata, layer="log_cpm")
                draw, tested = [adata.uns["steady"]["changed"]], true & adata.var["expressed"].to_numpy()
                for layer in ("log_cpm", "steady"):
                    with warnings.catch_warnings(action="ignore"):
                        gn.tl.differential(adata, "case", layer=layer, n_factors=0, groups="none")
                    listed = adata.varm["differential"]["qvalue"].to_numpy() <= FDR
                    draw += [
                        listed[~true].sum() / max(listed.sum(), 1),
                        listed[tested].sum() / max(tested.sum(), 1),
                    ]
                draws.append(draw)
            columns = ("changed", "tmm_fdr", "tmm_power", "steady_fdr", "steady_power")
            yield {"matrix": path, "raised": share} | dict(zip(columns, np.mean(draws, axis=0), strict=True))


def speed() -> Iterator[dict]:
    """At 2,000 samples by 20,000 genes, beside quantile normalisation. The result alone is one times the input."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((2_000, 20_000), np.float32) * np.float32(0.4)
    values += rng.normal(8, 2, 20_000).astype(np.float32) + rng.normal(0, 0.3, (2_000, 1)).astype(np.float32)
    for step in (gn.pp.set_scale, gn.pp.steady_normalize, gn.pp.quantile_normalize):
        step(ad.AnnData(values[:20, :2_000].copy()))
        adata, start = ad.AnnData(values), time.process_time()
        step(adata)
        seconds = time.process_time() - start
        tracemalloc.start()
        step(ad.AnnData(values))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"step": step.__name__, "cpu_seconds": seconds, "peak_over_input": peak / values.nbytes}
