"""PLINK 1 binary genotypes, read lazily."""

import csv
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.tables.sample_names import require_distinct
from .._support.errors import InputError
from ._assemble import PathLike, existing_file, unique_genes
from ._sample_sheet import SheetLike, check_sheet, with_sheet

_VALUES_PER_CHUNK = 4_000_000
_FAM = ["family", "id", "father", "mother", "sex", "phenotype"]
_BIM = ["chromosome", "id", "centimorgans", "position", "allele_1", "allele_2"]
_SEXES = {"1": "male", "2": "female"}  # any other code is unknown
_MAGIC = b"\x6c\x1b\x01"


def read_plink(path: PathLike, *, samples: SheetLike | None = None, on: str | None = None) -> AnnData:
    """Open a PLINK .bed file, with its .bim and .fam, without loading the genotypes.

    It needs the ``plink`` extra.

    Parameters
    ----------
    path
        The .bed file, or the three files' common stem.
    samples
        A sample sheet to join, as for :func:`add_samples`.
    on
        The sheet's column that names the samples.

    Returns
    -------
    AnnData
        ``X`` is a float32 Dask array of allele 1 counts, NaN where missing, in chunks of variants. Samples are
        named by their ID, or ``family_ID`` if IDs repeat. ``obs`` has ``family``, ``sex`` and ``phenotype``,
        which is the label in ``uns["label"]`` when it is coded as 1 for controls and 2 for cases. ``var`` has
        ``chromosome``, ``position``, ``allele_1`` and ``allele_2``.

    Examples
    --------
    >>> import genonorm as gn
    >>> from pathlib import Path
    >>> _ = Path("study.fam").write_text("f1 anna 0 0 2 2\\nf2 ben 0 0 1 1\\n")
    >>> _ = Path("study.bim").write_text("1 rs1 0 100 A G\\n")
    >>> _ = Path("study.bed").write_bytes(bytes([0x6C, 0x1B, 0x01, 0b1000]))
    >>> gn.io.read_plink("study").X.compute().tolist()
    [[2.0], [1.0]]
    """
    try:
        import_module("bed_reader")
        dask_array = import_module("dask.array")
    except ImportError as error:
        raise ImportError(
            f'read_plink needs {error.name}. In the genonorm checkout, run: pip install ".[plink]"'
        ) from error
    check_sheet(samples, on)
    stem = str(path)[:-4] if str(path).endswith((".bed", ".bim", ".fam")) else str(path)
    bed, bim, fam = (existing_file(stem + suffix).absolute() for suffix in (".bed", ".bim", ".fam"))
    with bed.open("rb") as file:
        if file.read(3) != _MAGIC:
            raise InputError(f"{bed} is not a variant-major PLINK 1 file. Convert it with plink --make-bed.")
    obs, var = _samples(_columns(fam, _FAM)), _variants(_columns(bim, _BIM), bim)
    n, p = len(obs), len(var)
    if bed.stat().st_size != 3 + p * -(-n // 4):
        raise InputError(
            f"{bed} does not hold the {n:,} samples and {p:,} variants of its .fam and .bim files. It is cut "
            "short, or they belong to other data."
        )
    require_distinct(obs.index, bed)
    unique_genes(var, bed)

    chunks = dask_array.core.normalize_chunks((-1, max(1, _VALUES_PER_CHUNK // n)), (n, p))
    values = dask_array.map_blocks(
        _read_chunk, str(bed), bed.stat().st_mtime_ns, chunks=chunks, meta=np.empty((0, 0), np.float32)
    )
    uns = {"label": "phenotype"} if obs["phenotype"].dtype == "boolean" else {}
    return with_sheet(AnnData(values, obs=obs, var=var, uns=uns), samples, on)


def _read_chunk(path: str, modified: int, block_info: Any = None) -> np.ndarray:
    if Path(path).stat().st_mtime_ns != modified:
        raise OSError(f"{path} has changed since it was opened. Call read_plink again.")
    (n, p), variants = block_info[None]["shape"], slice(*block_info[None]["array-location"][1])
    with import_module("bed_reader").open_bed(Path(path), iid_count=n, sid_count=p, num_threads=1) as source:
        return source.read(np.s_[:, variants], dtype="float32", order="F")


def _columns(path: Path, names: list[str]) -> dict[str, list[str]]:
    """PLINK separates cells by any spaces and tabs, where bed-reader expects one kind in each file."""
    cause = f"{path}, which goes with {path.with_suffix('.bed').name}, needs six columns"
    try:
        table = pd.read_csv(
            path, sep=r"\s+", header=None, dtype=object, na_filter=False, quoting=csv.QUOTE_NONE
        )
    except ValueError as error:
        raise InputError(f"{cause} of text: {str(error).strip()}") from None
    counts = (table != "").sum(axis=1).to_numpy()
    if (counts != len(names)).any():
        row = int(np.argmax(counts != len(names)))
        raise InputError(f"{cause}, and row {row + 1:,} has {counts[row]}.")
    return {name: table[position].tolist() for position, name in enumerate(names)}


def _samples(fam: dict[str, list[str]]) -> pd.DataFrame:
    names = fam["id"]
    if len(set(names)) < len(names):
        names = [f"{family}_{name}" for family, name in zip(fam["family"], names, strict=True)]
    phenotype = pd.to_numeric(pd.Series(fam["phenotype"], names), errors="coerce").replace(-9, np.nan)
    if phenotype.dropna().isin([0, 1, 2]).all() and (phenotype == 2).any():
        phenotype = phenotype.map({1: False, 2: True}).astype("boolean")
    sex = pd.Categorical([_SEXES.get(code) for code in fam["sex"]])
    return pd.DataFrame({"family": pd.Categorical(fam["family"]), "sex": sex, "phenotype": phenotype}, names)


def _variants(bim: dict[str, list[str]], path: Path) -> pd.DataFrame:
    positions = np.asarray(pd.to_numeric(bim["position"], errors="coerce"))  # R writes 100000 as 1e+05
    if not (is_whole := (np.abs(positions) < 2**31) & (np.floor(positions) == positions)).all():
        row = int(is_whole.argmin())
        raise InputError(f"In {path}, the position of {bim['id'][row]!r} is {bim['position'][row]!r}.")
    text = {name: pd.Categorical(bim[name]) for name in ("chromosome", "allele_1", "allele_2")}
    return pd.DataFrame(text | {"position": positions.astype(np.int32)}, bim["id"])
