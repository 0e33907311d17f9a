# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own study
#
# From a table or from CEL files to a report, and then to one new patient. The example files are written here, so
# nothing is downloaded; put your own in their place. Quick and full mode are the same.

# %%
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import genonorm as gn

workspace = tempfile.TemporaryDirectory()
folder = Path(workspace.name)

# %% [markdown]
# ## From a table
#
# You need two files: the expression table, with genes in rows, and a sample sheet with the phenotype. CSV, TSV
# and xlsx all work, and the sheet's rows may be in any order.
#
# This example is cut from the shipped leukaemia cohort. One patient is kept out of the study, to be the new one.

# %%
cohort = gn.datasets.leukemia()
cohort = cohort[cohort.obs["bcr_abl"].notna(), cohort.to_df().var().nlargest(2000).index].copy()
newcomer, patients = cohort.obs_names[0], cohort.obs_names[1:]

table = cohort.to_df().T.round(3).rename_axis("probe_set")
table.insert(0, "symbol", cohort.var["symbol"])
table.drop(columns=newcomer).to_csv(folder / "expression.csv")
table[["symbol", newcomer]].to_csv(folder / "new_patient.csv")

sheet = cohort.obs.loc[patients, ["molecular_type", "lineage"]].rename(
    columns={"molecular_type": "diagnosis"}
)
sheet.to_csv(folder / "samples.csv", index_label="sample")

print(
    f"Data: derived from the shipped leukaemia cohort, {len(patients)} patients by {len(table):,} probe sets."
)
for name in ("expression.csv", "samples.csv"):
    print(f"\n{name}", *(line[:70] for line in (folder / name).read_text().splitlines()[:3]), sep="\n")

# %% [markdown]
# ### Run the analysis
#
# `label` names the sheet's column, and `positive` its value for the cases. Tell genonorm what else you know of the
# samples: `batch` takes a grouping, such as the site or here the lineage; `covariates` something to adjust for,
# such as age; and `paired` the patient, if each gave a case and a control. At a shell, the same run is:
#
# ```console
# $ genonorm run expression.csv --samples samples.csv --label diagnosis --positive BCR/ABL \
#       --batch lineage --out results
# ```

# %%
result = gn.run(
    folder / "expression.csv",
    samples=folder / "samples.csv",
    label="diagnosis",
    positive="BCR/ABL",
    batch="lineage",
)
result.save(folder / "results")
print(result.to_string())

# %% [markdown]
# | File in `results` | What it holds |
# |---|---|
# | `report.html` | The figures, the gene table, every warning and a methods paragraph. Open it in a browser. |
# | `genes.xlsx` | The list, the pathways, the samples and the methods, to send on. |
# | `genes.tsv`, `pathways.tsv` | Every gene and pathway, with the listed ones first. |
# | `result.h5ad` | The data and the fitted models, for `genonorm predict` and `gn.load_result`. |

# %%
result = gn.load_result(folder / "results")
gn.pl.volcano(result.adata, "differential").figure.suptitle(
    "Example table, derived from the leukaemia cohort"
)
plt.show()

# %% [markdown]
# ### Score a new patient
#
# The patient is normalised as the study's samples were, so no other sample is needed. One patient shows how it is
# done, and says nothing about accuracy. At a shell: `genonorm predict results new_patient.csv`.

# %%
print(result.predict(folder / "new_patient.csv"))
print(f"The recorded diagnosis of {newcomer} is {cohort.obs.loc[newcomer, 'molecular_type']}.")

# %% [markdown]
# ## From CEL files
#
# With Affymetrix scans, give their folder in place of the table, and RMA is run first. A real scan is megabytes,
# so the next cell writes small simulated ones, for an invented chip. You will not need it for your own.

# %% tags=["hide-input"]
N_SETS, N_PROBES, N_ARRAYS, N_RAISED = 300, 8, 61, 3
rng = np.random.default_rng(0)
cells = [(x, y) for y in range(N_SETS) for x in range(N_PROBES)]  # a row of the chip is a probe set

layout = [
    f"[CDF]\nVersion=GC3.0\n[Chip]\nName=Example\nRows={N_SETS}\nCols={N_PROBES}\nNumberOfUnits={N_SETS}"
]
for y in range(N_SETS):
    layout.append(f"[Unit{y}]\nNumberBlocks=1\n[Unit{y}_Block1]\nName=set{y}_at\nNumCells={N_PROBES}")
    layout.append("CellHeader=X\tY\tPBASE\tTBASE\tATOM")
    layout += [f"Cell{x + 1}={x}\t{y}\tA\tT\t{x}" for x in range(N_PROBES)]
(folder / "Example.CDF").write_text("\n".join(layout) + "\n")

is_case = np.arange(N_ARRAYS) % 2 == 0
levels = rng.uniform(4, 11, N_SETS)
levels[:N_RAISED] = 8
expression = rng.normal(levels, 0.5, (N_ARRAYS, N_SETS))
expression[is_case, :N_RAISED] += 1.0
signal = 2 ** (np.repeat(expression, N_PROBES, axis=1) + rng.normal(0, 0.7, len(cells)))
scans = (signal + rng.normal(90, 10, signal.shape)) * rng.uniform(0.7, 1.4, (N_ARRAYS, 1))

header = (
    f"[CEL]\nVersion=3\n[HEADER]\nCols={N_PROBES}\nRows={N_SETS}\n"
    "DatHeader= 01/15/24 10:00:00 \x14 Example.1sq \x14\n"
    f"[INTENSITY]\nNumberCells={len(cells)}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\n"
)
files = [f"array{number:02}.CEL" for number in range(N_ARRAYS)]
for number, (file, scan) in enumerate(zip(files, scans, strict=True)):
    path = folder / ("scans" if number else "new_scan") / file
    path.parent.mkdir(exist_ok=True)
    rows = (f"{x}\t{y}\t{value:.1f}\t10.0\t25\n" for (x, y), value in zip(cells, scan, strict=True))
    path.write_text(header + "".join(rows))
arrays = pd.DataFrame({"file": files, "status": np.where(is_case, "case", "control")})
arrays[1:].to_csv(folder / "arrays.csv", index=False)

print(f"Data: {N_ARRAYS} simulated scans. The cases have set0_at to set{N_RAISED - 1}_at raised.")
print(f"The new patient, {files[0]}, was simulated as a {arrays['status'][0]}.")

# %% [markdown]
# For a standard chip, leave `layout` out, and its layout is downloaded once. The run keeps RMA's fit, so a new
# scan is summarised as the study's were, without redoing them.

# %%
chip = folder / "Example.CDF"
from_scans = gn.run(folder / "scans", "status", positive="case", samples=folder / "arrays.csv", layout=chip)
print(from_scans.to_string())
print(from_scans.predict(folder / "new_scan", layout=chip))

# %% [markdown]
# Three genes were raised. The last step has less power than the others, and need not pass them all.
#
# Each box below is one array's values, less each gene's median over the arrays. RMA should bring them all to 0.

# %%
figure, (before, after) = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
gn.pl.rle(from_scans.adata, ax=before).set_title("Simulated scans, before RMA")
gn.pl.rle(from_scans.adata, layer="rma", ax=after).set_title("After RMA")
plt.show()

workspace.cleanup()
