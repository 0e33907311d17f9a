"""Whether a study gives the same genes in each form that its values come in, and what real matrices are taken for."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn

from .quality import cohorts

GENES, NULL_DRAWS, FDR = 6_000, 10, 0.1
LOSSY = ("TPM", "log2(TPM + 1)", "z-scores")


def studies() -> Iterator[tuple[str, ad.AnnData, bool]]:
    """Each with obs["case"] and nothing else, on a random part of its genes, and whether it holds counts."""
    folder = Path(os.environ["GENONORM_TEST_DATA"])
    pasilla = pd.read_csv(folder / "cohorts" / "pasilla_gene_counts.tsv", sep="\t", index_col=0).T
    berry = ad.read_h5ad(folder / "cohorts" / "berry_rnaseq_101.h5ad")
    leukemia = gn.datasets.leukemia()
    leukemia = leukemia[leukemia.obs["bcr_abl"].notna()]
    breast = gn.io.read_geo(folder / "geo" / "GSE20437_series_matrix.txt.gz")
    for name, values, case, are_counts in (
        ("pasilla", pasilla.to_numpy(), pasilla.index.str.startswith("treated"), True),
        ("berry_rnaseq_101", berry.X, berry.obs["tb"] == berry.obs["tb"].iloc[0], True),
        ("leukemia", leukemia.X, leukemia.obs["molecular_type"] == "BCR/ABL", False),
        ("GSE20437", np.log2(breast.X), breast.obs["disease state"] == "breast cancer", False),
    ):
        genes = np.random.default_rng(0).permutation(values.shape[1])[:GENES]
        yield name, ad.AnnData(np.array(values[:, genes], float), obs={"case": np.asarray(case)}), are_counts


def count_forms(counts: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, dict]]:
    shared = (counts > 0) & (rng.random(counts.shape[1]) < 0.4)
    estimated = (counts + shared * rng.uniform(-0.49, 0.49, counts.shape)).round(3)
    rates = counts / rng.lognormal(0.7, 0.7, counts.shape[1])
    tpm = rates / rates.sum(axis=1, keepdims=True) * 1e6 * GENES / 20_000
    lost = rng.random(counts.shape) < 10 / counts.size
    yield "estimated counts", estimated, {}
    yield "estimated, none whole", (counts * rng.uniform(0.98, 1.02, counts.shape)).round(3), {}
    yield "a few blanks", np.where(lost, np.nan, counts), {}
    yield "-999 for missing", np.where(lost, -999, counts), {"missing": -999}
    yield "log2(count + 1)", np.log2(counts + 1).round(4), {}
    yield "log2(estimated + 1)", np.log2(estimated + 1).round(4), {}
    yield "ln(count + 1)", np.log1p(counts).round(4), {}
    yield "half logged", np.where(np.arange(len(counts))[:, None] % 2, np.log2(counts + 1), counts), {}
    yield "TPM", tpm.round(2), {}
    yield "log2(TPM + 1)", np.log2(tpm + 1).round(3), {}
    yield "z-scores", z_scores(np.log2(tpm + 1)), {}


def array_forms(logs: np.ndarray, case: np.ndarray, rng: np.random.Generator) -> Iterator[tuple]:
    lost, on_controls = rng.random(logs.shape) < 0.001, logs - logs[~case].mean(axis=0)
    yield "linear", 2**logs, {}
    yield "linear, whole", np.round(2**logs), {"scale": "linear"}
    yield "linear, under 50", 2 ** (logs - logs.max()) * 50, {}
    yield "millions, 0 for missing", np.where(lost, 0, np.round(2 ** (logs + 17))), {}
    yield "log10", (logs * np.log10(2)).round(4), {"scale": "log10"}
    yield "ln", (logs * np.log(2)).round(4), {"scale": "ln"}
    yield "-999 for missing", np.where(lost, -999, logs), {"missing": -999}
    yield "half logged", np.where(np.arange(len(logs))[:, None] % 2, logs, 2**logs), {}
    yield "centred on the mean", logs - logs.mean(axis=0), {}
    yield "centred on the controls", on_controls, {}
    yield "ratios to the controls", 2**on_controls, {}
    yield "z-scores", z_scores(logs), {}


def z_scores(logs: np.ndarray) -> np.ndarray:
    return ((logs - logs.mean(axis=0)) / np.maximum(logs.std(axis=0, ddof=1), 1e-9)).round(4)


def first_step(values: np.ndarray, case: np.ndarray, **options) -> tuple[str, pd.DataFrame]:
    """What the values were taken for, and the first step's table."""
    with warnings.catch_warnings(action="ignore"):
        adata = gn.run(
            ad.AnnData(values, obs={"case": case}), "case", tests_only=True, n_factors=0, **options
        ).adata
    return adata.uns["genonorm_scale"]["kind"], adata.varm["differential"]


def null_share(values: np.ndarray, case: np.ndarray) -> float:
    """The share of shuffled labels that list any gene."""
    rng = np.random.default_rng(0)
    draws = (rng.permutation(case) for _ in range(100 * NULL_DRAWS))
    # In a small study, a shuffle that is close to the true label is no null.
    unrelated = [label for label in draws if abs(np.corrcoef(label, case)[0, 1]) < 0.3][:NULL_DRAWS]
    return float(np.mean([(first_step(values, label)[1]["qvalue"] <= FDR).any() for label in unrelated]))


def table() -> Iterator[dict]:
    """Where a run stops, its error, and then the run with the option that the error asks for."""
    for name, adata, are_counts in studies():
        case, rng = adata.obs["case"].to_numpy(), np.random.default_rng(1)
        clean = first_step(adata.X, case)[1]
        wanted = clean["qvalue"] <= FDR
        for form, values, answer in (
            count_forms(adata.X, rng) if are_counts else array_forms(adata.X, case, rng)
        ):
            row = {"study": name, "form": form, "clean": wanted.sum(), "error": ""}
            try:
                kind, genes = first_step(values, case)
            except ValueError as error:
                row["error"] = str(error)[:45]
                if not answer:
                    yield row
                    continue
                kind, genes = first_step(values, case, **answer)
            listed = genes["qvalue"] <= FDR
            row |= {
                "taken_for": kind,
                "listed": listed.sum(),
                "jaccard": (listed & wanted).sum() / (listed | wanted).sum(),
            }
            ratios = genes["log2fc"][wanted] / clean["log2fc"][wanted]
            yield row | ({} if form in LOSSY else {"log2fc_off_by": (ratios - 1).abs().median()})


def lossy() -> Iterator[dict]:
    """Forms that have lost information are held to the error rate alone."""
    for name, adata, are_counts in studies():
        case, rng = adata.obs["case"].to_numpy(), np.random.default_rng(1)
        forms = count_forms(adata.X, rng) if are_counts else array_forms(adata.X, case, rng)
        for form, values, _ in (("clean", adata.X, {}), *forms):
            if form in ("clean", *LOSSY):
                yield {"study": name, "form": form, "null_runs_that_list": null_share(values, case)}


def real_matrices() -> Iterator[dict]:
    tables = sorted(Path(os.environ["GENONORM_TEST_DATA"]).glob("designs/*/*[cC]ounts*"))
    for name, adata in (*cohorts(), *((path.parent.name, gn.io.read_table(path)) for path in tables)):
        try:
            gn.pp.set_scale(adata)
        except ValueError as error:
            yield {"matrix": name, "taken_for": f"asks: {str(error)[:60]}"}
            continue
        scale = adata.uns["genonorm_scale"]
        yield {
            "matrix": name,
            "taken_for": scale["kind"],
            "centred": not scale["has_levels"],
            "trend": scale["has_trend"],
        }
