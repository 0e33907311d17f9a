"""Output files that are checked before the work, and then appear together or not at all."""

import glob
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from .._support.messages import note

Writer = Callable[[Path], object]

_LOCK, _LONGEST_MOVE_S = ".genonorm-moving", 60


def text_writer(make: Callable[[], str]) -> Writer:
    return lambda path: path.write_text(make(), encoding="utf-8", errors="backslashreplace")


def require_ending(file: Path, endings: Sequence[str]) -> None:
    if not file.name.lower().endswith(tuple(endings)):
        raise ValueError(f"{file} must end in {' or '.join(endings)}, which sets its format.")


def check_outputs(folder: Path, names: Iterable[str], inputs: Sequence[Path]) -> None:
    """Refuse files that could not be written, or that would replace an input. Nothing is created."""
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        is_folder = nearest.is_dir()
        if is_folder:
            tempfile.TemporaryFile(dir=nearest).close()
    if not is_folder:
        raise NotADirectoryError(
            f"Cannot write to {folder}: {nearest} is not a folder. Choose another place."
        )
    for target in (folder / name for name in names):
        if target.exists() and not target.is_file():
            raise OSError(f"Cannot write {target}: it exists and is not a file. Choose another place.")
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise ValueError(f"{target} is an input, which is never overwritten. Choose another place.")


def write_outputs(folder: Path, writers: Mapping[str, Writer]) -> None:
    """Write every file in full to a hidden folder, and only then move them into `folder`."""
    with _explained(folder), _created(folder):
        prefix = f".genonorm-partial-{socket.gethostname()}-"
        _remove_abandoned(folder, prefix)
        with tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=folder) as hidden:
            drafts = [Path(hidden, name) for name in writers]
            for draft in drafts:
                writers[draft.name](draft)
                with draft.open("rb+") as file:  # a network disk may report only now that it is full
                    os.fsync(file.fileno())
            with _alone_in(folder):
                _move_in(sorted(drafts, key=lambda draft: draft.stat().st_size), folder)
    note(f"Wrote {', '.join(str(folder / name) for name in writers)}.")


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Making a folder is atomic on every system and on network disks, where file locks often fail."""
    lock = folder / _LOCK
    while True:
        try:
            lock.mkdir()
            break
        except FileExistsError:
            with suppress(FileNotFoundError):
                if abs(time.time() - lock.stat().st_mtime) > _LONGEST_MOVE_S:  # its maker was killed
                    lock.rmdir()
            time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            lock.rmdir()


def _move_in(drafts: Sequence[Path], folder: Path) -> None:
    """A move can fail, as when a spreadsheet holds the file open. The moves before it are then undone."""
    *undoable, last = drafts
    backups = {draft: draft.with_name(f"earlier-{draft.name}") for draft in undoable}
    for draft, backup in backups.items():
        if (folder / draft.name).exists():
            shutil.copy2(folder / draft.name, backup, follow_symlinks=False)
    try:
        for draft in drafts:
            draft.replace(folder / draft.name)
    finally:
        moved = [draft for draft in undoable if not draft.exists()] if last.exists() else []
        for draft in moved:
            if os.path.lexists(backups[draft]):
                backups[draft].replace(folder / draft.name)
            else:
                (folder / draft.name).unlink()


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """A process that is killed outright cannot remove its own drafts."""
    for hidden in folder.glob(f"{glob.escape(prefix)}*"):
        import psutil

        process = hidden.name.removeprefix(prefix).partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            shutil.rmtree(hidden, ignore_errors=True)


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    new = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for path in new:
            with suppress(OSError):
                path.rmdir()
        raise


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(
            f"Cannot write to {folder}: {cause}. Nothing there has changed. Check its free space and "
            "permissions and that no program holds its files open, or choose another place."
        ) from error
