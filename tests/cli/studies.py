"""Small simulated studies, as files."""

import anndata as ad
import numpy as np
import pandas as pd

from tests import affymetrix_files as affy

CAUSAL = ["g0", "g1"]
LABEL = ["--label", "status", "--positive", "case"]
RUN_FILES = ["genes.tsv", "genes.xlsx", "pathways.tsv", "report.html", "result.h5ad"]


def simulate_study(n=40, genes=120, *, seed=0, prefix="s"):
    """Log2 values, genes x samples, and a sample sheet. g0 is higher in the cases and g1 is lower."""
    rng, is_case = np.random.default_rng(seed), np.arange(n) % 2 == 0
    means = np.random.default_rng(99).normal(8, 2, (genes, 1))
    means[:2] = 8
    values = rng.normal(means, 0.5, (genes, n))
    values[:2] += np.outer([1.2, -1.2], is_case)
    names = pd.Index([f"{prefix}{i}" for i in range(n)], name="sample")
    sheet = {
        "status": np.where(is_case, "case", "control"),
        "site": np.array(["north", "south", "east"])[np.arange(n) % 3],
        "age": rng.integers(30, 70, n),
        "sex": np.where(np.arange(n) % 4 < 2, "Female", "Male"),
        "patient": [f"p{i // 4}{i % 2}" for i in range(n)],
    }
    gene_names = pd.Index([f"g{j}" for j in range(genes)], name="gene")
    return pd.DataFrame(values.round(3), gene_names, names), pd.DataFrame(sheet, names)


def simulated_adata(*shape, linear=False, **options):
    values, sheet = simulate_study(*shape, **options)
    matrix = (2**values if linear else values).T.to_numpy(copy=True)
    var = pd.DataFrame(index=values.index.rename(None))
    return ad.AnnData(matrix, obs=sheet, var=var, uns={"label": "status", "positive": "case"})


def write_study(folder, values, sheet, name="study"):
    values.to_csv(folder / f"{name}.csv")
    sheet.to_csv(folder / f"{name}_samples.csv")
    return [folder / f"{name}.csv", "--samples", folder / f"{name}_samples.csv", *LABEL]


def write_cel_study(folder, n=24, *, seed=0):
    """Scans in folder/cels, with sheet.csv and Tiny.CDF beside them. The last probe set is higher in the cases."""
    chip, is_case = affy.make_chip(), np.arange(n) % 2 == 0
    shift = np.zeros((n, len(chip.probe_sets)))
    shift[is_case, -1] = 3
    paths = affy.write_scans(folder / "cels", chip, affy.simulate_scans(chip, n, shift=shift, seed=seed))
    sheet = {"file": [path.name for path in paths], "status": np.where(is_case, "case", "control")}
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)
    affy.write(folder / "Tiny.CDF", affy.text_cdf(chip))
    return paths


def read_tsv(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
