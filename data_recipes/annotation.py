"""Remake the files of genonorm/_annotation/data: python data_recipes/annotation.py [FOLDER]

Source    The sites below. Each serves its current release, so the result is newer than the shipped files: update
          RELEASE in _annotation/species.py, SHIPPED in _annotation/collections.py and the dates in LICENSE.
Licence   See genonorm/_annotation/data/LICENSE.
Checksum  None, since the sources change weekly.

The shipped tables were gathered from packaged copies of the same databases, which LICENSE names. Only
`spellings` has been run as it stands here; the downloads follow the sites' published layouts.
"""

import gzip
import re
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import pandas as pd
import requests

OUT = Path(__file__).parents[1] / "genonorm" / "_annotation" / "data"
MSIGDB = "https://data.broadinstitute.org/gsea-msigdb/msigdb/release/2026.1.Hs/{}.v2026.1.Hs.symbols.gmt"
WIKIPATHWAYS = "https://data.wikipathways.org/20260610/gmt/wikipathways-20260610-gmt-Homo_sapiens.gmt"
GO_TERMS = "https://current.geneontology.org/ontology/go-basic.obo"
GO_GENES = "https://current.geneontology.org/annotations/goa_human.gaf.gz"
HGNC = "https://storage.googleapis.com/public-download-files/hgnc/tsv/tsv/hgnc_complete_set.txt"
HCOP = "https://storage.googleapis.com/public-download-files/hcop/human_{}_hcop_fifteen_column.txt.gz"
MGI = "https://www.informatics.jax.org/downloads/reports/{}.rpt"
RGD = "https://download.rgd.mcw.edu/data_release/GENES_RAT.txt"
FLYBASE = (
    "https://s3ftp.flybase.org/releases/current/precomputed_files/genes/fbgn_annotation_ID_current.tsv.gz"
)
NCBI_FLY = (
    "https://ftp.ncbi.nlm.nih.gov/gene/DATA/GENE_INFO/Invertebrates/Drosophila_melanogaster.gene_info.gz"
)
COLUMNS = [
    "symbol",
    "entrez",
    "ensembl",
    "authority_id",
    "previous",
    "aliases",
    "name",
    "chromosome",
    "biotype",
]
LEAST_SUPPORT = 3
# Words that the gene names and the other collections spell as symbols, or not at all.
SPELLED = """
ATR ATM BAD CLOCK ER KIT MET RET RAS RHO RAB RAF MAP WNT Notch SARS CoV kB NF B C G M S T G2M mTOR p53 TNFa NFkB
GTPases RNAs tRNAs TRP a an are as at is it up down its that them their upon very whose off onto new bind binds
leads acts bypass cycling ends fast flow foci ions key known load not plug rods salts stack syrup systems take
"""


def text(url):
    response = requests.get(url, timeout=120)
    response.raise_for_status()
    return response.text


def table(url, **options):
    return pd.read_csv(url, sep="\t", dtype=str, keep_default_na=False, **options)


def coding(types):
    return types.where(~types.str.contains("protein.coding|with protein product"), "protein_coding")


@cache
def human():
    genes = table(HGNC)
    names = {"entrez_id": "entrez", "ensembl_gene_id": "ensembl", "hgnc_id": "authority_id"}
    genes = genes.rename(columns=names | {"prev_symbol": "previous", "alias_symbol": "aliases"})
    places = genes["location"].str.replace("mitochondria", "MT").str.extract(r"^(\d+|X|Y|MT)")[0]
    return genes.assign(chromosome=places, biotype=coding(genes["locus_type"]))[COLUMNS]


def mouse():
    markers = table(MGI.format("MRK_List2"), quoting=3).set_index("MGI Accession ID")
    models = table(MGI.format("MGI_Gene_Model_Coord"), quoting=3, index_col=False).replace("null", "")
    ids = models.iloc[:, [0, 5, 10]].set_axis(["authority_id", "entrez", "ensembl"], axis=1)
    names = {"Marker Symbol": "symbol", "Marker Name": "name", "Chr": "chromosome"}
    genes = ids.join(markers, on="authority_id", how="inner")
    genes = genes.rename(columns=names | {"Marker Synonyms (pipe-separated)": "aliases"})
    return genes.assign(previous="", biotype=coding(genes["Feature Type"]))[COLUMNS]


def rat():
    lines = [line.split("\t") for line in text(RGD).splitlines() if not line.startswith("#")]
    genes = pd.DataFrame(lines[1:], columns=lines[0])
    return pd.DataFrame(
        {
            "symbol": genes["SYMBOL"],
            "entrez": genes["NCBI_GENE_ID"].str.partition(";")[0],
            "ensembl": genes["ENSEMBL_ID"].str.partition(";")[0],
            "authority_id": "RGD:" + genes["GENE_RGD_ID"],
            "previous": genes["OLD_SYMBOL"].str.replace(";", "|"),
            "aliases": "",
            "name": genes["NAME"],
            "chromosome": genes.filter(like="CHROMOSOME_").max(axis=1),
            "biotype": coding(genes["GENE_TYPE"]),
        }
    )


def fly():
    heads = ["symbol", "organism", "ensembl", "previous_ids", "annotation", "earlier"]
    genes = table(FLYBASE, comment="#", names=heads).query("organism == 'Dmel'")
    ncbi = table(NCBI_FLY, quoting=3).replace("-", "")
    ncbi["ensembl"] = ncbi["dbXrefs"].str.extract(r"(FBgn\d+)")[0]
    genes = genes.merge(ncbi.drop_duplicates("ensembl"), on="ensembl", how="left").fillna("")
    return genes.rename(columns={"GeneID": "entrez", "Synonyms": "aliases", "description": "name"}).assign(
        authority_id="FlyBase:" + genes["ensembl"],
        previous="",
        biotype=coding(genes["type_of_gene"]),
        previous_ids=genes["previous_ids"].str.replace(",", "|"),
    )[[*COLUMNS, "previous_ids"]]


def orthologs(species):
    name = "fruitfly" if species == "fly" else species
    pairs = table(HCOP.format(name)).rename(columns={"human_symbol": "human", f"{name}_symbol": species})
    pairs["support"] = [len(set(cell.split(","))) for cell in pairs["support"]]
    kept = (pairs["support"] >= LEAST_SUPPORT) & (pairs[["human", species]] != "-").all(axis=1)
    return pairs.loc[kept, ["human", species, "support"]].drop_duplicates().sort_values(["human", species])


def wikipathways():
    symbols = human().set_index("entrez")["symbol"].to_dict()
    for line in text(WIKIPATHWAYS).splitlines():
        title, address, *genes = line.split("\t")
        name, _, number, _ = title.rsplit("%", 3)
        if known := sorted({symbols[gene] for gene in genes if gene and gene in symbols}):
            yield "\t".join([f"{name} ({number})", address, *known])


def biological_processes():
    """Each has the genes of the terms under it too."""
    names, parents = {}, {}
    for stanza in text(GO_TERMS).split("\n\n"):
        if "namespace: biological_process" in stanza and "is_obsolete" not in stanza:
            term, name = re.search(r"id: (\S+)\nname: (.*)", stanza).groups()
            names[term] = name
            parents[term] = re.findall(r"^(?:is_a:|relationship: \w+) (GO:\d+)", stanza, re.MULTILINE)

    @cache
    def lineage(term):
        return frozenset({term}).union(*map(lineage, parents.get(term, ())))

    genes = defaultdict(set)
    for symbol, relation, term in table(GO_GENES, comment="!", header=None, usecols=[2, 3, 4]).to_numpy():
        for each in () if relation.startswith("NOT") else lineage(term):
            genes[each].add(symbol)
    for term in sorted(names):
        if 10 <= len(genes[term]) <= 500:
            yield "\t".join([f"{names[term]} ({term})", term, *sorted(genes[term])])


def spellings(folder):
    """The words of MSigDB's capitalised names that keep capitals, as GO, WikiPathways and HGNC write them."""

    def names(collection):
        with gzip.open(folder / f"{collection}.gmt.gz", "rt", encoding="utf-8") as lines:
            return [line.partition("\t")[0] for line in lines]

    genes, seen = table(folder / "genes_human.tsv.gz"), defaultdict(Counter)
    for title in (
        *names("go_bp"),
        *(name.partition(" ")[2] for name in names("wikipathways")),
        *set(genes["name"]),
    ):
        for word in re.findall("[A-Za-z0-9]+", title):
            seen[word.upper()][word] += 1
    fixed, symbols = {word.upper(): word for word in SPELLED.split()}, set(genes["symbol"])
    for word in sorted(
        {word for name in names("hallmark") + names("reactome") for word in name.split("_")[1:]}
    ):
        is_acronym = (
            word in symbols
            or not word.isalpha()
            or len(word) <= 4
            or not re.search("[AEIOU].*[AEIOUY]", word)
        )
        usual = seen[word].most_common(1)[0][0] if seen[word] else word if is_acronym else word.lower()
        if (spelled := fixed.get(word, usual)) != spelled.lower():
            yield spelled


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    tables = {f"genes_{make.__name__}": make() for make in (human, mouse, rat, fly)}
    tables |= {f"orthologs_human_{species}": orthologs(species) for species in ("mouse", "rat", "fly")}
    files = {f"{name}.tsv.gz": rows.to_csv(sep="\t", index=False) for name, rows in tables.items()} | {
        "hallmark.gmt.gz": text(MSIGDB.format("h.all")),
        "reactome.gmt.gz": text(MSIGDB.format("c2.cp.reactome")),
        "wikipathways.gmt.gz": "\n".join(wikipathways()) + "\n",
        "go_bp.gmt.gz": "\n".join(biological_processes()) + "\n",
    }
    for name, content in files.items():
        (folder / name).write_bytes(gzip.compress(content.encode(), mtime=0))
    (folder / "spellings.txt").write_text("\n".join(spellings(folder)) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else OUT)
