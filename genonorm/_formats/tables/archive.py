"""The files in a folder, a zip or a tar archive. Members are read where they lie, so nothing is written."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ..._support.errors import TableError
from ..._support.limits import DECOMPRESSED_BYTES, FILE_BYTES
from ..streams import GZIP_MAGIC, Member, Source, drain, first_bytes, open_bytes, starts_like_tar

_MOST_FILES = 200_000
_DEEPEST_FOLDER = 3
_ZIP_DAMAGE = (zipfile.BadZipFile, NotImplementedError, RuntimeError, UnicodeDecodeError, OverflowError)
_DAMAGE = (*_ZIP_DAMAGE, tarfile.TarError, zlib.error, EOFError, OSError)

Files = dict[PurePosixPath, Source]  # by their path inside, in the order in which they are stored


def is_collection(path: Path) -> bool:
    return path.is_dir() or _archive_kind(path) is not None


def _archive_kind(path: Path) -> str | None:
    head = first_bytes(path)
    if starts_like_tar(head) and b"\0" in head:
        return "tar"
    if not head.startswith(b"PK\x03\x04"):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return None if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()) else "zip"
    except (*_DAMAGE, ValueError):
        return "zip" if path.suffix.lower() == ".zip" else None


@contextmanager
def open_collection(path: Path) -> Iterator[Files]:
    if path.is_dir():
        yield _visible(_in_folder(path))
        return
    FILE_BYTES.check(path.stat().st_size, path)
    is_zip = _archive_kind(path) == "zip"
    with path.open("rb") as file:
        is_gzipped = file.read(2) == GZIP_MAGIC
    if is_gzipped:  # tarfile keeps to no limit, and stops before the checksum
        with open_bytes(path) as stream:
            drain(stream)
    with _damage(path):
        archive: Any = zipfile.ZipFile(path) if is_zip else tarfile.open(path)  # noqa: SIM115
    with archive:
        with _damage(path):
            entries = (_in_zip if is_zip else _in_tar)(archive, path)
        files: Files = {}
        for name, opener in entries:
            if (inside := PurePosixPath(name.replace("\\", "/"))) in files:
                raise TableError(f"{path} holds two files named {name!r}.", "Pack it again with one.")
            files[inside] = Member(f"{name} in {path}", partial(_opened, opener, path))
        yield _visible(files)


def _visible(files: Files) -> Files:
    """macOS adds a hidden file beside each that it packs."""
    return {
        name: file
        for name, file in files.items()
        if name.parts and not any(part.startswith((".", "__MACOSX")) and part != ".." for part in name.parts)
    }


def _in_folder(folder: Path) -> Files:
    files: Files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        deeper = len(inside.parts) < _DEEPEST_FOLDER
        folders[:] = sorted(name for name in folders if deeper and not name.startswith("."))
        files |= {
            inside / name: Path(parent, name) for name in sorted(names) if not _is_special(Path(parent, name))
        }
        _check_count(len(files), folder)
    return files


def _is_special(path: Path) -> bool:
    """A broken link is kept, so that its sample is missed aloud."""
    return path.exists() and not path.is_file()


def _in_zip(archive: zipfile.ZipFile, path: Path) -> list[tuple[str, Callable[[], Any]]]:
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    _check_count(len(members), path)
    DECOMPRESSED_BYTES.check(sum(member.file_size for member in members), path)
    for member in archive.infolist():  # opening checks the name, or a sample could pass for another file
        archive.open(member).close()
    return [(member.filename, partial(archive.open, member)) for member in members]


def _in_tar(archive: tarfile.TarFile, path: Path) -> list[tuple[str, Callable[[], Any]]]:
    return [(member.name, partial(archive.extractfile, member)) for member in tar_files(archive, path)]


def tar_files(archive: tarfile.TarFile, path: Path) -> list[tarfile.TarInfo]:
    members = []
    for count, member in enumerate(archive):
        _check_count(count, path)
        if member.isreg():
            members.append(member)
    # tarfile takes a cut or damaged header for the end, which would lose samples without a word.
    stream: Any = archive.fileobj
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError(f"it stops after {len(members):,} files without its end mark")
    return members


def _check_count(count: int, path: Path) -> None:
    if count > _MOST_FILES:
        raise TableError(f"{path} holds more than {_MOST_FILES:,} files.", "Give only those with the values.")


@contextmanager
def _opened(opener: Callable[[], IO[bytes]], path: Path) -> Iterator[IO[bytes]]:
    with _damage(path), opener() as stream:
        yield stream


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise TableError(
            f"{path} is cut short, corrupt or locked by a password ({error}).", "Unpack it, or copy it again."
        ) from None
