"""Folders and archives: one table, or a file for each sample."""

import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest

import genonorm as gn
from genonorm._formats.tables.per_sample import holds_tables
from tests.tables import CLEAN, COUNTS, GENES, SAMPLES, SHEET, STATUS, is_clean

_STAR_TOTALS = "".join(
    f"N_{name}\t9\t8\t7\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous")
)
# The file's name, what stands above the genes, a gene's line, and what stands below.
TOOLS = {
    "HTSeq": ("{}.htseq.counts", "", "{gene}\t{n}", "__no_feature\t9\n__ambiguous\t8\n"),
    "HTSeq with names": ("{}_counts.txt.gz", "", "{gene}\tx{gene}\t{n}", "__no_feature\t\t9\n"),
    "HTSeq with a header and names": (
        "{}.tsv",
        "\t\t{}.bam\n",
        "{gene}\tx{gene}\t{n}",
        "__no_feature\t\t9\n",
    ),
    "RSEM with intervals": (
        "{}.genes.results",
        "gene_id\teffective_length\texpected_count\tTPM\tposterior_mean_count\t"
        "posterior_standard_deviation_of_count\tTPM_ci_lower_bound\tFPKM_coefficient_of_quartile_variation\n",
        "{gene}\t64\t{n}\t{n}\t{less}.5\t1.5\t{less}\t0.25",
        "",
    ),
    "STAR": ("{}_ReadsPerGene.out.tab", _STAR_TOTALS, "{gene}\t{n}\t{less}\t{less}", ""),
    "STAR in folders": ("star/{}/ReadsPerGene.out.tab", _STAR_TOTALS, "{gene}\t{n}\t{less}\t{less}", ""),
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n",
        "{gene}\tt1,t2\t{less}.5\t64\t{n}.00\t{n}\t2.5",
        "",
    ),
    "salmon": (
        "{}/quant.genes.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "{gene}\t900\t512\t{n}\t{n}",
        "",
    ),
    "kallisto": (
        "{}/kallisto/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\n",
        "{gene}\t900\t512\t{n}\t{n}",
        "",
    ),
    "featureCounts": (
        "{}.featureCounts.txt",
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t/data/{}.bam\n",
        "{gene}\t1;1\t1;9\t5;20\t+;+\t17\t{n}",
        "",
    ),
    "Cufflinks": (
        "{}/genes.fpkm_tracking",
        "tracking_id\tclass_code\tlocus\tlength\tcoverage\tFPKM\tFPKM_conf_lo\tFPKM_conf_hi\tFPKM_status\n",
        "{gene}\t-\tchr1:1-9\t-\t-\t{n}\t0\t{less}\tOK",
        "",
    ),
    "StringTie": (
        "{}.tab",
        "Gene ID\tGene Name\tReference\tStrand\tStart\tEnd\tCoverage\tFPKM\tTPM\n",
        "{gene}\tx{gene}\t1\t+\t1\t9\t{less}\t0.5\t{n}",
        "",
    ),
    "GDC": (
        "{}/a.rna_seq.augmented_star_gene_counts.tsv",
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\tstranded_second\t"
        "tpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\nN_unmapped\t\t\t9\t9\t9\t\t\t\n",
        "{gene}\tx{gene}\tlncRNA\t{n}\t1\t2\t0.5\t0.25\t0.125",
        "",
    ),
}


def files_of(tool):
    name, above, line, below = TOOLS[tool]
    files = {}
    for sample in reversed(SAMPLES):
        body = "".join(
            line.format(gene=gene, n=n, less=n * 9 // 10) + "\n" for gene, n in COUNTS[sample].items()
        )
        content = (above.replace("{}", sample) + body + below).encode()
        files[name.format(sample)] = gzip.compress(content, mtime=0) if name.endswith(".gz") else content
    return files


def packed(path, files):
    """A folder, a zip or a tar archive, by the path's ending."""
    files = {
        name: content.encode() if isinstance(content, str) else content for name, content in files.items()
    }
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    elif path.suffix in (".tar", ".tgz"):
        with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


CLUTTER = {
    "README.txt": "Counts",
    "samples.csv": SHEET.to_csv(),
    "K01.Log.final.out": "x",
    "__MACOSX/._K01.txt": "\0",
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_file_for_each_sample(tmp_path, tool):
    adata = gn.io.read_table(
        packed(tmp_path / "counts", files_of(tool) | CLUTTER), samples=SHEET, transcripts="none"
    )
    assert is_clean(adata)
    assert list(adata.obs["status"]) == STATUS
    assert list(adata.obs["file"]) == sorted(files_of(tool))
    assert not {"TPM", "EffectiveLength", "reverse"} & set(adata.var)  # these differ between samples
    adata.write_h5ad(tmp_path / "saved.h5ad")


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
def test_archives(tmp_path, name):
    for files in (files_of("HTSeq with names"), {"study/counts.tsv": CLEAN}):
        path = packed(tmp_path / name, files | CLUTTER)
        assert holds_tables(path) and is_clean(gn.io.read_table(path))
    assert not holds_tables(packed(tmp_path / name, {"a.CEL.gz": "", "a.txt": CLEAN}))


def test_star_keeps_its_totals(tmp_path):
    folder = packed(tmp_path / "counts", files_of("STAR"))
    assert list(gn.io.read_table(folder).obs["N_multimapping"]) == [9] * 6
    assert np.array_equal(gn.io.read_table(folder, sample_columns="reverse").X.T, COUNTS * 9 // 10)


def test_one_samples_file_alone(tmp_path):
    adata = gn.io.read_table(packed(tmp_path / "counts", files_of("salmon")) / "K02" / "quant.genes.sf")
    assert adata.to_df().T.equals(COUNTS[["K02"]].astype(float))


def test_genes_come_before_transcripts_and_may_be_in_another_order(tmp_path):
    files = files_of("RSEM") | {"K01.isoforms.results": "not read"}
    header, *lines = files["K03.genes.results"].splitlines(keepends=True)
    files["K03.genes.results"] = header + b"".join(lines[::-1])
    assert is_clean(gn.io.read_table(packed(tmp_path / "counts", files)))


def test_geo_names_its_files_by_accession(tmp_path):
    files = {f"GSM{n}_liver {n}.txt": f"{GENES[0]}\t{n}\n{GENES[1]}\t5\n" for n in (1, 2)}
    assert list(gn.io.read_table(packed(tmp_path / "GSE1_RAW.tar", files)).obs_names) == ["GSM1", "GSM2"]


def test_several_tables_need_a_choice(tmp_path):
    path = packed(tmp_path / "a.zip", {"tpm.tsv": CLEAN.replace("QZX", "T"), "counts.tsv": CLEAN})
    with pytest.raises(ValueError, match=r"several tables.*sheet="):
        gn.io.read_table(path)
    assert is_clean(gn.io.read_table(path, sheet="counts.tsv"))


def test_a_cut_file_is_named(tmp_path):
    files = files_of("HTSeq")
    files["K03.htseq.counts"] = b"".join(files["K03.htseq.counts"].splitlines(keepends=True)[:20])
    with pytest.raises(ValueError, match=r"K03.htseq.counts list different genes \(30 and 20\)"):
        gn.io.read_table(packed(tmp_path / "counts", files))


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
def test_an_archive_writes_nothing_and_keeps_to_the_limits(tmp_path, monkeypatch, name):
    (tmp_path / "inside").mkdir()
    monkeypatch.chdir(tmp_path / "inside")
    monkeypatch.setenv("GENONORM_CACHE_DIR", str(tmp_path / "inside" / "cache"))
    path = packed(
        tmp_path / "inside" / name, {f"../{name}": file for name, file in files_of("HTSeq").items()}
    )
    assert is_clean(gn.io.read_table(path))
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "inside", path]
    for limit, size in (("MATRIX_VALUES", 179), ("FILE_BYTES", 200), ("DECOMPRESSED_BYTES", 1000)):
        if (name, limit) != ("a.tar", "DECOMPRESSED_BYTES"):
            with monkeypatch.context() as patch, pytest.raises(ValueError, match=f"GENONORM_MAX_{limit}"):
                patch.setenv(f"GENONORM_MAX_{limit}", str(size))
                gn.io.read_table(path)


@pytest.mark.parametrize("fault", [None, "limit", "cut", "no folder"])
def test_a_compressed_tar_leaves_nothing_in_the_temporary_folder(tmp_path, monkeypatch, fault):
    path = packed(tmp_path / "a.tgz", files_of("HTSeq"))
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary / "absent" if fault == "no folder" else temporary))
    if fault == "limit":
        monkeypatch.setenv("GENONORM_MAX_DECOMPRESSED_BYTES", "9000")
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-6])
    if fault is None:
        assert list(gn.load(path).obs_names) == sorted(SAMPLES)
    else:
        cause = {"limit": "too large", "cut": "cut short", "no folder": "Cannot unpack .*a.tgz.*TMPDIR"}
        with pytest.raises((ValueError, OSError), match=cause[fault]):
            gn.load(path)
    assert not list(temporary.iterdir())
