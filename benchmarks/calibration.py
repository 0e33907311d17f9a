"""Can the gene list be trusted? False discoveries where the truth is known."""

import warnings
from collections.abc import Iterator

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


def gene_table(adata: AnnData, **options: object) -> tuple[pd.DataFrame, list[type]]:
    """The table, and the kinds of warning raised. With alpha=1 the tests are the same and no path is fitted."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = gn.get.top_genes(gn.tl.correlated_probit(adata, copy=True, **{"alpha": 1} | options))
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
                        "warned": UserWarning in warned,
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
    cases["berry_array_119, paper143"] = (paper[paper.obs["paper143"]], {})
    cases["berry_rnaseq_101"] = (cohorts.load("berry_rnaseq_101"), {})
    cases["berry_wholeblood_159"] = (blood, {})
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
            "first": " ".join(map(str, table["symbol"][:5])),
        }


def _means(rows: list[dict], by: list[str], **constant: object) -> list[dict]:
    return [
        constant | row
        for row in pd.DataFrame(rows).groupby(by, sort=False).mean().reset_index().to_dict("records")
    ]
