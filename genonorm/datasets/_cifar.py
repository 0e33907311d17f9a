"""Pairs of CIFAR-10 classes, the image benchmark for supervised quantile normalisation."""

import hashlib
import os
import tarfile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.streams import drain, open_bytes
from .._support.downloads import fetch, mirror
from .._support.errors import InputError
from .._support.limits import MATRIX_VALUES
from .._support.messages import examples, require_choice, warn
from ..io._assemble import existing_file

_SITE = "https://www.cs.toronto.edu/~kriz/"
_ARCHIVE = "cifar-10-binary.tar.gz"
_MD5 = "c32a1d4ab5d03f1284b67883e8d87530"  # as the publisher gives it
_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
_PIXELS = 32 * 32
_RECORD_BYTES = 1 + 3 * _PIXELS  # the class, and a plane for each colour
_LUMA = np.array([299, 587, 114])  # ITU-R BT.601, in thousandths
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
    require_choice("first", first, _CLASSES)
    require_choice("second", second, _CLASSES)
    if first == second:
        raise InputError(f"first and second are both {first!r}. Choose two different classes.")
    codes = _CLASSES.index(first), _CLASSES.index(second)
    site = mirror("GENONORM_CIFAR_URL", _SITE)

    def read(path: Path) -> list[np.ndarray]:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        difference = f"{archive or _ARCHIVE} has the MD5 checksum {found}, and CIFAR-10's is {_MD5}."
        if found != _MD5 and archive is None and site == _SITE:  # a mirror may have packed it again
            raise InputError(difference)
        batches = _read_batches(path, codes)
        if found != _MD5:
            warn(f"{difference} Results will differ from the published ones if its images do.")
        return batches

    if archive is None:
        remedy = "To use a local copy, pass its path as {archive}."
        batches = fetch(site + _ARCHIVE, f"cifar/{_ARCHIVE}", "CIFAR-10", read, remedy=remedy)
    else:
        batches = read(existing_file(archive))
    images = np.concatenate(batches)
    label = pd.Categorical.from_codes((images[:, 0] == codes[1]).astype(np.int8), [first, second])
    train = np.arange(len(images)) < len(images) - len(batches[-1])
    return AnnData(
        images[:, 1:].copy(),
        obs=pd.DataFrame({"class": label, "train": train}, index=[f"image{i}" for i in range(len(train))]),
        var=pd.DataFrame(index=[f"pixel{i}" for i in range(_PIXELS)]),
        uns={"label": "class", "positive": second, "citation": _CITATION},
    )


def _read_batches(path: Path, classes: tuple[int, int]) -> list[np.ndarray]:
    """Each batch, the test batch last, with a row for each wanted image: its class, and its grey pixels."""
    remedy = "It must be the publisher's binary version, cifar-10-binary.tar.gz."
    found = {}
    try:
        with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name not in _BATCHES or not member.isfile() or not (file := archive.extractfile(member)):
                    continue
                MATRIX_VALUES.check(member.size, f"{name} in {path}")
                content = np.frombuffer(file.read(), dtype=np.uint8)
                if member.size % _RECORD_BYTES or (content[::_RECORD_BYTES] >= len(_CLASSES)).any():
                    raise InputError(f"In {path}, {name} does not hold CIFAR-10 records.", remedy)
                records = content.reshape(-1, _RECORD_BYTES)[np.isin(content[::_RECORD_BYTES], classes)]
                grey = (_LUMA @ records[:, 1:].reshape(-1, 3, _PIXELS) + 500) // 1000
                found[name] = np.c_[records[:, 0], grey.astype(np.uint8)]
            drain(stream)
    except tarfile.TarError as error:
        raise InputError(f"{path} is not a whole tar archive ({error}).", remedy) from None
    if absent := [name for name in _BATCHES if name not in found]:
        raise InputError(f"{path} lacks {examples(absent, 6)}.", remedy)
    return [found[name] for name in _BATCHES]
