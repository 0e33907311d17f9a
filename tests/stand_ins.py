"""Simulated files under the names that the manual's examples read. None holds a real study's values."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn
from tests import affymetrix_files, geo_site

GENES, CHANGED = 600, 30


def logs(is_case, seed):
    """Genes by samples, with the symbols of real genes. The first are twice as high in the cases."""
    symbols = gn.datasets.leukemia().var["symbol"].dropna().astype(str).unique()[:GENES]
    rng = np.random.default_rng(seed)
    values = rng.normal(np.random.default_rng(0).normal(8, 1.5, (GENES, 1)), 0.5, (GENES, len(is_case)))
    values[:CHANGED] += np.asarray(is_case)
    names = [f"study{seed}_{number}" for number in range(len(is_case))]
    return pd.DataFrame(values, pd.Index(symbols, name="gene"), names)


def counts(is_case, seed):
    means = 2 ** logs(is_case, seed)
    return pd.DataFrame(np.random.default_rng(seed).poisson(means), means.index, means.columns)


def follow_up(is_case):
    rng = np.random.default_rng(0)
    return rng.exponential(np.where(is_case, 10, 40)).round(2) + 0.1, 1 * (rng.random(len(is_case)) < 0.8)


def write_sheet(name, table, **columns):
    sheet = pd.DataFrame(columns, table.columns).rename_axis("sample")
    if name.endswith(".xlsx"):
        sheet.to_excel(name)
    else:
        sheet.to_csv(name, sep="," if name.endswith(".csv") else "\t")


def write_tables():
    is_case = np.arange(40) % 2 == 0
    status, (months, died) = np.where(is_case, "case", "control"), follow_up(is_case)
    arrays, reads = logs(is_case, 1), counts(is_case, 2)
    arrays.to_csv("expression.csv")
    reads.to_csv("counts.csv")
    logs([True], 3).to_csv("new_patient.csv")
    known = {"site": np.repeat(["north", "south"], 20), "age": 30 + np.arange(40) * 7 % 41}
    write_sheet("samples.xlsx", arrays, status=status, months=months, died=died, **known)
    write_sheet("other_samples.csv", reads, status=status, **known)
    pd.DataFrame({"transcript": reads.index + "-201", "gene": reads.index}).to_csv("tx2gene.csv", index=False)
    for name, own in reads.items():
        lengths = {"Name": own.index + "-201", "Length": 1200, "EffectiveLength": 1000}
        table = pd.DataFrame(lengths | {"TPM": own / own.sum() * 1e6, "NumReads": own})
        geo_site.write("salmon", f"{name}/quant.sf", table.to_csv(sep="\t", index=False))


def write_scans(site):
    chip = affymetrix_files.make_chip()
    (site / chip.package_name).write_bytes(affymetrix_files.cdf_package(chip))
    first, *scans = affymetrix_files.simulate_scans(chip, 7)
    affymetrix_files.write_scans("cels", chip, scans)
    affymetrix_files.write_scans(".", chip, [first], names=["patient.CEL"])


def write_genotypes():
    from bed_reader import to_bed

    rng = np.random.default_rng(0)
    alleles = rng.binomial(2, 0.3, (80, 300))
    ill = alleles[:, 0] + rng.normal(0, 0.5, 80) > 0.5
    to_bed(Path("study.bed"), alleles.astype(float), properties={"pheno": (1 + ill).astype(str)})


def write_case_studies():
    treated = np.arange(7) < 3
    (fly := counts(treated, 4)).to_csv("pasilla_gene_counts.tsv", sep="\t")
    condition = np.where(treated, "treated", "untreated")
    write_sheet("pasilla_sample_annotation.csv", fly, condition=condition, type=list("ababbaa"))

    liver = logs(is_tumour := np.arange(12) % 2 == 0, 5)
    probes = dict(zip(geo_site.probe_names(GENES), liver.index, strict=True))
    tissues = [f"Tissue: Liver {'' if each else 'Non-'}Tumor Tissue" for each in is_tumour]
    people = [f"Individual: P{number // 2}" for number in range(12)]
    rows = [("characteristics_ch1", cells) for cells in (tissues, people)]
    matrix = geo_site.series_matrix(liver.set_axis(list(probes)), rows)
    geo_site.write(".", "GSE14520-GPL571_series_matrix.txt.gz", matrix)
    geo_site.write(".", "GPL96.txt.gz", geo_site.annotation("GPL96", probes))

    cells, states = np.repeat(["B", "L"], 6), np.tile(np.repeat(["virgin", "pregnant", "lactating"], 2), 2)
    (mammary := counts(cells == "L", 6)).to_csv("GSE60450_Lactation-GenewiseCounts.txt", sep="\t")
    write_sheet("targets.txt", mammary, CellType=cells, Status=states)

    is_case = np.arange(40) % 2 == 0
    time, event = follow_up(is_case)
    for seed, (name, controls) in enumerate(
        [
            ("dlbcl_lenz_chop", ["Control"]),
            ("dlbcl_lenz_rchop", ["Control"]),
            ("berry_rnaseq_101", ["LTBI", "LTBI", "Control"]),
            ("tb_gse101705", ["LTBI"]),
            ("tb_gse42825", ["Control"]),
            ("tb_gse34608", ["Control"]),
        ],
        start=7,
    ):
        cohort = ad.AnnData(logs(is_case, seed).T)
        status = np.where(is_case, "PTB", np.resize(controls, 40))
        cohort.obs = cohort.obs.assign(TBStatus=status, time=time, event=event)
        cohort.write_h5ad(f"{name}.h5ad")
