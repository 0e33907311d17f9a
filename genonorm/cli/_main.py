"""From arguments to an exit status, with one message for whatever goes wrong."""

import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

from .._support.errors import as_flag
from .._support.messages import journal
from ._arguments import parser
from ._console import listening, say


class _Terminated(KeyboardInterrupt):
    """SIGTERM, as a job scheduler sends it. It unwinds as Ctrl-C does, so that drafts are removed."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line on `argv`, by default the program's arguments, and return the exit status."""
    words = list(map(str, sys.argv[1:] if argv is None else argv))
    try:
        options = parser().parse_args(words)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        with _unwinding_when_terminated(), listening(), journal(as_flag):
            say(_command(options.command, own_process=argv is None)(options), sys.stdout)
    except BrokenPipeError:  # a reader such as `head` has seen enough, and the files are already written
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Exception, KeyboardInterrupt) as error:
        if "traceback" in options:
            say(traceback.format_exc().rstrip(), sys.stderr)
        message, status = _outcome(error)
        say(f"genonorm: {message}", sys.stderr)
        return status
    return 0


def _command(name: str, own_process: bool) -> Callable[..., str]:
    """Imported only now, so that --help does not wait for the scientific libraries."""
    if own_process:  # they make a million objects that stay, which the collector would visit again and again
        gc.disable()
    module = import_module("._data" if name in ("fetch", "rma") else "._analyses", __package__)
    if own_process:
        gc.freeze()
        gc.enable()
    return getattr(module, name)


def _outcome(error: BaseException) -> tuple[str, int]:
    if isinstance(error, _Terminated):
        return "terminated.", 128 + signal.SIGTERM
    if isinstance(error, KeyboardInterrupt):
        return "interrupted.", 128 + signal.SIGINT
    if isinstance(error, MemoryError):
        return "error: Out of memory. Use fewer samples or genes, or a computer with more memory.", 1
    if isinstance(error, ValueError | KeyError | OSError | ImportError):
        text = error.args[0] if isinstance(error, KeyError) and error.args else error  # str() would quote it
        return f"error: {text}", 1
    return f"error: Unexpected {error!r}. Run again with --traceback to see where, and report it.", 1


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    def unwind(*_: object) -> None:
        raise _Terminated

    with ExitStack() as undo:
        with suppress(ValueError):  # only the main thread may set a handler
            undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, unwind))
        yield
