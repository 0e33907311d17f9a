"""Columns that are not samples and rows that are not genes, as tools write them."""

import logging

import anndata
import numpy as np
import pytest

import genonorm as gn
from tests.geo_site import write
from tests.io.test_table import workbook
from tests.tables import CLEAN, COUNTS, GENES, SAMPLES, SHEET, STATUS, filler, is_clean, laid_out, text


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO, "genonorm")
    return lambda content, **options: gn.io.read_table(write(tmp_path, "table.txt", content), **options)


LAYOUTS = {
    "featureCounts": "Geneid|Chr=word|Start=whole|End=whole|Strand=word|Length=whole|{}",
    "BioMart": "Gene stable ID|Gene % GC content=unit|Gene start (bp)=whole|Gene end (bp)=whole|"
    "NCBI gene (formerly Entrezgene) ID=whole|Transcript length (including UTRs and CDS)=whole|"
    "Transcript count=whole|Transcription start site (TSS)=whole|{}",
    "biomaRt": "ensembl_gene_id|percentage_gene_gc_content=unit|entrezgene_id=whole|start_position=whole|{}",
    "UCSC": "name|txStart=whole|txEnd=whole|cdsStart=whole|exonCount=whole|{}",
    "GRanges": "seqnames=word|start=whole|end=whole|width=whole|strand=word|gene_id|{}",
    "HOMER": "Transcript/RepeatID|chr=word|start=whole|Length=whole|Copies=whole|Annotation/Divergence=prose|{}",
    "DESeq2": "|baseMean=real|log2FoldChange=real|lfcSE=unit|stat=real|pvalue=unit|padj=unit|{}",
    "DESeq": "id|{}|baseMeanA=real|baseMeanB=real|foldChange=real|pval=unit|resVarA=real",
    "limma": "ID|{}|logFC=real|CI.L=real|CI.R=real|AveExpr=real|t=real|P.Value=unit|adj.P.Val=unit|B=real",
    "edgeR": "genes|logFC=real|logCPM=real|F=real|PValue=unit|FDR=unit|{}",
    "edgeR's ratio test": "gene|{}|logFC.treated=real|logCPM=real|LR=real|PValue=unit",
    "contrasts": "gene|{}|A_vs_B_log2FC=real|A_vs_B_padj=unit|p-value(A vs. B)=unit|Ratio(A vs. B)=real",
    "Cuffdiff": "test_id|locus=prose|log2(fold_change)=real|test_stat=real|q_value=unit|significant=word|{}",
    "group means": "gene|{}|mean_case=real|ctrl.mean=real|Avg ctrl=real|SD=real|CV=unit|-log10(p)=real",
    "Cufflinks": "tracking_id|class_code=dash|gene_short_name=code|length=dash|coverage=dash|"
    "{}_FPKM+{}_conf_lo=real+{}_conf_hi=real+{}_status=word",
    "GenomeStudio": "TargetID|ProbeID=whole|{}.MIN_Signal=real+{}.AVG_Signal+{}.NARRAYS=whole+{}.ARRAY_STDEV=real+"
    "{}.BEAD_STDEV=real+{}.Avg_NBEADS=whole+{}.Detection Pval=unit|PROBE_START=whole|GI=whole",
    "BeadStudio": "TargetID|AVG_Signal-{}+BEAD_STDEV-{}=real+Avg_NBEADS-{}=whole+Detection-{}=unit",
    "repeated p-values": "ID_REF|{}+Detection Pval=unit",
    "p-values through R": "ID_REF|{}+Detection.Pval.{}=unit",
    "p-values in a block": "ID_REF|{}|{} Detection P-value=unit",
    "short p-values": "ID_REF|{}+{}_pval=unit",
    "bare p-values": "ID_REF|{}+p-value=unit",
    "p-values under the sample's name": "ID_REF|{}+{}.1=unit",
    "CLC": "Feature ID|{} - Total gene reads+{} - RPKM=real|meanCtrl=real",
    "CLC's browser": "Name|Max group mean=real|{} - Total counts+{} - RPKM=real+{} - TPM=real+{} - CPM=real",
    "CLC's experiment": "Feature ID|Experiment - IQR (original values)=real|{} - Expression values=real+"
    "{} - Gene length=whole+{} - Unique gene reads=whole+{} - Total gene reads",
    "CLC normalised": "Feature ID|{} - Expression values+{} - Normalized expression values=real",
    "Partek": "Probeset ID|p-value(Type)=unit|F(Type)=real|SS(Type)=real|SS(Error)=real|LSMean(A)=real|{}",
    "Agilent": "FeatureNum=row|Row=whole|Col=whole|SubTypeMask=whole|ProbeName|"
    "{}_gProcessedSignal+{}_gIsWellAboveBG=unit",
    "Agilent's miRNA": "SystematicName|{}_gTotalGeneSignal+{}_gTotalGeneError=real+{}_gIsGeneDetected=unit",
    "GeneSpring": "ProbeName|[{}](raw)+[{}](normalized)=real",
    "dChip": "probe set|{}+{} call=word+{} SE=real",
    "MaxQuant": "Protein IDs|Peptides=whole|Sequence coverage [%]=real|Intensity {}=real|LFQ intensity {}",
    "miRDeep2": "miRNA|read_count=real|total=real|{}|{}(norm)=real",
    "logs too": "gene|{}|log2({})=real",
    "TMM and z scores too": "gene|{}_counts|{}_TMM=real|{}_zscore=real",
    "row numbers as id": "id=row|gene_id|{}",
    "MAS5": "Probe Set ID|{}_Signal+{}_Detection=word+{}_Detection p-value=unit",
    "calls as numbers": "ID|{}+{}.call=whole",
    "counts and FPKM": "gene_id|{}_fpkm=real|{}_count|gene_length=whole",
    "counts and TPM": "gene_id|{} (TPM)=real+{} (raw counts)",
    "normalised too": "Id|{}|norm.{}=real|baseMean=real|dispGeneEst=unit|dispMAP=unit|maxCooks=unit",
    "PCL": "UID|NAME=prose|GWEIGHT=whole|{}",
    "R's row numbers twice": "=row|X=row|gene|{}",
    "pandas' row numbers": "Unnamed: 0=row|whatever|{}",
    "row numbers last": "gene|{}|order=row",
    "names last": "{}|gene",
    "description first": "Description=prose|Accession|{}",
    "placeholders": "gene|spare=empty|{}|x1=na|x2=dash",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_columns_that_are_not_samples(read, caplog, tmp_path, layout):
    content = laid_out(layout)
    adata = read(content)
    assert is_clean(adata), list(adata.obs_names)
    if layout != "{}|gene":
        assert "sample_columns=" in caplog.text
    assert adata.var.shape[1] == content.partition("\n")[0].count("\t") - len(SAMPLES) - layout.startswith(
        "="
    )
    assert list(read(content, samples=SHEET).obs["status"]) == STATUS


EXTRA_COLUMNS = [
    entry.split("=")
    for entry in [
        "Length=whole",
        "gene_length=whole",
        "GC.content=unit",
        "NCBI_ID=whole",
        "chromosome=word",
        "start=whole",
        "Stop=whole",
        "log2FC=real",
        "padj=unit",
        "P.Value=unit",
        "baseMean=real",
        "Mean=real",
        "spare=empty",
        "Description=na",
        "biotype=word",
        "index=row",
        "exon_length_bp=whole",
        "mean_tumour=real",
    ]
]
EXTRA_ROWS = [
    "__no_feature",
    "N_multimapping",
    "X__ambiguous",
    "alignment_not_unique",
    "Unassigned_NoFeatures",
]


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(n, marks=pytest.mark.slow) for n in range(30, 200))]
)
def test_extras_in_any_position_give_the_clean_result(read, caplog, seed):
    rng = np.random.default_rng(seed)
    columns = [("gene", GENES), *COUNTS.items()]
    extras = [EXTRA_COLUMNS[at] for at in rng.choice(len(EXTRA_COLUMNS), rng.integers(5), replace=False)]
    for heading, kind in extras:  # an identifier in front would rightly name the genes
        columns.insert(rng.integers(heading == "NCBI_ID", len(columns) + 1), (heading, filler(kind, rng)))
    lines = text(columns).splitlines()
    rows = {
        name: rng.integers(10**6, size=6) for name in rng.choice(EXTRA_ROWS, rng.integers(3), replace=False)
    }
    rows |= [{}, {"class": [1, 0] * 3}, {"arm": STATUS}, {"Group": STATUS, "age": range(40, 46)}][
        rng.integers(4)
    ]
    for name, cells in rows.items():
        row = {"gene": name, **dict(zip(SAMPLES, cells, strict=True))}
        lines.insert(
            rng.integers(1, len(lines) + 1), "\t".join(str(row.get(name, "")) for name, _ in columns)
        )
    adata = read("\n".join([*lines, *["!series_matrix_table_end"] * (seed % 2)]))
    assert is_clean(adata), lines[:3]
    assert set(adata.var) == {heading for heading, _ in extras}
    assert adata.obs.to_dict("list") == {name: list(cells) for name, cells in rows.items()}
    assert all(repr(str(name)) in caplog.text for name in [*rows, *adata.var])


def below_header(row, content=CLEAN):
    return content.replace("\n", "\n" + "\t".join(map(str, row)) + "\n", 1)


def test_gct(read):
    body = laid_out("NAME|Description=na|{}")
    assert is_clean(read("#1.2\n30\t6\n" + body))
    with pytest.warns(UserWarning, match="says that it has 31 genes, but has 30"):
        read("#1.2\t\t\n31\t6\t\n" + body)
    body = below_header(["pod", "na", "na", 3, 1, 4, 1, 5, 9], laid_out("id|pr_mass=real|lm=whole|{}"))
    adata = read("#1.3\n30\t6\t2\t1\n" + body)
    assert is_clean(adata)
    assert (list(adata.var), list(adata.obs["pod"])) == (["pr_mass", "lm"], [3, 1, 4, 1, 5, 9])


def test_second_headers(read):
    assert is_clean(read(below_header(["Reporter REF", *["log2 ratio"] * 6])))
    content = laid_out("Hybridization REF|{}=unit+{}")
    assert is_clean(read(below_header(["gene_id", *["scaled_estimate", "raw_count"] * 6], content)))
    for classes in (STATUS, [1, 0] * 3):
        adata = read("\t".join(map(str, ["class", *classes])) + "\n" + CLEAN)
        assert is_clean(adata) and list(adata.obs["class"]) == classes
    adata = read("\t" + "\t".join(STATUS) + "\n" + CLEAN)
    assert is_clean(adata) and list(adata.obs.iloc[:, 0]) == STATUS


def test_totals_are_kept_and_a_row_can_be_a_gene(read, tmp_path):
    content = below_header(["Total", *COUNTS.sum()])
    read(content).write_h5ad(tmp_path / "saved.h5ad")
    assert list(anndata.read_h5ad(tmp_path / "saved.h5ad").uns["table_totals"]["Total"]) == list(COUNTS.sum())
    assert read(content, keep_rows="Total").var_names[0] == "Total"


@pytest.mark.parametrize(
    "names",
    [
        "A B C D E F",
        "T B NK Mono GC Naive",
        "GC_1 GC_2 FC_1 FC_2 SD_1 SD_2",
        "Start_1 Start_2 End_1 End_2 Total_RNA_1 Total_RNA_2",
        "pos neg wt ko ref pool",
        "norm_1 norm_2 norm_3 tum_1 tum_2 tum_3",
        "P1 P1_norm P2 P2_norm P3 P3_norm",
        "a_count b_count c_count d_count e_count f_count",
        "a.AVG_Signal b.AVG_Signal c.AVG_Signal d.AVG_Signal e.AVG_Signal f.AVG_Signal",
        "a_logFC b_logFC c_logFC d_logFC e_logFC f_logFC",
        "a_mean b_mean c_mean d_mean e_mean f_mean",
        "1 2 3 4 5 6",
    ],
)
def test_samples_with_suspicious_names_stay(read, names):
    adata = read(text([("Gene ID", GENES), *zip(names.split(), COUNTS.T.to_numpy(), strict=True)]))
    assert list(adata.obs_names) == names.split()


def test_a_sample_may_be_named_start_or_end(read):
    names = ["Start", *SAMPLES[1:5], "End"]
    content = CLEAN.replace("K01", "Start").replace("K06", "End")
    assert list(read(content).var) == ["Start", "End"]
    assert list(read(content, sample_columns=names).obs_names) == names
    assert list(read(content, samples=SHEET.assign(sample=names)).obs_names) == names
    assert list(read((COUNTS + 0.5).set_axis(names, axis=1).to_csv()).obs_names) == names


def test_an_unknown_column_is_named_or_settled_by_the_sheet(read):
    content = laid_out("gene|phyloP=real|{}")
    with pytest.warns(UserWarning, match="'phyloP' are read as samples.*sample_columns="):
        read(content)
    for options in ({"samples": SHEET}, {"sample_columns": "K*"}):
        adata = read(content, **options)
        assert is_clean(adata) and list(adata.var) == ["phyloP"]
    with pytest.warns(UserWarning, match="no row for 'K06'"):
        assert is_clean(read(content, samples=SHEET[:5]))


def test_the_sheet_chooses_among_measures(read):
    sheet = SHEET.assign(sample=[f"{name}_tpm" for name in SAMPLES])
    adata = read(laid_out("gene|{}_count=whole|{}_tpm"), samples=sheet)
    assert np.array_equal(adata.X.T, COUNTS) and list(adata.obs["status"]) == STATUS


def test_results_alone_are_refused(read):
    with pytest.raises(ValueError, match=r"no column of values.*'logFC'.*sample_columns="):
        read(laid_out("gene|logFC=real|AveExpr=real|t=real|P.Value=unit|B=real"))


def test_overrides(read, tmp_path):
    assert read(laid_out("id=code|symbol|{}"), gene_column="symbol").var["id"].iloc[0] == "ENS00000"
    assert is_clean(read(CLEAN.replace("\t", ":"), sep=":"))
    assert read("g\ta\tb\nx\t12\t1,234\n", decimal=",").X.tolist() == [[12], [1.234]]
    assert read("g\ta\tb\nx\t12\t1,234\n", decimal=".").X.tolist() == [[12], [1234]]
    assert read("g;a;b\nx;12;1.234\n", decimal=",").X.tolist() == [[12], [1234]]
    assert read(CLEAN.replace("K01", "Müller").encode("cp1252"), encoding="cp1252").obs_names[0] == "Müller"
    assert list(read("what,7,3\nx,1,2\ny,3,4\n", gene_column="what").obs_names) == ["7", "3"]
    path = workbook(tmp_path / "book.xlsx", A=[["g", "a"], ["x", 1]], B=[["g", "a"], ["x", 2]])
    assert gn.io.read_table(path, sheet="b").X.item() == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gene_column": "symbol"}, "no column 'symbol'.*'gene', 'K01'"),
        ({"sample_columns": ["K01", "K99"]}, "no column 'K99'"),
        ({"sep": "::"}, "one character"),
        ({"decimal": "x"}, "decimal mark 'x'"),
        ({"encoding": "hex"}, "encoding 'hex'"),
        ({"sheet": "A"}, "has no sheets"),
        ({"on": "sample"}, "no sample sheet"),
    ],
)
def test_wrong_overrides(read, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(CLEAN, **options)


def test_counts_with_points_for_thousands_are_not_taken_for_fractions(read):
    content = COUNTS.map(lambda count: f"{count:,}".replace(",", ".")).to_csv()
    with pytest.raises(ValueError, match=r"could mark decimals or thousands.*decimal="):
        read(content)
    assert is_clean(read(content, decimal=","))


def test_a_table_without_gene_names(read):
    with pytest.warns(UserWarning, match="named by the column 'K01', which holds numbers"):
        read(COUNTS.drop_duplicates("K01").to_csv(index=False))


def test_classes_under_an_unknown_name_are_pointed_out(read):
    wide = COUNTS.join(COUNTS.add_suffix("b"))
    wide.loc["relapsed"] = [0, 1] * 6
    for content, genes_in in ((wide.to_csv(), "rows"), (wide.T.to_csv(), "columns")):
        with pytest.warns(UserWarning, match="'relapsed' is read as a gene"):
            read(content, genes_in=genes_in)


@pytest.mark.parametrize("marker", ["!dataset_table_end" + "\t" * 6, "END", "<<EOF>>", "//"])
def test_end_markers(read, marker):
    assert is_clean(read(CLEAN + marker))


def test_a_failed_array_is_still_a_sample(read):
    assert read(laid_out("gene|{}|K07=whole")).n_obs == 7


def test_blank_gene_names(read):
    adata = read(laid_out("Hugo_Symbol|Entrez_Gene_Id=row|{}").replace("QZX4\t", "\t"))
    assert list(adata.var_names[2:5]) == ["QZX3", "4", "QZX5"]
    with pytest.warns(UserWarning, match="lines '5' have values but no gene name"):
        adata = read(CLEAN.replace("QZX4\t", "\t"))
    assert list(adata.var_names) == GENES[:3] + GENES[4:]
    assert list(adata.uns["unnamed_rows"]["line_5"]) == list(COUNTS.loc["QZX4"])


def test_a_row_without_a_name_is_read_as_the_others_are(read):
    with pytest.warns(UserWarning, match="no gene name"):
        adata = read(below_header(["", "1,234", "-", 3, 4, 5, 6]), decimal=".")
    np.testing.assert_array_equal(adata.uns["unnamed_rows"]["line_2"], [1234, np.nan, 3, 4, 5, 6])


def test_a_description_is_never_the_symbol(read):
    assert list(read(laid_out("id|Gene Name=prose|{}")).var) == ["Gene Name"]
    assert list(read(laid_out("id|Gene Name=code|{}")).var) == ["symbol"]


@pytest.mark.parametrize(
    "date",
    [
        "1-Mar",
        "02-Sep",
        "Mar-01",
        "Sep-2",
        "Sept-15",
        "1-Mar-20",
        "01. Mrz",
        "2-sept.",
        "3/1/2020",
        "3/1/20",
        "01.03.2020",
        "2020-03-01",
        "2020/3/1",
        "2020-03-01 00:00:00",
        "43891",
        "March 1, 2020",
        "1-DEC",
    ],
)
def test_dates_in_any_spelling(read, date):
    with pytest.warns(UserWarning, match="look like dates"):
        read(CLEAN.replace("QZX30", date))


@pytest.mark.parametrize(
    "name", ["SEPT2", "MARCH1", "DEC1", "Oct-4", "sep-1", "7SK", "y", "MAX", "SET", "1.1.1.1"]
)
def test_genes_with_suspicious_names_stay(read, name):
    assert read(CLEAN.replace("QZX1\t", f"{name}\t")).var_names[0] == name


def test_the_shared_tables(shared_data):
    folder = shared_data / "tables"
    plain = gn.io.read_table(folder / "plain.tsv", samples=folder / "sheet.csv")
    standard = (
        "htseq_summary_rows.tsv illumina_prefixed_pval.txt genomestudio_profile.txt numeric_annotation_columns.tsv "
        "gct12_description_na.gct class_row_numeric.tsv r_row_numbers_ensembl_gene_id.csv chromosome_first.tsv "
        "illumina_repeated_pval.txt gct13.gct class_row.tsv magetab_two_headers.txt series_table_only.txt counts.zip"
    )
    for name in standard.split():
        assert gn.io.read_table(folder / name).to_df().equals(plain.to_df()), name
    for name in ("featurecounts_bam_paths.txt", "numbered_samples_with_calls.csv", "cbio_blank_symbol.txt"):
        assert np.array_equal(gn.io.read_table(folder / name).X, plain.X), name
    for name in ("cbio_clinical_sample.txt", "rnaseq_series_matrix.txt", "study.sdrf.txt", "labels.cls"):
        obs = gn.io.read_table(folder / "plain.tsv", samples=folder / name).obs
        assert list(obs["class" if name == "labels.cls" else "status"]) == list(plain.obs["status"]), name
