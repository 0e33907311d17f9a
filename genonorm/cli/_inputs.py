"""From INPUT and the flags that describe it to an AnnData."""

import logging
from argparse import Namespace
from pathlib import Path

from anndata import AnnData

from .. import datasets, io
from .._store.layers import check_samples
from ..io._assemble import existing_file, unique_genes
from ..io._cel_files import is_cel_input
from ..io._geo import is_accession, is_geo_file
from ..io._sample_sheet import join_samples
from ._arguments import DATA_SETS
from ._h5ad import read_h5ad

_log = logging.getLogger(__name__)

ALLELES = ["allele_1", "allele_2"]  # the columns of var by which genotypes are known, also in an h5ad file

_NAMED, _ACCESSION = "a named data set", "a GEO accession"
_GEO, _CEL, _H5AD, _PLINK, _TABLE = "a GEO file", "CEL files", "an h5ad file", "a PLINK file", "a table"
_KIND_BY_ENDING = {".h5ad": _H5AD, ".bed": _PLINK, ".bim": _PLINK, ".fam": _PLINK}
_FLAG_APPLIES_TO = {
    "layout": (_CEL,),
    "genes_in": (_TABLE,),
    "platform": (_ACCESSION, _GEO),
    "annotate": (_ACCESSION, _GEO),
}


def side_files(options: Namespace) -> list[Path]:
    """The files that flags name, once they are seen to exist."""
    return [existing_file(path) for path in (options.samples, options.layout, options.annotate) if path]


def input_files(options: Namespace) -> list[Path]:
    return [Path(options.input).expanduser(), *side_files(options)]


def _kind_of(source: str) -> str:
    path = Path(source).expanduser()
    if path.is_file():
        if path.suffix.lower() in _KIND_BY_ENDING:
            return _KIND_BY_ENDING[path.suffix.lower()]
        return _CEL if is_cel_input(path) else _GEO if is_geo_file(path) else _TABLE
    if is_cel_input(path):
        return _CEL
    # An output folder may well be called after its data set, so names come before other folders.
    if _data_set_name(source) in DATA_SETS and not source.strip().startswith("GSE"):
        return _NAMED
    if is_accession(source):
        return _ACCESSION
    if Path(f"{path}.bed").is_file():
        return _PLINK
    if path.is_dir():
        raise ValueError(f"The folder {path} holds no CEL files. For any other input, give the file itself.")
    raise FileNotFoundError(
        f"{source} does not exist, and is not a GEO accession or one of {', '.join(DATA_SETS)}. "
        f"Check the spelling; the current folder is {Path.cwd()}."
    )


def _data_set_name(source: str) -> str:
    return source.strip().lower().replace("leukaemia", "leukemia")


def load(options: Namespace) -> AnnData:
    kind = _kind_of(options.input)
    for flag, kinds in _FLAG_APPLIES_TO.items():
        if getattr(options, flag) is not None and kind not in kinds:
            raise ValueError(
                f"--{flag.replace('_', '-')} is for {' or '.join(kinds)}, and {options.input} is {kind}. "
                "Leave the flag out."
            )
    adata = _read(kind, options)
    check_samples(adata)
    if options.samples is not None:
        join_samples(adata, options.samples)
    unit = "variants" if is_genotypes(adata) else "genes"
    samples = "1 sample" if adata.n_obs == 1 else f"{adata.n_obs:,} samples"
    _log.info("Read %s: %s by %s %s.", options.input, samples, f"{adata.n_vars:,}", unit)
    return adata


def _read(kind: str, options: Namespace) -> AnnData:
    source, path = options.input, Path(options.input).expanduser()
    if kind == _NAMED:
        return getattr(datasets, _data_set_name(source))()
    if kind == _ACCESSION and (name := _data_set_name(source)) in DATA_SETS:
        _log.info(
            "Reading %s as deposited. The name %s, in lower case, adds its published label.", source, name
        )
    if kind in (_ACCESSION, _GEO):
        return io.read_geo(source, platform=options.platform, annotate=options.annotate)
    if kind == _CEL:
        return io.read_cel(path, layout=options.layout)
    if kind == _TABLE:
        return io.read_table(path, genes_in=options.genes_in or "rows")
    if kind == _PLINK:
        return io.read_plink(path)
    adata = read_h5ad(path)
    unique_genes(adata.var, path)
    return adata


def is_genotypes(adata: AnnData) -> bool:
    return all(column in adata.var for column in ALLELES)


def has_probes(adata: AnnData) -> bool:
    return "probes" in adata.obsm
