"""CIFAR-10's binary archive: six batches of records, each a class byte and three 32 x 32 planes."""

import tarfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from .._support.limits import MATRIX_VALUES
from .._support.messages import examples
from .streams import drain, open_bytes

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
PIXELS = 32 * 32
TEST_BATCH = "test_batch.bin"
_BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), TEST_BATCH)
_RECORD_BYTES = 1 + 3 * PIXELS
_LUMA = np.array([299, 587, 114])  # ITU-R BT.601, in thousandths


def read_batches(
    path: Path, classes: Collection[int]
) -> dict[str, tuple[NDArray[np.uint8], NDArray[np.uint8]]]:
    """For each batch, training batches first: the class and the grey pixels of the wanted images."""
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
                if member.size % _RECORD_BYTES or (content[::_RECORD_BYTES] >= len(CLASSES)).any():
                    raise ValueError(f"In {path}, {name} does not hold CIFAR-10 records. {remedy}")
                records = content.reshape(-1, _RECORD_BYTES)
                records = records[np.isin(records[:, 0], list(classes))]
                grey = (_LUMA @ records[:, 1:].reshape(-1, 3, PIXELS) + 500) // 1000
                found[name] = records[:, 0], grey.astype(np.uint8)
            drain(stream)
    except tarfile.TarError as error:
        raise ValueError(f"{path} is not a whole tar archive ({error}). {remedy}") from None
    if absent := [name for name in _BATCHES if name not in found]:
        raise ValueError(f"{path} lacks {examples(absent, 6)}. {remedy}")
    return {name: found[name] for name in _BATCHES}
