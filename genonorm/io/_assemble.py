"""The checks that every matrix passes on its way into an AnnData."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import NDArray

from .._formats.tables.columns import storable_name
from .._formats.tables.sample_names import require_distinct
from .._support.errors import InputError
from .._support.messages import examples, warn

PathLike = str | os.PathLike[str]


def existing_file(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"{file} is a folder. Give the path of a file.")
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist. Check the path; the current folder is {Path.cwd()}.")
    return file


def assemble(values: NDArray[np.float64], obs: pd.DataFrame, var: pd.DataFrame, source: object) -> AnnData:
    for frame in (obs, var):
        frame.index = pd.Index([name.replace("\0", "\ufffd") for name in frame.index])  # HDF5 refuses NUL
    require_distinct(obs.index, source)
    infinite = np.isinf(values)
    if infinite.any():
        sample, gene = np.unravel_index(infinite.argmax(), values.shape)
        raise InputError(
            f"{source} has {infinite.sum():,} infinite values, the first for gene {var.index[gene]!r} in sample "
            f"{obs.index[sample]!r}. They often come from the logarithm of 0: correct them or leave them empty."
        )
    unique_genes(var, source)
    return AnnData(values, obs=obs, var=var)


def unique_genes(var: pd.DataFrame, source: object) -> None:
    if var.index.has_duplicates:
        column = storable_name("original_name", var.columns)
        warn(
            f"{source} has duplicate gene names: {examples(var.index[var.index.duplicated()].unique())}. "
            f"They are made unique with -1, -2 and so on; the genes' column {column!r} keeps the originals."
        )
        var[column] = pd.Categorical(var.index)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # anndata remarks on names that already end in -1
            var.index = make_index_unique(var.index)
