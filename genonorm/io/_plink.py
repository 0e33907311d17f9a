"""PLINK 1 binary genotypes, read lazily."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ._assemble import existing_file, require_unique_samples, unique_genes

_VALUES_PER_CHUNK = 4_000_000
_MAGIC = b"\x6c\x1b\x01"


def read_plink(path: str | os.PathLike[str]) -> AnnData:
    """Open a PLINK .bed file, with its .bim and .fam, without loading the genotypes.

    It needs the ``plink`` extra.

    Parameters
    ----------
    path
        The .bed file, or the three files' common stem.

    Returns
    -------
    X is a float32 Dask array of allele 1 counts, NaN where missing, in chunks of variants. Samples are named by
    their ID, or ``family_ID`` if IDs repeat. obs has ``family``, ``sex`` and ``phenotype``, which is the label
    when it is coded as 1 for controls and 2 for cases. var has ``chromosome``, ``position``, ``allele_1`` and
    ``allele_2``.
    """
    try:
        bed_reader, dask_array = import_module("bed_reader"), import_module("dask.array")
    except ImportError as error:
        raise ImportError(
            f'read_plink needs {error.name}. In the genonorm checkout, run: pip install ".[plink]"'
        ) from error
    stem = str(path)[:-4] if str(path).endswith((".bed", ".bim", ".fam")) else str(path)
    bed, bim, fam = (existing_file(stem + suffix).absolute() for suffix in (".bed", ".bim", ".fam"))
    with bed.open("rb") as file:
        if file.read(3) != _MAGIC:
            raise ValueError(f"{bed} is not a variant-major PLINK 1 file. Convert it with plink --make-bed.")
    try:
        with bed_reader.open_bed(bed, fam_location=fam, bim_location=bim) as source:
            obs, var = _samples(source), _variants(source)
    except (ValueError, IndexError) as error:
        raise ValueError(
            f"Cannot read the .fam and .bim files of {bed}, which need six columns: {error}"
        ) from error
    n, p = len(obs), len(var)
    if not n * p or bed.stat().st_size != 3 + p * -(-n // 4):
        raise ValueError(
            f"{bed} does not hold the {n:,} samples and {p:,} variants of its .fam and .bim files. It is cut "
            "short, or they belong to other data."
        )
    require_unique_samples(obs.index, bed)
    unique_genes(var, bed)

    chunks = dask_array.core.normalize_chunks((-1, max(1, _VALUES_PER_CHUNK // n)), (n, p))
    values = dask_array.map_blocks(
        _read_chunk, str(bed), bed.stat().st_mtime_ns, chunks=chunks, meta=np.empty((0, 0), np.float32)
    )
    uns = {"label": "phenotype"} if obs["phenotype"].dtype == "boolean" else {}
    return AnnData(values, obs=obs, var=var, uns=uns)


def _read_chunk(path: str, modified: int, block_info: Any = None) -> np.ndarray:
    if Path(path).stat().st_mtime_ns != modified:
        raise OSError(f"{path} has changed since it was opened. Call read_plink again.")
    (n, p), variants = block_info[None]["shape"], slice(*block_info[None]["array-location"][1])
    with import_module("bed_reader").open_bed(Path(path), iid_count=n, sid_count=p, num_threads=1) as source:
        return source.read(np.s_[:, variants], dtype="float32", order="F")


def _samples(source: Any) -> pd.DataFrame:
    names = source.iid.tolist()
    if len(set(names)) < len(names):
        names = [f"{family}_{name}" for family, name in zip(source.fid, names, strict=True)]
    phenotype = pd.to_numeric(pd.Series(source.pheno, names), errors="coerce").replace(-9, np.nan)
    if phenotype.dropna().isin([0, 1, 2]).all() and (phenotype == 2).any():
        phenotype = phenotype.map({1: False, 2: True}).astype("boolean")
    sex = pd.Series(source.sex, names).map({1: "male", 2: "female"}).astype("category")
    return pd.DataFrame(
        {"family": pd.Categorical(source.fid.tolist()), "sex": sex, "phenotype": phenotype}, names
    )


def _variants(source: Any) -> pd.DataFrame:
    text = {
        name: pd.Categorical(getattr(source, name).tolist())
        for name in ("chromosome", "allele_1", "allele_2")
    }
    return pd.DataFrame(text | {"position": source.bp_position}, source.sid.tolist())
