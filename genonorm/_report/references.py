"""The papers that the methods paragraph may cite, under the words by which it cites them."""

import re

REFERENCES = {
    "Agrawal et al., 2024": "Agrawal A, Balci H, Hanspers K, et al. (2024). WikiPathways 2024: next generation pathway "
    "database. Nucleic Acids Research 52, D679-D689.",
    "Ashburner et al., 2000": "Ashburner M, Ball CA, Blake JA, et al. (2000). Gene Ontology: tool for the unification "
    "of biology. Nature Genetics 25, 25-29.",
    "Benjamini and Heller, 2008": "Benjamini Y, Heller R (2008). Screening for partial conjunction hypotheses. "
    "Biometrics 64, 1215-1222.",
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, 289-300.",
    "Bolstad et al., 2003": "Bolstad BM, Irizarry RA, Åstrand M, Speed TP (2003). A comparison of normalization "
    "methods for high density oligonucleotide array data based on variance and bias. Bioinformatics 19, 185-193.",
    "Chen et al., 2016": "Chen Y, Lun ATL, Smyth GK (2016). From reads to genes to pathways: differential "
    "expression analysis of RNA-Seq experiments using Rsubread and the edgeR quasi-likelihood pipeline. "
    "F1000Research 5, 1438.",
    "Cox, 1972": "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34, "
    "187-220.",
    "DerSimonian and Laird, 1986": "DerSimonian R, Laird N (1986). Meta-analysis in clinical trials. Controlled "
    "Clinical Trials 7, 177-188.",
    "Edgar et al., 2002": "Edgar R, Domrachev M, Lash AE (2002). Gene Expression Omnibus: NCBI gene expression and "
    "hybridization array data repository. Nucleic Acids Research 30, 207-210.",
    "Hedges, 1981": "Hedges LV (1981). Distribution theory for Glass's estimator of effect size and related "
    "estimators. Journal of Educational Statistics 6, 107-128.",
    "Higgins and Thompson, 2002": "Higgins JPT, Thompson SG (2002). Quantifying heterogeneity in a meta-analysis. "
    "Statistics in Medicine 21, 1539-1558.",
    "Irizarry et al., 2003": "Irizarry RA, Hobbs B, Collin F, Beazer-Barclay YD, Antonellis KJ, Scherf U, Speed TP "
    "(2003). Exploration, normalization, and summaries of high density oligonucleotide array probe level data. "
    "Biostatistics 4, 249-264.",
    "Law et al., 2014": "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock linear model "
    "analysis tools for RNA-seq read counts. Genome Biology 15, R29.",
    "Le Morvan and Vert, 2017": "Le Morvan M, Vert JP (2017). Supervised quantile normalisation. arXiv:1706.00244.",
    "Liberzon et al., 2015": "Liberzon A, Birger C, Thorvaldsdóttir H, Ghandi M, Mesirov JP, Tamayo P (2015). The "
    "Molecular Signatures Database hallmark gene set collection. Cell Systems 1, 417-425.",
    "Mandt et al., 2017": "Mandt S, Wenzel F, Nakajima S, Cunningham J, Lippert C, Kloft M (2017). Sparse probit "
    "linear mixed model. Machine Learning 106, 1621-1642.",
    "McCarthy and Smyth, 2009": "McCarthy DJ, Smyth GK (2009). Testing significance relative to a fold-change "
    "threshold is a TREAT. Bioinformatics 25, 765-771.",
    "Milacic et al., 2024": "Milacic M, Beavers D, Conley P, et al. (2024). The Reactome Pathway Knowledgebase 2024. "
    "Nucleic Acids Research 52, D672-D678.",
    "Minka, 2001": "Minka TP (2001). Expectation propagation for approximate Bayesian inference. Proceedings of "
    "the 17th Conference on Uncertainty in Artificial Intelligence, 362-369.",
    "Robinson and Oshlack, 2010": "Robinson MD, Oshlack A (2010). A scaling normalization method for differential "
    "expression analysis of RNA-seq data. Genome Biology 11, R25.",
    "Shah and Samworth, 2013": "Shah RD, Samworth RJ (2013). Variable selection with error control: another look "
    "at stability selection. Journal of the Royal Statistical Society B 75, 55-80.",
    "Smyth, 2004": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential "
    "expression in microarray experiments. Statistical Applications in Genetics and Molecular Biology 3, Article 3.",
    "Smyth et al., 2005": "Smyth GK, Michaud J, Scott HS (2005). Use of within-array replicate spots for assessing "
    "differential expression in microarray experiments. Bioinformatics 21, 2067-2075.",
    "Soneson et al., 2015": "Soneson C, Love MI, Robinson MD (2015). Differential analyses for RNA-seq: "
    "transcript-level estimates improve gene-level inferences. F1000Research 4, 1521.",
    "Stouffer et al., 1949": "Stouffer SA, Suchman EA, DeVinney LC, Star SA, Williams RM (1949). The American "
    "Soldier, volume 1: Adjustment during Army Life. Princeton University Press.",
    "Wang et al., 2020": "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). A simple new approach to variable "
    "selection in regression, with application to genetic fine mapping. Journal of the Royal Statistical Society "
    "B 82, 1273-1300.",
    "Wang et al., 2017": "Wang J, Zhao Q, Hastie T, Owen AB (2017). Confounder adjustment in multiple hypothesis "
    "testing. Annals of Statistics 45, 1863-1894.",
}


def cited_in(paragraph: str) -> list[str]:
    return [
        reference
        for words, reference in REFERENCES.items()
        if re.search(rf"(?<!and ){re.escape(words)}", paragraph)
    ]
