"""Output files that are checked before the work, and then appear together or not at all."""

import glob
import os
import shutil
import socket
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from filelock import SoftFileLock

from .._support.messages import note, progress
from .._support.parallel import meanwhile

Writer = Callable[[Path], object]

_LOCK, _LONGEST_MOVE_S = ".genonorm-moving", 60


def text_writer(make: Callable[[], str]) -> Writer:
    return lambda path: path.write_text(make(), encoding="utf-8", errors="backslashreplace")


def require_ending(file: Path, endings: Sequence[str]) -> None:
    if not file.name.lower().endswith(tuple(endings)):
        raise ValueError(f"{file} must end in {' or '.join(endings)}, which sets its format.")


def check_outputs(folder: Path, names: Iterable[str], inputs: Sequence[Path]) -> None:
    """Refuse files that could not be written, or that would replace an input. Nothing is left."""
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        is_folder = nearest.is_dir()
        if is_folder:  # on Windows, tempfile would try an unwritable folder for a very long time
            (probe := nearest / f".genonorm-{uuid.uuid4().hex}").touch()
            probe.unlink()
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
        hidden = folder / f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"
        try:
            hidden.mkdir()  # on Windows, files from a temporary folder would keep its private permissions
            _write_drafts(hidden, writers)
            with SoftFileLock(folder / _LOCK, timeout=_LONGEST_MOVE_S):
                _move_in(writers, hidden, folder)
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
    note(f"Wrote {', '.join(str(folder / name) for name in writers)}.")


def _write_drafts(hidden: Path, writers: Mapping[str, Writer]) -> None:
    def write(names: Iterable[str]) -> None:
        for name in names:
            writers[name](hidden / name)
            with (hidden / name).open("rb+") as file:  # a network disk may only now say that it is full
                os.fsync(file.fileno())
            bar.update()

    # An h5ad file mostly waits for the disk, while the others keep Python busy.
    large = [name for name in writers if name.endswith(".h5ad") and len(writers) > 1]
    bar = progress(None, "Saving", total=len(writers), unit="file")
    with bar, meanwhile(partial(write, large)):
        write(name for name in writers if name not in large)


def _move_in(names: Iterable[str], hidden: Path, folder: Path) -> None:
    """A move can fail, as when a spreadsheet holds the file open. The moves before it are then undone."""

    def restore(name: str, existed: bool) -> None:
        with suppress(FileNotFoundError):
            (hidden / f"earlier-{name}").replace(folder / name) if existed else (folder / name).unlink()

    with ExitStack() as undo:
        for name in names:
            undo.callback(restore, name, existed := os.path.lexists(folder / name))
            if existed:
                (folder / name).replace(hidden / f"earlier-{name}")
            (hidden / name).replace(folder / name)
        undo.pop_all()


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
