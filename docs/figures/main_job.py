"""Draw main_job.png, the README's figure, from the leukaemia cohort."""

from pathlib import Path

from matplotlib.figure import Figure

import genonorm as gn

adata = gn.run("leukemia", tests_only=True).adata

figure = Figure(figsize=(8.8, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
gn.pl.volcano(adata, "differential", ax=left)
gn.pl.volcano(adata, "correlated_probit", ax=right)
figure.suptitle(f"BCR/ABL leukaemia: {adata.obs['bcr_abl'].count()} patients, {adata.n_vars:,} probe sets")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110, pil_kwargs={"optimize": True})
