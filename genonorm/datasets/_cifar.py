"""Pairs of CIFAR-10 classes, the image benchmark for supervised quantile normalisation."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.cifar import CLASSES, PIXELS, TEST_BATCH, read_batches
from .._support.downloads import fetch, mirror
from .._support.errors import InputError
from .._support.messages import require_choice, warn
from ..io._assemble import existing_file

_SITE = "https://www.cs.toronto.edu/~kriz/"
_ARCHIVE = "cifar-10-binary.tar.gz"
_MD5 = "c32a1d4ab5d03f1284b67883e8d87530"  # as the publisher gives it
_CITATION = (
    "Krizhevsky A (2009). Learning multiple layers of features from tiny images. "
    "Technical report, University of Toronto."
)


def cifar10(first: str, second: str, *, archive: str | os.PathLike[str] | None = None) -> AnnData:
    """Two classes of CIFAR-10 as grey images, with a feature for each of the 1,024 pixels.

    Parameters
    ----------
    first, second
        Two of airplane, automobile, bird, cat, deer, dog, frog, horse, ship and truck.
        ``second`` is the positive class.
    archive
        A local copy of ``cifar-10-binary.tar.gz``. Without it, the file is downloaded once and cached.
        The publisher's download must have the published checksum; a copy or a mirror that differs gives a warning.

    Returns
    -------
    AnnData
        Images x pixels, as ``uint8``. ``obs["class"]`` is the label, and ``obs["train"]`` marks the
        publisher's training set.

    Raises
    ------
    OSError
        If the download fails.

    Examples
    --------
    >>> import genonorm as gn
    >>> images = gn.datasets.cifar10("airplane", "horse")  # doctest: +SKIP
    """
    require_choice("first", first, CLASSES)
    require_choice("second", second, CLASSES)
    if first == second:
        raise InputError(f"first and second are both {first!r}. Choose two different classes.")
    codes = CLASSES.index(first), CLASSES.index(second)
    path = _download() if archive is None else existing_file(archive)
    batches = read_batches(path, codes)
    if difference := _other_checksum(path):
        warn(f"{difference} Results will differ from the published ones if its images do.")
    classes = np.concatenate([classes for classes, _ in batches.values()])
    train = np.concatenate([np.full(len(rows), name != TEST_BATCH) for name, (rows, _) in batches.items()])
    label = pd.Categorical.from_codes((classes == codes[1]).astype(np.int8), [first, second])
    return AnnData(
        np.concatenate([pixels for _, pixels in batches.values()]),
        obs=pd.DataFrame({"class": label, "train": train}, index=[f"image{i}" for i in range(len(train))]),
        var=pd.DataFrame(index=[f"pixel{i}" for i in range(PIXELS)]),
        uns={"label": "class", "positive": second, "citation": _CITATION},
    )


def _other_checksum(path: Path) -> str:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return "" if found == _MD5 else f"{path} has the MD5 checksum {found}, and CIFAR-10's is {_MD5}."


def _download() -> Path:
    site = mirror("GENONORM_CIFAR_URL", _SITE)

    def check(path: Path) -> None:
        if site != _SITE:  # a mirror may have packed the same images again
            read_batches(path, ())
        elif difference := _other_checksum(path):
            raise InputError(difference)

    remedy = "To use a local copy, pass its path as {archive}."
    return fetch(site + _ARCHIVE, f"cifar/{_ARCHIVE}", what="CIFAR-10", check=check, remedy=remedy)
