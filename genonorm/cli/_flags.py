"""What each command takes, as its help shows it.

An argument is written as its flag and a word for its value. One without a value is a switch, ``{a,b}`` lists the
choices, and one that ends in ``...`` can be repeated. `_arguments.py` says how each value is read.
"""

from .._support.data_sets import DATA_SETS

Arguments = dict[str, str]  # each with its purpose

_NAMES = f"a GEO accession, or one of {', '.join(DATA_SETS)}"
_INPUT = f"a table or a folder of them, an h5ad, GEO or PLINK .bed file, CEL files in a folder or a tar file, {_NAMES}"
_LABEL = "the phenotype's column (default: the data set's own)"

_STUDY = {"input [INPUT]": f"{_INPUT} (default: leukemia)"}
_EXCLUDE = {"--exclude SAMPLE...": "leave a sample out"}
_FDR = {"--fdr RATE": "the false discovery rate (default: 0.1)"}
_GROUPS = {"--groups COLUMN": "a patient's repeated samples, which count once; 'none' looks for no repeats"}
_SHEET_AND_LAYOUT = {
    "--samples SHEET": "a sample sheet, joined by sample name",
    "--on COLUMN": "the sheet's column of sample names (default: find it)",
    "--layout FILE": "the CEL files' CDF (default: download it)",
}
_GEO = {
    "--platform GPL": "the platform, if a GEO series has several",
    "--annotate FILE": "gene symbols: a platform file or a table",
    "--supplementary NAME": "the table to take among a GEO series' files",
}
_VALUES = {
    "--scale SCALE": "what the values are: %(choices)s (default: auto)",
    "--missing NUMBER": "the code for a missing value, such as -999, or none",
    "--layer NAME": "the layer of an h5ad file to read (default: X)",
}
_READING = {
    "reading INPUT": _SHEET_AND_LAYOUT | _VALUES | _GEO,
    "reading a table (by default each is found, and the run says how)": {
        "--genes-in {rows,columns}": "where the genes are (default: rows)",
        "--gene-column COLUMN": "the column that names the genes",
        "--sample-columns COLUMN": "the columns that are samples",
        "--keep-rows ROW": "genes whose names look like summary rows",
        "--sep CHARACTER": "what separates cells, such as ';' or tab",
        "--decimal CHARACTER": "the decimal mark",
        "--encoding NAME": "the text encoding, such as cp1252",
        "--sheet NAME": "the worksheet of an Excel file",
        "--transcripts FILE": "sum transcripts to genes by this table or GTF file; none keeps them",
        "--strand {auto,unstranded,forward,reverse}": "which of STAR's columns to read (default: the one that suits "
        "the library)",
    },
}
_CLASSES = {
    "--positive VALUE...": "the cases' value, unless the column is true/false or 0/1",
    "--negative VALUE...": "the controls' value, if there are more than two",
}
_FOLLOW_UP = {
    "--time COLUMN": "for survival, each patient's time of follow-up",
    "--event COLUMN": "whether that time ended in the event",
    "--event-value VALUE": "how that column says so (default: recognise it)",
}
_OUTCOMES = {
    "--label COLUMN...": f"{_LABEL}: classes or a number, and two are crossed",
    "--numeric COLUMN...": "fit a few whole numbers as a straight line, not as classes",
}
_DESIGN = {
    "--batch COLUMN...": "allow for a batch, site or scan date; 'none' fits not even one tied to the outcome",
    "--covariate COLUMN...": "adjust for a numeric or categorical column",
    "--categorical COLUMN...": "take a column's numbers as codes of categories",
    "--paired COLUMN": "compare the classes within each pair, such as a patient",
    "--design FORMULA": "in place of --label, such as '~ group + age'",
    "--contrast TEXT...": "one more comparison, such as 'group[B] - group[A]'",
    "--sex COLUMN": "the recorded sex to check against the genes, or none (default: find it)",
}
_ANALYSIS = {
    "--list STEP": "differs, beyond_factors, beyond_kinship or own_signal (default: choose, and say why)",
    "--min-log2fc X": "test for a log2 fold change beyond this",
    "--pathways SETS...": "hallmark, reactome, wikipathways, go, a GMT file, or none (default: hallmark,reactome)",
    "--species NAME": "human, mouse, rat or fly (default: recognise it)",
    "--normalization {suquan,median,gaussian,none}": "the target of quantile normalisation (default: suquan; none "
    "for genotypes)",
    "--n-factors N": "how many hidden factors (default: estimate)",
    "--trend": "let a gene's expected variance depend on its mean (default: for RNA-seq that is not counts)",
    "--known-confounders-only": "leave the kinship from the genes out of the last two steps",
    "--stability": "also run stability selection",
    "--tests-only": "skip the predictors, which saves time on a large cohort",
}
_NEW_COHORT = {
    "run RUN_DIR": "the --out of a run, or its result.h5ad",
    "input INPUT": f"the new patients: {_INPUT}",
    "--model {signature,selector}": "what predicts (default: the signature, if the run has one)",
    "--align {cohort}": "correct the shift of another platform; needs a cohort with about the training share of cases",
}

PURPOSES = {
    "run": "List the genes that differ in a study, and write a report.",
    "combine": "Find the genes and pathways that hold across the runs of several cohorts.",
    "fetch": "Download a GEO study or a named data set as h5ad.",
    "rma": "Compute RMA values from Affymetrix CEL files.",
    "compare": "Compare normalisations by cross-validation.",
    "predict": "Score new patients with a saved run.",
    "validate": "Measure how well a saved run predicts in another cohort.",
}
ARGUMENTS: dict[str, Arguments] = {
    "run": _STUDY | {"--out DIR": "for report.html, genes.xlsx and the other results"},
    "combine": {
        "runs RUN_DIR...": "the folder of each cohort's run",
        "--out DIR": "for genes.xlsx, the tables and report.html",
        "--comparison NAME...": "which to take from a run with several, such as 'B vs A'",
        **_FDR,
    },
    "fetch": {"input NAME_OR_ACCESSION": _NAMES, "--out FILE.h5ad": "the file to write"} | _GEO,
    "rma": {
        "cels CELS...": "CEL files, folders or tar files",
        "--out FILE": "a .tsv, .csv or .h5ad file",
        **_SHEET_AND_LAYOUT,
    },
    "compare": _STUDY | {"--out DIR": "for summary.tsv, scores.tsv and comparison.png"},
    "predict": _NEW_COHORT | _EXCLUDE | {"--out FILE": "a .tsv or .csv file"},
    "validate": _NEW_COHORT | _EXCLUDE | {"--out DIR": "for predictions.tsv and validation.html"},
}
UNDER_HEADINGS: dict[str, dict[str, Arguments]] = {
    "run": {
        **_READING,
        "the phenotype": _OUTCOMES | _CLASSES | _GROUPS | _FOLLOW_UP,
        "the design": _DESIGN | _EXCLUDE,
        "the analysis": _FDR | _ANALYSIS,
    },
    "compare": {
        **_READING,
        "the phenotype": {"--label COLUMN": _LABEL} | _CLASSES | _GROUPS,
        "the comparison": {
            "--methods NAMES...": "such as median,suquan,raw; the first is the reference (default: those of the "
            "SUQUAN paper)",
            "--cv N": "how many folds (default: 3)",
            "--repeats N": "how many repeats (default: 5)",
        },
    },
    "predict": _READING,
    "validate": _READING | {"the phenotype": {"--label COLUMN": _LABEL} | _CLASSES | _FOLLOW_UP},
}
