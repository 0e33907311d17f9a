"""The files in a folder, a zip or a tar archive. A member's name is never used as a path."""

import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from .._support.errors import InputError
from .._support.limits import DECOMPRESSED_BYTES
from .streams import BLOCK_BYTES, Member, Source, first_bytes, open_bytes, open_stored

ZIP_MAGIC = b"PK\x03\x04"
_MOST_FILES = 200_000
_DEEPEST_FOLDER = 3
_ZIP_DAMAGE = (zipfile.BadZipFile, NotImplementedError, RuntimeError, UnicodeDecodeError, OverflowError)
_DAMAGE = (*_ZIP_DAMAGE, tarfile.TarError, zlib.error, EOFError, OSError)

Files = dict[PurePosixPath, Source]  # by their path inside, in the order in which they are stored
_Openers = list[tuple[str, Callable[[], Any]]]


def starts_like_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar" and b"\0" in head


def is_tar(path: Path) -> bool:
    return starts_like_tar(first_bytes(path)) or path.suffix.lower() == ".tar"


def is_collection(path: Path) -> bool:
    if path.is_dir() or is_tar(path):
        return True
    if not first_bytes(path).startswith(ZIP_MAGIC):
        return False
    try:
        with zipfile.ZipFile(path) as archive:  # a workbook is a zip file too
            return not {"[Content_Types].xml", "mimetype"} & set(archive.namelist())
    except (*_DAMAGE, ValueError):
        return path.suffix.lower() == ".zip"


@contextmanager
def open_collection(path: Path) -> Iterator[Files]:
    """The files can be read inside the block, from any thread."""
    with ExitStack() as stack:
        files = _in_folder(path) if path.is_dir() else _in_archive(path, stack)
        # macOS adds a hidden file beside each that it packs.
        yield {
            name: file
            for name, file in files.items()
            if name.parts and not any(p.startswith((".", "__MACOSX")) and p != ".." for p in name.parts)
        }


def _in_folder(folder: Path) -> Files:
    files: Files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        deeper = len(inside.parts) < _DEEPEST_FOLDER
        folders[:] = sorted(name for name in folders if deeper and not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names))
        # A broken link is kept, so that its sample is missed aloud.
        files |= {inside / path.name: path for path in paths if path.is_file() or not path.exists()}
        _check_count(len(files), folder)
    return files


def _in_archive(path: Path, stack: ExitStack) -> Files:
    plain = path
    with open_stored(path) as file:
        is_compressed = file.read(512) != (head := first_bytes(path))
    if is_compressed:  # members are read out of order, which gzip does not allow
        try:
            plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), "archive")
            with open_bytes(path) as stream, plain.open("wb") as copy:
                shutil.copyfileobj(stream, copy, BLOCK_BYTES)
        except OSError as error:
            raise OSError(
                f"Cannot unpack {path} in the temporary folder: {error}. Set TMPDIR to a folder that has room, "
                "or unpack it and give the folder."
            ) from error
    with _damage(path):
        if head.startswith(ZIP_MAGIC):
            openers = _in_zip(stack.enter_context(zipfile.ZipFile(plain)), path)
        else:
            openers = _in_tar(plain, path)
    files: Files = {}
    for name, opener in openers:
        if (inside := PurePosixPath(name.replace("\\", "/"))) in files:
            raise InputError(f"{path} holds two files named {name!r}.", "Pack it again with one.")
        files[inside] = Member(inside.name, f"{name} in {path}", partial(_opened, opener, path))
    return files


def _in_zip(archive: zipfile.ZipFile, path: Path) -> _Openers:
    members = archive.infolist()
    _check_count(len(members), path)
    DECOMPRESSED_BYTES.check(sum(member.file_size for member in members), path)
    for member in members:  # opening checks the name, or a sample could pass for another file
        archive.open(member).close()
    return [(each.filename, partial(archive.open, each)) for each in members if each.filename[-1:] != "/"]


def _in_tar(plain: Path, path: Path) -> _Openers:
    @contextmanager
    def open_member(member: tarfile.TarInfo) -> Iterator[Any]:
        with tarfile.open(plain, "r:") as own:  # threads cannot share a position in the file
            yield own.extractfile(member)

    with plain.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for count, _ in enumerate(archive):
            _check_count(count, path)
        # tarfile takes a cut or damaged header for the end, which would lose samples without a word.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it stops without its end mark")
        return [(member.name, partial(open_member, member)) for member in archive if member.isreg()]


def _check_count(count: int, path: Path) -> None:
    if count > _MOST_FILES:
        raise InputError(f"{path} holds more than {_MOST_FILES:,} files.", "Give only those with the values.")


@contextmanager
def _opened(opener: Callable[[], IO[bytes]], path: Path) -> Iterator[IO[bytes]]:
    with _damage(path), opener() as stream:
        yield stream


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(
            f"{path} is cut short, corrupt or locked by a password ({error}).", "Unpack it, or copy it again."
        ) from None
