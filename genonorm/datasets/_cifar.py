"""Pairs of CIFAR-10 classes, the image benchmark for supervised quantile normalisation."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.cifar import CLASSES, PIXELS, TEST_BATCH, read_batches
from .._support.downloads import fetch, mirror
from .._support.messages import require_choice
from ..io._assemble import existing_file

_SITE = "https://www.cs.toronto.edu/~kriz/"
_ARCHIVE = "cifar-10-binary.tar.gz"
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

    Returns
    -------
    AnnData
        Images x pixels, as ``uint8``. ``obs["class"]`` is the label, and ``obs["train"]`` marks the
        publisher's training set.

    Raises
    ------
    OSError
        If the download fails.
    """
    require_choice("first", first, CLASSES)
    require_choice("second", second, CLASSES)
    if first == second:
        raise ValueError(f"first and second are both {first!r}. Choose two different classes.")
    codes = CLASSES.index(first), CLASSES.index(second)
    batches = read_batches(_download() if archive is None else existing_file(archive), codes)
    classes = np.concatenate([classes for classes, _ in batches.values()])
    train = np.concatenate([np.full(len(rows), name != TEST_BATCH) for name, (rows, _) in batches.items()])
    label = pd.Categorical.from_codes((classes == codes[1]).astype(np.int8), [first, second])
    return AnnData(
        np.concatenate([pixels for _, pixels in batches.values()]),
        obs=pd.DataFrame({"class": label, "train": train}, index=[f"image{i}" for i in range(len(train))]),
        var=pd.DataFrame(index=[f"pixel{i}" for i in range(PIXELS)]),
        uns={"label": "class", "positive": second, "citation": _CITATION},
    )


def _download() -> Path:
    def check(path: Path) -> None:
        read_batches(path, ())

    return fetch(
        mirror("GENONORM_CIFAR_URL", _SITE) + _ARCHIVE,
        f"cifar/{_ARCHIVE}",
        what="CIFAR-10",
        check=check,
        remedy="To use a local copy, pass its path as archive=.",
    )
