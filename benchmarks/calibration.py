"""Can the gene list be trusted? False discoveries where the truth is known."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import genonorm as gn

from . import cohorts

FDR = 0.1
SELECTORS = {
    "correlated probit": {},
    "structure=False": {"structure": False},
    "sparse probit": {"kinship": None},
}
NORMALIZERS = {"median target": None, "svd": ("svd", 1)} | {
    f"{method}, {n_iter} pass{'es' * (n_iter > 1)}": (method, n_iter)
    for method in ("anchored", "spav", "bnd")
    for n_iter in (1, 3)
}
DESIGNS: dict[str, dict] = {
    "pairs": {"stratum": 2, "paired": "stratum"},
    "pairs as a covariate": {"stratum": 2, "covariates": "stratum"},
    "pairs and 5 covariates": {"stratum": 2, "paired": "stratum", "covariates": [f"x{k}" for k in range(5)]},
    "triples": {"stratum": 3, "paired": "stratum"},
    "triples as a covariate": {"stratum": 3, "covariates": "stratum"},
} | {f"{count} covariates": {"covariates": [f"x{k}" for k in range(count)]} for count in (5, 10, 20)}
NOISE_SHAPES = (
    (10, 100_000),
    (10, 1000),
    (20, 20_000),
    (40, 5000),
    (60, 100_000),
    (100, 10_000),
    (300, 1000),
)


def gene_table(adata: AnnData, **options: object) -> tuple[pd.DataFrame, list[type]]:
    """The table, and the kinds of warning raised. The predictor is fitted only at a given alpha."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = gn.get.top_genes(
            gn.tl.correlated_probit(adata, copy=True, predictor="alpha" in options, **options)
        )
    return table, [warning.category for warning in caught]


def simulation(seeds: int = 200) -> Iterator[dict]:
    """The confounded simulation, with no causal gene and with five."""
    rows = []
    for seed in range(seeds):
        null, causal = (gn.datasets.simulate_confounded(n_causal=count, rng=seed) for count in (0, 5))
        for name, options in SELECTORS.items():
            (empty, warned), (table, _) = gene_table(null, **options), gene_table(causal, **options)
            found = causal.var["causal"][table.index[table["qvalue"] <= FDR]]
            rows.append(
                {
                    "model": name,
                    "null_runs_listing": (empty["qvalue"] <= FDR).any(),
                    "null_runs_warned": gn.ConfoundingWarning in warned,
                    "fdr": (~found).sum() / max(1, len(found)),
                    "power": found.sum() / 5,
                }
            )
    yield from _means(rows, ["model"], runs=seeds)


def permutation(
    runs: int = 100, names: tuple[str, ...] = ("leukemia", "singh_prostate", "GSE2034_top1000")
) -> Iterator[dict]:
    """SUQUAN and then the selector, both on the same permuted labels."""
    for name in names:
        adata, rows = cohorts.load(name), []
        for seed in range(runs):
            adata.obs["label"] = np.random.default_rng(seed).permutation(adata.obs["label"].to_numpy())
            for normalizer, setting in NORMALIZERS.items():
                if setting is None:
                    gn.pp.quantile_normalize(adata, target="median", key_added="normalized")
                else:
                    gn.pp.suquan(adata, method=setting[0], n_iter=setting[1], key_added="normalized")
                table, warned = gene_table(adata, layer="normalized")
                rows.append(
                    {
                        "normalizer": normalizer,
                        "runs_listing": (table["qvalue"] <= FDR).any(),
                        "below_0.05": (table["pvalue"].dropna() < 0.05).mean(),
                        "warned": gn.errors.DataWarning in warned,
                    }
                )
        yield from _means(rows, ["normalizer"], cohort=name, runs=runs)


def real_matrices(seeds: int = 100) -> Iterator[dict]:
    """Simulated labels on real matrices: causal genes, and a confounder from the first three components."""
    for name in ("leukemia", "berry_array_119", "GSE2034_top1000"):
        adata, rows = cohorts.load(name), []
        values = stats.zscore(adata.X.astype(float))
        axes = np.linalg.svd(values, full_matrices=False)[0][:, :3]
        for design, coef in {
            "5 at 0.8": 0.8 * (-1.0) ** np.arange(5),
            "2 at 3": np.array([3.0, -3.0]),
        }.items():
            for seed in range(seeds):
                rng = np.random.default_rng(seed)
                causal = rng.choice(adata.n_vars, len(coef), replace=False)
                confounder = 2 * stats.zscore(axes @ rng.normal(size=3))
                adata.obs["label"] = values[:, causal] @ coef + confounder + rng.normal(size=adata.n_obs) > 0
                table = gene_table(adata, alpha=0.5)[0].loc[adata.var_names]
                rows.append({"causal": design} | _list_rules(table, values, causal))
        yield from _means(rows, ["causal"], cohort=name, runs=seeds)


def _list_rules(table: pd.DataFrame, values: np.ndarray, causal: np.ndarray) -> dict:
    """The list's false share, and what some stricter rules make of it."""
    false = ~np.isin(np.arange(len(table)), causal)
    proxy = np.abs(values[:, causal].T @ values).max(axis=0) / len(values) > 0.5
    inflation = max(1, np.median(table["z"] ** 2) / stats.chi2.median(1))
    listed = (table["qvalue"] <= FDR).to_numpy()
    rules = {
        "": listed,
        "_at_0.05": (table["qvalue"] <= 0.05).to_numpy(),
        "_genomic_control": stats.false_discovery_control(stats.chi2.sf(table["z"] ** 2 / inflation, 1))
        <= FDR,
        "_with_coef": listed & (table["coef"] != 0).to_numpy(),
    }
    row = {f"fdr{name}": (chosen & false).sum() / max(1, chosen.sum()) for name, chosen in rules.items()}
    row["fdr_without_proxies"] = (listed & ~proxy).sum() / max(1, listed.sum())
    return row | {f"power{name}": rules[name][causal].mean() for name in ("", "_with_coef")}


def real_cohorts() -> Iterator[dict]:
    """Real labels: which genes lead, and when the selector warns."""
    lineage, paper, blood = (
        cohorts.load("leukemia"),
        cohorts.load("berry_array_119"),
        cohorts.load("berry_wholeblood_159"),
    )
    cases = {"leukemia, BCR/ABL": (lineage, {})}
    lineage = gn.datasets.leukemia()
    cases["leukemia, T against B"] = (lineage, {"label": "lineage", "positive": "T"})
    # The paper takes each of these samples as independent.
    cases["berry_array_119, paper143"] = (paper[paper.obs["paper143"]], {"groups": "none"})
    cases["berry_rnaseq_101"] = (cohorts.load("berry_rnaseq_101"), {})
    cases["berry_wholeblood_159"] = (blood, {})
    cases["GSE20437, cancer against mammoplasty"] = (_breast_epithelium(), {"layer": "suquan"})
    known = ["batch", "GeographicalRegion", "Age"]
    for column in known:
        gn.tl.kinship(blood, kind="rbf" if column == "Age" else "group", obs=column, key_added=column)
    cases["berry_wholeblood_159, batch, site and age"] = (blood, {"kinship": known})
    for name, (adata, options) in cases.items():
        table, warned = gene_table(adata, **options)
        plain = gene_table(adata, **options | {"kinship": None})[0]
        yield {
            "case": name,
            "uncorrected": int((plain["qvalue"] <= FDR).sum()),
            "listed": int((table["qvalue"] <= FDR).sum()),
            "warned": gn.ConfoundingWarning in warned,
            "first": " ".join(map(str, table.get("symbol", table.index)[:5])),
        }


def designs(runs: int = 100, sizes: tuple[int, ...] = (40, 100), n_genes: int = 2000) -> Iterator[dict]:
    """Pairs, triples and covariates on independent noise, with the labels permuted within any strata."""
    for n in sizes:
        for name, design in DESIGNS.items():
            size = design.get("stratum", 1)
            strata = np.arange(n - n % size) // size
            studies = (
                _null_study(
                    np.random.default_rng([seed, 1]).normal(8, 1, (len(strata), n_genes)), strata, seed
                )
                for seed in range(runs)
            )
            yield {"matrix": "noise", "samples": len(strata), "design": name} | _null_scores(studies, design)


def designs_on_real_matrices(runs: int = 100, names: tuple[str, ...] = tuple(DESIGNS)) -> Iterator[dict]:
    """The same on GSE14520's patients, and on 100 leukaemia arrays, for covariates. Only the pairs are real."""
    liver, leukemia = _liver_pairs(), gn.datasets.leukemia().X[:100]
    for name in names:
        design = DESIGNS[name]
        size = design.get("stratum", 1)
        patients = pd.factorize(liver.obs["patient"])[0]
        for matrix, values in ({"GSE14520": liver.X} | ({"leukemia": leukemia} if size == 1 else {})).items():
            strata = patients if size == 2 else np.arange(len(values) // size * size) // size
            studies = (_null_study(values[: len(strata)], strata, seed) for seed in range(runs))
            yield {"matrix": matrix, "samples": len(strata), "design": name} | _null_scores(studies, design)


def _null_study(values: np.ndarray, strata: np.ndarray, seed: int) -> AnnData:
    """One random case in each stratum, or half of all samples if there are no strata; and 20 noise covariates."""
    rng, n = np.random.default_rng(seed), len(strata)
    draws = pd.Series(rng.random(n))
    label = draws > draws.median() if strata.max() == n - 1 else draws.groupby(strata).rank() == 1
    obs = pd.DataFrame(rng.normal(size=(n, 20))).add_prefix("x")
    obs = obs.assign(label=label, stratum=[f"p{stratum}" for stratum in strata]).rename(index=str)
    return AnnData(values, obs=obs, uns={"label": "label"})


def _null_scores(studies: Iterator[AnnData], design: dict) -> dict:
    """z's root mean square over genes and runs, and the runs that list a gene: with the kinship and without."""
    options, rows = {key: value for key, value in design.items() if key != "stratum"}, []
    for adata in studies:
        table = gene_table(adata, **options)[0]
        z, plain = table["z"].dropna(), table["z_unadjusted"].dropna()
        least = stats.false_discovery_control(2 * stats.norm.sf(plain.abs())).min()
        rows.append([(z**2).mean(), (table["qvalue"] <= FDR).any(), (plain**2).mean(), least <= FDR])
    square, listing, plain_square, plain_listing = np.mean(rows, axis=0)
    return {
        "sd": square**0.5,
        "runs_listing": listing,
        "sd_unadjusted": plain_square**0.5,
        "runs_listing_unadjusted": plain_listing,
    }


def paired_study(seed: int = 0, n_genes: int = 5000) -> AnnData:
    """20 patients who differ ten times as much as their own two samples do; one gene in 50 rises in the cases."""
    rng, label = np.random.default_rng(seed), np.tile([False, True], 20)
    values = np.repeat(rng.normal(8, 3, (20, n_genes)), 2, axis=0) + rng.normal(0, 0.3, (40, n_genes))
    causal = np.arange(n_genes) < n_genes // 50
    values[np.ix_(label, causal)] += 0.6
    obs = {"label": label, "patient": np.repeat([f"p{number}" for number in range(20)], 2)}
    return AnnData(values, obs=obs, var={"causal": causal}, uns={"label": "label"})


def paired_power(seeds: int = 50) -> Iterator[dict]:
    """How many of 100 effects within pairs are listed."""
    settings = {
        "paired": {"paired": "patient"},
        "paired, no kinship": {"paired": "patient", "kinship": None},
        "pairs ignored": {},
    }
    for name, options in settings.items():
        lists = []
        for seed in range(seeds):
            table = gene_table(adata := paired_study(seed), **options)[0]
            lists.append(adata.var["causal"][table.index[table["qvalue"] <= FDR]])
        found = [listed.sum() for listed in lists]
        false = np.mean([(~listed).sum() / max(1, len(listed)) for listed in lists])
        yield {
            "analysis": name,
            "found": np.mean(found),
            "fewest": int(min(found)),
            "fdr": false,
            "runs": seeds,
        }


def false_warnings(runs: int = 100, shapes: tuple[tuple[int, int], ...] = NOISE_SHAPES) -> Iterator[dict]:
    """How often quantile-normalised noise raises ConfoundingWarning. Every other run has 30% cases, not half."""
    for n, p in shapes:
        warned = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            values = rng.normal(8, 2, p).astype(np.float32) + rng.standard_normal((n, p), np.float32) / 2
            adata = AnnData(values, obs={"label": np.arange(n) < n * (0.5, 0.3)[seed % 2]})
            gn.pp.quantile_normalize(adata)
            warned.append(gn.ConfoundingWarning in gene_table(adata, label="label", layer="qn_mean")[1])
        yield {"samples": n, "genes": p, "runs_warned": np.mean(warned), "runs": runs}


def _series(name: str) -> AnnData:
    if not (folder := os.environ.get("GENONORM_TEST_DATA")):
        raise SystemExit(f"Set GENONORM_TEST_DATA to the folder that holds geo/{name}_series_matrix.txt.gz.")
    return gn.io.read_geo(Path(folder, "geo", f"{name}_series_matrix.txt.gz"), annotate=False)


def _liver_pairs() -> AnnData:
    """The 19 patients who have both a tumour, "LCS-039A", and its neighbouring tissue, "LCS-039B"."""
    adata = _series("GSE14520-GPL571")
    adata.obs["patient"] = adata.obs["source_name_ch1"].astype(str).str.rstrip("AB")
    return adata[adata.obs["patient"].duplicated(keep=False)].copy()


def _breast_epithelium() -> AnnData:
    adata = _series("GSE20437")
    adata = adata[adata.obs["specimen"] != "Prophylactic Mastectomy"].copy()
    adata.obs["label"], adata.uns["label"] = adata.obs["specimen"] != "Reduction Mammoplasty", "label"
    gn.pp.log2(adata)
    gn.pp.suquan(adata, layer="log2")
    return adata


def _means(rows: list[dict], by: list[str], **constant: object) -> list[dict]:
    return [
        constant | row
        for row in pd.DataFrame(rows).groupby(by, sort=False).mean().reset_index().to_dict("records")
    ]
