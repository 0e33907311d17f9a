"""Can the posterior be trusted? Against a Markov chain, against known truth beside susieR, and for speed."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import genonorm as gn
from genonorm._numerics.mixed.posterior.evidence import VARIANCES, prior_log_odds
from genonorm._numerics.mixed.posterior.signals import pip_qvalues

from . import cohorts
from .markov_chain import gibbs_pip
from .measure import arrays, best_of, rscript

FDR = 0.1
KEY = "correlated_probit"
MATRICES = ("GSE2034_top1000", "leukemia", "hapmap3, a third")
SUSIE_SEEDS = dict(zip(MATRICES, (50, 20, 20), strict=True))  # a fit takes it one to five seconds
DESIGNS = {"none": np.empty(0), "2 at 3": np.array([3.0, -3.0]), "5 at 0.8": 0.8 * (-1.0) ** np.arange(5)}
PRIOR = "from the prior"  # a Poisson number of effects, of the sizes that the model expects
BINS = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)

R_SUSIE = """
folder <- commandArgs(TRUE)[1]
read <- function(name) matrix(readBin(file.path(folder, name), "double", 1e8), nrow = {n})
x <- read("x.bin")
y <- read("y.bin")
out <- file(file.path(folder, "out.bin"), "wb")
for (run in seq_len(ncol(y))) {{
  fit <- susieR::susie(x, y[, run], L = 10)
  sets <- numeric(ncol(x))
  for (number in seq_along(fit$sets$cs)) sets[fit$sets$cs[[number]]] <- number
  writeBin(c(fit$pip, sets), out)
}}
close(out)
cat(0)
"""


def fitted(adata: AnnData, **options: object) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The gene table and the signals. Confounded labels rightly warn."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gn.tl.correlated_probit(adata, predictor=False, **options)
        gn.tl.posterior(adata)
    return adata.varm[KEY], gn.get.signals(adata)


def small_problem(seed: int, related: bool) -> tuple[AnnData, dict, np.ndarray]:
    """60 samples and four triples of genes that correlate 0.9, 0.7, 0.3 and 0, with 0, 1 or 2 effects."""
    rng, n, count = np.random.default_rng(seed), 60, seed % 3
    shared = np.repeat(rng.normal(size=(n, 4)) * [3, 1.5, 0.7, 0], 3, axis=1)
    X = stats.zscore(shared + rng.normal(size=(n, 12)))
    factors, batch = rng.normal(size=(n, 40)) / np.sqrt(40), np.arange(n) % 4
    K = factors @ factors.T + (batch[:, None] == batch)
    K *= 2 * related / np.diag(K).mean()
    margins = X[:, rng.choice(12, count, replace=False)] @ rng.choice([-1.5, -0.8, 0.8, 1.5], count)
    label = margins + np.linalg.cholesky(K + np.eye(n)) @ rng.normal(size=n) > 0
    adata = AnnData(X, obs={"label": label}, obsp={"given": K}, uns={"label": "label"})
    return adata, {"kinship": "given", "lambda1": 2.0} if related else {"kinship": None}, K


def gap_to_chain(seed: int, related: bool, sweeps: int = 1000) -> tuple[float, float]:
    """The largest gap in pip, and the chain's largest standard error."""
    adata, options, K = small_problem(seed, related)
    y = np.where(adata.obs["label"], 1.0, -1.0)
    pip, error = gibbs_pip(adata.X, y, K, np.exp(prior_log_odds(12)), VARIANCES, sweeps)
    return np.abs(fitted(adata, **options)[0]["pip"] - pip).max(), error.max()


def exact(problems: int = 18) -> Iterator[dict]:
    for related in (False, True):
        gaps, errors = np.transpose([gap_to_chain(seed, related) for seed in range(problems)])
        yield {
            "kinship": related,
            "problems": problems,
            "largest_gap": gaps.max(),
            "median_of_largest": np.median(gaps),
            "chain_error": errors.max(),
        }


@cache
def _matrix(name: str) -> tuple[AnnData, np.ndarray, np.ndarray]:
    """The data, their standardised values, and the first five principal components."""
    if name.startswith("hapmap3"):
        adata = gn.io.read_plink(Path(os.environ["GENONORM_TEST_DATA"], "genotypes", "hapmap3"))
        adata.X, adata.uns["label"] = adata.X.compute(), "label"
        adata = adata[::3].copy() if name.endswith("a third") else adata
    else:
        adata = cohorts.load(name)
    values = np.nan_to_num(adata.X - np.nanmean(adata.X, axis=0, dtype=float))
    values /= np.maximum(values.std(axis=0), 1e-12)
    return adata, values, np.linalg.eigh(values @ values.T)[1][:, :-6:-1]


def _draw(name: str, design: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A label from causal genes, noise and a confounder within the first three components; and those genes."""
    (_, values, axes), rng = _matrix(name), np.random.default_rng(seed)
    if (effects := DESIGNS.get(design)) is None:
        effects = rng.normal(0, np.sqrt(rng.choice(VARIANCES, rng.poisson(2))))
    causal = rng.choice(values.shape[1], len(effects), replace=False)
    confounder = 2 * stats.zscore(axes[:, :3] @ rng.normal(size=3))
    return values[:, causal] @ effects + confounder + rng.normal(size=len(values)) > 0, causal


def _false_share(hits: np.ndarray) -> float:
    return np.count_nonzero(~hits) / max(1, len(hits))


def _judged(pip: np.ndarray, sets: list[np.ndarray], causal: np.ndarray) -> dict:
    hits = np.isin(np.flatnonzero(pip_qvalues(pip) <= FDR), causal)
    return {
        "fdr": _false_share(hits),
        "power": hits.sum() / len(causal) if len(causal) else np.nan,
        "runs_with_set": bool(sets),
        "sets": len(sets),
        "true_sets": sum(np.isin(genes, causal).any() for genes in sets),
    }


@cache
def _run(name: str, design: str, seed: int) -> tuple[dict, np.ndarray, np.ndarray]:
    """One run's scores, and how many genes and causal genes fell in each bin of pip."""
    adata = _matrix(name)[0]
    adata.obs["label"], causal = _draw(name, design, seed)
    table, signals = fitted(adata)
    pip, sets = table["pip"].to_numpy(), [adata.var_names.get_indexer(genes) for genes in signals["genes"]]
    true = np.array([np.isin(genes, causal).any() for genes in sets], bool)
    listed = pip_qvalues(signals["probability"].to_numpy()) <= FDR
    row = _judged(pip, [genes for genes, sure in zip(sets, signals["credible"], strict=True) if sure], causal)
    row |= {
        "score_test_fdr": _false_share(np.isin(np.flatnonzero(table["qvalue"] <= FDR), causal)),
        "runs_with_signal": bool(sets),
        "signal_fdr": _false_share(true[listed]),
        "converged": adata.uns[KEY]["posterior"]["converged"],
    }
    return row, np.histogram(pip, BINS)[0], np.histogram(pip[causal], BINS)[0]


def _summary(rows: list[dict], **constant: object) -> dict:
    table, totals = pd.DataFrame(rows), ["sets", "true_sets"]
    return constant | {"runs": len(rows)} | table.mean().to_dict() | table[totals].sum().to_dict()


def real_matrices(seeds: int = 100, names: tuple[str, ...] = MATRICES) -> Iterator[dict]:
    """Simulated, confounded labels on real matrices. `sets` are the credible ones."""
    for name in names:
        for design in DESIGNS:
            yield _summary([_run(name, design, seed)[0] for seed in range(seeds)], cohort=name, causal=design)


def whole_hapmap(seeds: int = 4) -> Iterator[dict]:
    """All 957 founders, where a run takes seconds."""
    return real_matrices(seeds, ("hapmap3",))


def calibration(seeds: int = 100) -> Iterator[dict]:
    """The share of causal genes in each bin of pip: in the runs of `real_matrices`, and where the prior is true."""
    sources = {"real_matrices": (MATRICES, tuple(DESIGNS)), PRIOR: (MATRICES[:2], (PRIOR,))}
    for source, (names, designs) in sources.items():
        runs = [_run(name, design, seed)[1:] for name in names for design in designs for seed in range(seeds)]
        for low, high, genes, causal in zip(BINS, BINS[1:], *np.sum(runs, axis=0), strict=False):
            yield {
                "effects": source,
                "from": low,
                "to": high,
                "genes": genes,
                "causal": causal / max(1, genes),
            }


def susie(seeds: dict[str, int] = SUSIE_SEEDS) -> Iterator[dict]:
    """susieR on the labels of `real_matrices`, as they are and with five principal components regressed out."""
    for name, count in seeds.items():
        _, values, axes = _matrix(name)
        draws = [(design, *_draw(name, design, seed)) for design in DESIGNS for seed in range(count)]
        for design in DESIGNS:
            ours = [_run(name, design, seed)[0] for seed in range(count)]
            yield _summary(ours, cohort=name, method="genonorm", causal=design)
        for method, basis in (("susieR", axes[:, :0]), ("susieR with components", axes)):
            fits = _in_susie(values, np.array([label for _, label, _ in draws], float).T, basis)
            rows: dict[str, list[dict]] = {design: [] for design in DESIGNS}
            for (design, _, causal), (pip, numbers) in zip(draws, fits, strict=True):
                sets = [np.flatnonzero(numbers == number) for number in np.unique(numbers[numbers > 0])]
                rows[design].append(_judged(pip, sets, causal))
            for design, judged in rows.items():
                yield _summary(judged, cohort=name, method=method, causal=design)


def _in_susie(values: np.ndarray, labels: np.ndarray, basis: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in (("x.bin", values), ("y.bin", labels)):
            Path(folder, name).write_bytes((matrix - basis @ (basis.T @ matrix)).tobytes(order="F"))
        rscript(R_SUSIE.format(n=len(values)), Path(folder))
        return np.fromfile(Path(folder, "out.bin")).reshape(labels.shape[1], 2, -1)


NOISE = {  # samples, and then numeric covariates or None for matched pairs
    "6 samples": (6, 0),
    "40 samples": (40, 0),
    "40 samples, 4 covariates": (40, 4),
    "40 samples, 10 covariates": (40, 10),
    "100 samples, 25 covariates": (100, 25),
    "5 pairs": (10, None),
    "20 pairs": (40, None),
}


def noise(seeds: int = 100, designs: tuple[str, ...] = tuple(NOISE)) -> Iterator[dict]:
    """2,000 genes of pure noise, in the designs that inflate a plain score test."""
    for design in designs:
        (n, count), rows = NOISE[design], []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            obs = {f"c{number}": rng.normal(size=n) for number in range(count or 0)}
            options = {"paired": "patient"} if count is None else {"covariates": list(obs)}
            obs |= {"label": np.arange(n) % 2 == 1, "patient": pd.Categorical(np.arange(n) // 2)}
            adata = AnnData(rng.normal(8, 1, (n, 2000)), obs=obs, uns={"label": "label"})
            signals = fitted(adata, **options)[1]
            rows.append((len(signals) > 0, signals["credible"].any()))
        shares = dict(zip(("runs_with_signal", "runs_with_set"), np.mean(rows, axis=0), strict=True))
        yield {"design": design, "runs": seeds} | shares


def speed() -> Iterator[dict]:
    """The posterior beside the selector's cross-validation: the default selector less its tests alone."""
    jobs = {
        "leukaemia, 111 x 12,625": (cohorts.load("leukemia"), {}),
        "286 x 22,283": (arrays(), {}),
        "286 x 22,283, dense kinship": (arrays(), {"lambda1": 1.0}),
        "1,000 x 20,000, dense kinship": (arrays(1000, 20_000), {"lambda1": 1.0}),
    }
    for job, (adata, options) in jobs.items():
        select, repeats = partial(gn.tl.correlated_probit, adata, **options), 3 if adata.n_obs < 500 else 1
        validation = best_of(repeats, select)[0] - best_of(repeats, partial(select, predictor=False))[0]
        ours = best_of(repeats, partial(gn.tl.posterior, adata))[0]
        yield {
            "job": f"The posterior, {job}",
            "peer": "the selector's cross-validation",
            "ours_s": ours,
            "peer_s": validation,
            "ratio": validation / ours,
        }
