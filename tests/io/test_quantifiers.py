"""Effective lengths, transcripts and strands, and reading new samples as a run read its own."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genonorm as gn
from genonorm._workflow.sources import load_like
from genonorm.cli import main
from tests.cohorts import through_h5ad
from tests.io.test_table_folders import packed

STORED = Path(__file__).parents[1] / "reference" / "tximport"
SALMON, MAP_FILE = STORED / "salmon", STORED / "tx2gene.csv"
MAP = pd.read_csv(MAP_FILE).assign(symbol=lambda frame: "G" + frame["gene"].str[-2:])
QUANT = {path.parent.name: pd.read_table(path) for path in sorted(SALMON.glob("*/quant.sf"))}


def assert_equals_tximport(adata, name="genes.csv"):
    expected = pd.read_csv(STORED / name, index_col=0).T
    assert (list(adata.obs_names), list(adata.var_names)) == (list(expected.index), list(expected))
    assert_allclose(adata.X, expected, rtol=1e-9)


def test_counts_and_lengths_equal_tximports():
    adata = gn.io.read_table(SALMON, transcripts=MAP_FILE)
    assert_equals_tximport(adata)
    lengths = pd.read_csv(STORED / "lengths.csv", index_col=0).mean(axis=1)
    assert_allclose(adata.var["mean_effective_length"], lengths, rtol=1e-9)
    assert_equals_tximport(gn.io.read_table(SALMON, transcripts="none"), "transcripts.csv")
    with pytest.warns(UserWarning, match="are transcripts.*transcripts="):
        gn.io.read_table(SALMON)


GTF = "#!genome-build x\n" + "".join(
    f'1\tx\t{kind}\t1\t9\t.\t+\t.\tgene_id "{gene}"; transcript_id "{name[:-2]}"; gene_name "{symbol}";\n'
    for name, gene, symbol in MAP.to_numpy()
    for kind in ("transcript", "exon")
)
BIOMART = ["Gene stable ID", "Transcript stable ID version", "Gene name"]
MAPS = {
    "no header": MAP.to_csv(sep="\t", header=False, index=False).encode(),
    "BioMart": MAP[["gene", "transcript", "symbol"]].to_csv(header=BIOMART, index=False).encode(),
    "R's row names": MAP.to_csv(index_label=False).encode(),
    "GTF without versions": gzip.compress(GTF.encode()),
}


@pytest.mark.parametrize("form", [*MAPS, "DataFrame"])
def test_a_map_in_any_form(tmp_path, form):
    (path := tmp_path / "map").write_bytes(MAPS.get(form, b""))
    adata = gn.io.read_table(SALMON, transcripts=path if form in MAPS else MAP)
    assert_equals_tximport(adata)
    assert list(adata.var["symbol"]) == ["G" + gene[-2:] for gene in adata.var_names]


def test_files_that_name_their_genes_need_no_map(tmp_path):
    gencode, rsem = {}, {}
    for sample, quant in QUANT.items():
        quant = quant.merge(MAP, left_on="Name", right_on="transcript")
        names = quant["Name"] + "|" + quant["gene"] + "|-|-|x-201|" + quant["symbol"] + "|900|lncRNA|"
        kallisto = quant.assign(Name=names).iloc[:, [0, 1, 2, 4, 3]]
        header = ["target_id", "length", "eff_length", "est_counts", "tpm"]
        gencode[f"{sample}/abundance.tsv"] = kallisto.to_csv(sep="\t", index=False, header=header)
        header = ["transcript_id", "gene_id", "length", "effective_length", "expected_count", "TPM"]
        isoforms = quant.iloc[:, [0, 6, 1, 2, 4, 3]]
        rsem[f"{sample}.isoforms.results"] = isoforms.to_csv(sep="\t", index=False, header=header)
    for name, files in (("gencode", gencode), ("rsem", rsem)):
        assert_equals_tximport(gn.io.read_table(packed(tmp_path / name, files)))


def test_a_chosen_column_and_a_merged_table_are_only_summed(tmp_path):
    reads = pd.DataFrame({sample: quant.set_index("Name")["NumReads"] for sample, quant in QUANT.items()})
    reads.to_csv(tmp_path / "merged.csv")
    expected = reads.groupby(MAP.set_index("transcript")["gene"]).sum().T
    assert_allclose(gn.io.read_table(SALMON, transcripts=MAP, sample_columns="NumReads").X, expected)
    assert_allclose(gn.io.read_table(tmp_path / "merged.csv", transcripts=MAP).X, expected)


@pytest.mark.parametrize(
    ("genes", "cause"),
    [
        (MAP.assign(transcript="other"), "does not give the genes"),
        (MAP[:3], "no gene is known"),
        (pd.concat([MAP, MAP[:1].assign(gene="other")], ignore_index=True), "several genes"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(genes, cause):
    with pytest.raises(ValueError, match=cause):
        gn.io.read_table(SALMON, transcripts=genes)


def test_one_new_sample_gets_the_values_that_it_had_in_the_study(tmp_path):
    study = through_h5ad(gn.load(SALMON, transcripts=MAP_FILE), tmp_path)
    new = load_like(study, SALMON / "S3" / "quant.sf")
    assert list(new.obs_names) == ["S3"]
    assert_allclose(new.X[0], study.X[2], rtol=1e-9)


def test_stringties_loci_are_summed_in_any_order(tmp_path):
    head = "Gene ID\tGene Name\tReference\tStrand\tStart\tEnd\tCoverage\tFPKM\tTPM\n"
    loci = [f"{gene}\tx{gene}\t1\t+\t{n}\t99\t1.5\t0.5\t{n}.5\n" for n, gene in enumerate("ABAC", 1)]
    files = {"K1.tab": head + "".join(loci), "K2.tab": head + "".join(loci[::-1])}
    adata = gn.io.read_table(packed(tmp_path / "counts", files))
    assert adata.to_df().to_dict("list") == {"A": [5, 5], "B": [2.5, 2.5], "C": [4.5, 4.5]}


def star(folder, columns):
    files = {
        f"{sample}_ReadsPerGene.out.tab": "N_noFeature\t1\t2\t3\n"
        + "".join(
            f"G{gene}\t{one + two}\t{one}\t{two}\n" for gene, (one, two) in enumerate(zip(*pair, strict=True))
        )
        for sample, pair in columns.items()
    }
    return packed(folder, files)


SENSE, STRAY = np.arange(100, 130), np.arange(30) % 4


@pytest.mark.parametrize(
    ("pair", "expected", "total"),
    [((STRAY, SENSE), SENSE, 3), ((SENSE, STRAY), SENSE, 2), ((SENSE, SENSE), 2 * SENSE, 1)],
)
def test_stars_column_suits_the_library(tmp_path, pair, expected, total):
    folder = star(tmp_path / "star", {"A": pair, "B": pair})
    adata = gn.io.read_table(folder)
    assert_array_equal(adata.X, [expected] * 2)
    assert list(adata.obs["N_noFeature"]) == [total] * 2
    assert_array_equal(gn.io.read_table(folder, strand="unstranded").X, [sum(pair)] * 2)


def test_libraries_that_are_stranded_otherwise_are_named(tmp_path):
    folder = star(tmp_path / "star", {"A": (STRAY, SENSE), "B": (SENSE, STRAY)})
    with pytest.warns(UserWarning, match="B_Reads.*stranded otherwise"):
        assert_array_equal(gn.io.read_table(folder).X, [SENSE + STRAY] * 2)
    with pytest.warns(UserWarning, match="A_Reads.*do not look so stranded"):
        assert_array_equal(gn.io.read_table(folder, strand="forward").X, [STRAY, SENSE])
    with pytest.raises(ValueError, match="does not hold STAR's"):
        gn.io.read_table(SALMON, strand="forward")


@pytest.mark.parametrize("options", [{"strand": "unstranded"}, {"sample_columns": ["unstranded"]}])
def test_new_samples_are_read_from_the_runs_column(tmp_path, options):
    folder = star(tmp_path / "star", {"A": (STRAY, SENSE), "B": (STRAY, SENSE)})
    study = through_h5ad(gn.load(folder, **options), tmp_path)
    assert_array_equal(load_like(study, folder / "B_ReadsPerGene.out.tab", strand="auto").X, [SENSE + STRAY])
    assert_array_equal(load_like(study, folder, strand="reverse").X, [SENSE] * 2)
    study.to_df().T.to_csv(tmp_path / "merged.csv")
    with pytest.warns(UserWarning, match="cannot be read with the run's"):
        assert_array_equal(load_like(study, tmp_path / "merged.csv").X, study.X)


def test_the_command_does_not_list_genes_that_only_switch_isoform(tmp_path, no_figures):
    rng = np.random.default_rng(0)
    lengths, molecules = np.tile([1000.0, 4000.0], 300), np.repeat(rng.lognormal(5, 0.5, 300), 2)
    names, files = [f"ENST{at:011d}" for at in range(600)], {}
    for sample in range(8):
        own = molecules * np.repeat(rng.gamma(50, 1 / 50, 300), 2)
        own[:40] *= np.tile([0.1, 1.9] if sample < 4 else [1.9, 0.1], 20)
        own[40:80] *= 3 if sample < 4 else 1
        reads = rng.poisson(own * lengths / 1000)
        quant = pd.DataFrame(
            {"Name": names, "EffectiveLength": lengths, "TPM": reads / lengths, "NumReads": reads}
        )
        files[f"S{sample}/quant.sf"] = quant.to_csv(sep="\t", index=False)
    files["map.x"] = "".join(f"{name},G{at // 2:03d}\n" for at, name in enumerate(names))
    files["samples.csv"] = "sample,ill\n" + "".join(f"S{at},{int(at < 4)}\n" for at in range(8))
    folder = packed(tmp_path / "salmon", files)
    flags = [
        "--samples",
        folder / "samples.csv",
        "--transcripts",
        folder / "map.x",
        "--out",
        tmp_path / "out",
    ]
    assert main(["run", str(folder), "--label", "ill", "--tests-only", *map(str, flags)]) == 0
    listed = gn.load_result(tmp_path / "out").adata.varm["differential"]["qvalue"].to_numpy() <= 0.1
    assert (len(listed), listed[20:40].sum()) == (300, 20) and listed[:20].sum() <= 2
