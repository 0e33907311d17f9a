"""From a path, an accession or a name to an AnnData."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData

from .. import datasets, io
from .._formats.geo.detection import geo_format
from .._formats.tables.columns import storable_frame
from .._formats.tables.per_sample import holds_tables
from .._formats.tables.transcripts import length_scaled
from .._store.records import describe, find_record
from .._store.values.genes import row_noun
from .._store.values.layers import check_samples, stored_values, writable
from .._store.values.lineage import made_by, supervision
from .._store.values.scale import forget_scale
from .._support.data_sets import DATA_SETS
from .._support.errors import InputError, NotFoundError
from .._support.messages import note, warn
from ..io._assemble import existing_file, unique_genes
from ..io._cel import is_cel_input
from ..io._geo import is_accession
from ..io._sample_sheet import check_sheet
from ..io._table import MEAN_LENGTH, TABLE_OPTIONS, TranscriptMap
from .h5ad import read_h5ad

Source: TypeAlias = AnnData | str | os.PathLike[str]
File = str | os.PathLike[str]

_NAMED, _ACCESSION, _ANNDATA = "a named data set", "a GEO accession", "an AnnData"
_GEO, _CEL, _H5AD, _PLINK, _TABLE = "a GEO file", "CEL files", "an h5ad file", "a PLINK file", "a table"
_KIND_BY_ENDING = {".h5ad": _H5AD, ".bed": _PLINK, ".bim": _PLINK, ".fam": _PLINK}
_APPLIES_TO = {
    "layout": (_CEL,),
    "platform": (_ACCESSION, _GEO),
    "supplementary": (_ACCESSION, _GEO),
    "layer": (_H5AD, _ANNDATA, _NAMED),
    **dict.fromkeys(TABLE_OPTIONS, (_TABLE, _ACCESSION, _GEO)),
}
READING_OPTIONS = ("samples", "on", "annotate", *_APPLIES_TO)
_CHOOSE_A_COLUMN = {"strand", "sample_columns"}
_OF_A_RUN = {"genes", "pathways", "report", "result"}


def load(
    source: Source,
    *,
    samples: Any = None,
    on: str | None = None,
    annotate: File | None = None,
    platform: str | None = None,
    supplementary: str | None = None,
    layout: File | None = None,
    layer: str | None = None,
    genes_in: str | None = None,
    gene_column: str | None = None,
    sample_columns: Sequence[str] | None = None,
    keep_rows: Sequence[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    transcripts: TranscriptMap | None = None,
    strand: str = "auto",
) -> AnnData:
    """Read whatever :func:`genonorm.run` takes, without analysing it.

    Parameters
    ----------
    source
        A table, a folder with one count file a sample, an h5ad, GEO or PLINK file, CEL files in a folder or a tar
        file, a GEO accession, the name of a data set, or an AnnData, which is copied.
    samples, on
        A sample sheet and the column that names its samples: see :func:`genonorm.io.add_samples`.
    annotate
        Where to find gene symbols: see :func:`genonorm.io.add_symbols`.
    platform, supplementary
        See :func:`genonorm.io.read_geo`.
    layout
        See :func:`genonorm.io.read_cel`.
    layer
        The layer of an AnnData or an h5ad file to take as X.
    genes_in, gene_column, sample_columns, keep_rows, sep, decimal, encoding, sheet, transcripts, strand
        See :func:`genonorm.io.read_table`.

    Returns
    -------
    A new AnnData, samples by genes, with the values as they were stored.

    Examples
    --------
    >>> import genonorm as gn
    >>> gn.load("leukemia").shape
    (128, 12625)
    """
    given = _given(locals())
    kind, name = _kind_of(source), source_name(source) or "the AnnData"
    side_files(given)
    for option in given.keys() & _APPLIES_TO.keys():
        if kind not in _APPLIES_TO[option] and not (option == "encoding" and samples is not None):
            raise InputError(
                f"{str(given[option])!r} is for {' or '.join(_APPLIES_TO[option])}, and {name} is {kind}.",
                "Leave it out.",
                about=option,
            )
    if kind not in (_ACCESSION, _GEO):
        check_sheet(samples, on)
    adata = writable(source, copy=True) if isinstance(source, AnnData) else _read(kind, name, given)
    check_samples(adata)
    unique_genes(adata.var, name)
    adata.obs, adata.var = storable_frame(adata.obs), storable_frame(adata.var)
    if layer is not None:
        adata.uns["reading"] = {"layer": layer}
        forget_scale(adata)
        adata.X = None
        adata.X = stored_values(adata, layer)
        if (record := find_record(adata, layer, "layers")) is None or made_by(record) != "pp.rma":
            adata.obsm.pop("probes", None)  # or RMA of them would take the layer's place
    if samples is not None and kind != _TABLE:
        io.add_samples(adata, samples, on=on, encoding=encoding)
    if annotate is not None and kind not in (_ACCESSION, _GEO):
        io.add_symbols(adata, annotate)
    counted = "1 sample" if adata.n_obs == 1 else f"{adata.n_obs:,} samples"
    note(f"Read {name}: {counted} by {adata.n_vars:,} {row_noun(adata)}s.")
    return adata


def load_like(study: AnnData, source: Source, **options: Any) -> AnnData:
    """`load` for new samples: from the columns that the study was read from, and at its genes' lengths."""
    kind, given = _kind_of(source), _given(options)
    settled = given.keys() | (_CHOOSE_A_COLUMN if given.keys() & _CHOOSE_A_COLUMN else set())
    remembered = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in study.uns.get("reading", {}).items()
        if name not in settled and kind in _APPLIES_TO.get(name, ())
    }
    try:
        new = load(source, **remembered, **given)
    except (InputError, NotFoundError) as error:
        if not remembered:
            raise
        new = load(source, **given)
        cause = f"The new samples cannot be read with the run's {', '.join(remembered)}. {error.cause}"
        warn(f"{cause} They are read without, so check that their values are of the same kind.")
    else:
        if remembered:
            note(f"The new samples are read as the run's were, with its {', '.join(remembered)}.")
    if MEAN_LENGTH in study.var and MEAN_LENGTH in new.var:
        own = new.var[MEAN_LENGTH]
        lengths = study.var[MEAN_LENGTH].reindex(own.index).fillna(own)
        counts = stored_values(new, None).T
        per_base = counts / own.where(own > 0, 1).to_numpy()[:, None]
        new.X, new.var[MEAN_LENGTH] = length_scaled(counts, per_base, lengths.to_numpy()).T, lengths
    return new


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if name != "source" and value is not None}
    return {name: value for name, value in given.items() if name != "strand" or value != "auto"}


def source_name(source: Source) -> str:
    if not isinstance(source, AnnData | str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} cannot be read as a study.",
            "Give a path, an accession or an AnnData, such as a result's adata. For a DataFrame of samples by genes, "
            "use anndata.AnnData.",
        )
    return "" if isinstance(source, AnnData) else os.fspath(source)


def side_files(options: Mapping[str, Any]) -> list[Path]:
    """The files that options name, once they are seen to exist."""
    named = [options.get(option) for option in ("samples", "layout", "annotate", "transcripts")]
    paths = [os.fspath(path) for path in named if isinstance(path, str | os.PathLike) and path != "none"]
    return [existing_file(path) for path in paths if Path(path).exists() or not is_accession(path)]


def input_files(source: Source, options: Mapping[str, Any]) -> list[Path]:
    own = [Path(name).expanduser()] if (name := source_name(source)) else []
    return [path.absolute() for path in (*own, *side_files(options))]


def refuse_supervised_values(adata: AnnData) -> None:
    if supervision(adata, None) is not None:
        raise InputError(
            f"{describe(None)} holds values that were made with the help of the labels, so a test would find what "
            "was put in.",
            "Give the values from before that step, with {layer} if they are in a layer.",
        )


def _kind_of(source: Source) -> str:
    if isinstance(source, AnnData):
        return _ANNDATA
    if not (name := source_name(source)):
        raise InputError("The input's name is empty.")
    path = Path(name).expanduser()
    if path.is_file():
        if path.suffix.lower() in _KIND_BY_ENDING:
            return _KIND_BY_ENDING[path.suffix.lower()]
        if holds_tables(path):
            return _TABLE
        return _CEL if is_cel_input(path) else _GEO if geo_format(path) else _TABLE
    if is_cel_input(path):
        return _CEL
    # An output folder may well be called after its data set, so names come before other folders.
    if _data_set_name(name) in DATA_SETS and not name.strip().startswith("GSE"):
        return _NAMED
    if is_accession(name):
        return _ACCESSION
    if Path(f"{path}.bed").is_file():
        return _PLINK
    saved = path / "result.h5ad"
    if saved.is_file() and {file.stem for file in path.glob("[!.]*.*")} <= _OF_A_RUN:
        raise InputError(f"The folder {path} holds a saved run.", "For its samples, give {file}.", file=saved)
    if holds_tables(path):
        return _TABLE
    if path.is_dir():
        raise InputError(f"The folder {path} holds no CEL files or tables.", "Give the path of a file.")
    raise FileNotFoundError(
        f"{name} does not exist, and is not a GEO accession or one of {', '.join(DATA_SETS)}. "
        f"Check the spelling; the current folder is {Path.cwd()}."
    )


def _data_set_name(source: str) -> str:
    return source.strip().lower().replace("leukaemia", "leukemia")


def _read(kind: str, source: str, given: Mapping[str, Any]) -> AnnData:
    def only(*options: str) -> dict[str, Any]:
        return {option: given[option] for option in options if option in given}

    path = Path(source).expanduser()
    if kind == _NAMED:
        return getattr(datasets, _data_set_name(source))()
    if kind == _ACCESSION and (name := _data_set_name(source)) in DATA_SETS:
        note(f"Reading {source} as deposited. The name {name}, in lower case, adds its published label.")
    if kind in (_ACCESSION, _GEO):
        options = only("platform", "annotate", "supplementary", "on", *TABLE_OPTIONS)
        if "samples" in given:  # these then describe the sheet
            options.pop("on", None)
            if "supplementary" not in given:
                options.pop("encoding", None)
        return io.read_geo(source, **options)
    if kind == _CEL:
        return io.read_cel(path, **only("layout"))
    if kind == _TABLE:
        return io.read_table(path, **only("samples", "on", *TABLE_OPTIONS))
    return io.read_plink(path) if kind == _PLINK else read_h5ad(path)
