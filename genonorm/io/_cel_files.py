"""Which CEL files a source holds, and what their samples are called."""

import os
import re
import shutil
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import IO

from .._formats.affymetrix.cel import Scan, parse_scan, starts_like_cel
from .._formats.streams import GZIP_MAGIC, first_bytes, open_bytes, starts_like_tar
from .._formats.tables.archive import tar_files
from .._support.errors import InputError
from .._support.limits import CEL_BYTES, FILE_BYTES
from .._support.messages import examples

# Names that start with a dot are left out: macOS puts a ._NAME beside each file that it copies.
_CEL_NAME = re.compile(r"[^.].*\.cel(\.gz)?", re.IGNORECASE)


@dataclass(frozen=True)
class CelFile:
    name: str
    location: str  # as errors give it

    @property
    def accession(self) -> str | None:
        found = re.match(r"GSM[0-9]+", self.name, re.IGNORECASE)
        return found[0].upper() if found else None

    def read(self) -> Scan:
        path = Path(self.location)
        for limit in (FILE_BYTES, CEL_BYTES):
            limit.check(path.stat().st_size, path)
        return parse_scan(path.read_bytes(), self.location)


@dataclass(frozen=True)
class _ArchivedCelFile(CelFile):
    """A member of a tar file. It is read where it lies, so its name is never used as a path."""

    archive: tarfile.TarFile
    member: tarfile.TarInfo
    lock: Lock

    def read(self) -> Scan:
        CEL_BYTES.check(self.member.size, self.location)
        with self.lock, _archive_errors(self.location):
            stored = self.archive.extractfile(self.member).read()  # type: ignore[union-attr]
        return parse_scan(stored, self.location)


def is_cel_input(path: str | os.PathLike[str]) -> bool:
    """Whether `read_cel` is the reader for a path: a CEL file, a folder with some, or a tar file."""
    path = Path(path).expanduser()
    if path.is_dir():
        return bool(_in_folder(path))
    return path.is_file() and (
        _CEL_NAME.fullmatch(path.name) is not None or _is_archive(path) or starts_like_cel(first_bytes(path))
    )


@contextmanager
def cel_files(paths: Sequence[Path]) -> Iterator[list[CelFile]]:
    """The files named, and those in the folders and archives named. They can be read inside the block."""
    with ExitStack() as stack:
        files: list[CelFile] = []
        for path in paths:
            if path.is_dir():
                found = _in_folder(path)
            elif not path.is_file():
                raise FileNotFoundError(f"{path} does not exist. Give CEL files, their folder or a RAW.tar.")
            elif _is_archive(path):
                found = _in_archive(path, stack)
            else:
                found = [CelFile(path.name, str(path))]
            if not found:
                raise InputError(f"{path} holds no CEL files. Their names must end in .CEL or .CEL.gz.")
            files += found
        yield files


def sample_names(files: Sequence[CelFile]) -> list[str]:
    accessions = Counter(file.accession for file in files)
    names = [
        file.accession
        if file.accession and accessions[file.accession] == 1
        else re.sub(r"(?<=.)(\.cel)?(\.gz)?$", "", file.name, count=1, flags=re.IGNORECASE)
        for file in files
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        twins = [file.location for file, name in zip(files, names, strict=True) if name == repeated[0]]
        raise InputError(
            f"Duplicate sample names: {examples(repeated)}. The first comes from {examples(twins)}. "
            "Rename the files, or leave out the copies."
        )
    return names


def _is_archive(path: Path) -> bool:
    if _CEL_NAME.fullmatch(path.name):
        return False
    head = first_bytes(path)
    return not starts_like_cel(head) and (starts_like_tar(head) or path.suffix.lower() == ".tar")


def _in_folder(folder: Path) -> list[CelFile]:
    paths = (path for path in folder.iterdir() if _CEL_NAME.fullmatch(path.name) and not path.is_dir())
    return sorted((CelFile(path.name, str(path)) for path in paths), key=lambda cel: cel.name)


def _in_archive(path: Path, stack: ExitStack) -> list[CelFile]:
    FILE_BYTES.check(path.stat().st_size, path)
    file: IO[bytes] = stack.enter_context(path.open("rb"))
    if file.read(2) == GZIP_MAGIC:  # members are read out of order, which gzip does not allow
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with open_bytes(path) as stream:
            shutil.copyfileobj(stream, file)
    file.seek(0)
    with _archive_errors(str(path)):
        archive = stack.enter_context(tarfile.open(fileobj=file, mode="r:"))  # noqa: SIM115
        members = tar_files(archive, path)
    lock = Lock()
    files: list[CelFile] = [
        _ArchivedCelFile(name, f"{member.name} in {path}", archive, member, lock)
        for member in members
        if _CEL_NAME.fullmatch(name := PurePosixPath(member.name).name)
    ]
    return sorted(files, key=lambda cel: cel.name)


@contextmanager
def _archive_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is cut short or corrupt: {error}. Download or copy it again.") from None
