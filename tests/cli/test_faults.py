import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

from genonorm._workflow.outputs import text_writer, write_outputs
from tests.cli.studies import RUN_FILES, contents, simulate_study, write_study

pytestmark = pytest.mark.usefixtures("no_figures")
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def out(tmp_path):
    """A folder with earlier results and a file of the user's."""
    folder = tmp_path / "out"
    folder.mkdir()
    for name in (*RUN_FILES, "notes.txt"):
        (folder / name).write_text(f"earlier {name}")
    return folder


def in_another_process(prelude, *words):
    code = f"import sys\n{prelude}\nfrom genonorm.cli import main\nsys.exit(main(sys.argv[1:]))"
    return subprocess.run(
        [sys.executable, "-B", "-c", code, *map(str, words)], capture_output=True, text=True
    )


def test_a_run_replaces_its_own_files_only(genonorm, study, out):
    assert genonorm("run", *study, "--out", out).status == 0
    assert sorted(contents(out)) == sorted([*RUN_FILES, "notes.txt"])
    assert [name for name, data in contents(out).items() if data.startswith(b"earlier")] == ["notes.txt"]


@pytest.mark.parametrize(
    ("number", "message"), [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "terminated")]
)
def test_a_signal_while_writing_keeps_earlier_results(genonorm, study, out, monkeypatch, number, message):
    def interrupted(_, path):
        path.write_bytes(b"half")
        signal.raise_signal(number)

    before = contents(out)
    monkeypatch.setattr("genonorm._workflow.result.write_h5ad", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    try:
        outcome, fresh = (genonorm("run", *study, "--out", folder) for folder in (out, out / "a" / "b"))
    finally:
        signal.signal(signal.SIGINT, handler)
    assert outcome.status == fresh.status == 128 + number
    assert outcome.err.endswith(f"genonorm: {message}.\n")
    assert contents(out) == before


@pytest.mark.parametrize("earlier", [True, False])
@pytest.mark.parametrize("locked", RUN_FILES)
def test_a_file_that_cannot_be_replaced_leaves_no_mix(genonorm, study, out, monkeypatch, locked, earlier):
    def replace(source, target, original=Path.replace):
        if source.name == locked:
            raise PermissionError(errno.EACCES, "open in another program")
        return original(source, target)

    before = contents(out)
    monkeypatch.setattr(Path, "replace", replace)
    assert "Permission denied" in genonorm("run", *study, "--out", out if earlier else out / "new").error
    assert contents(out) == before


@on_posix
@pytest.mark.slow
def test_a_full_disk_gives_one_message_and_keeps_the_earlier_file(out):
    before = contents(out)
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2)"
    done = in_another_process(limit, "fetch", "leukemia", "--out", out / "result.h5ad")
    _, message = done.stderr.splitlines()
    assert done.returncode == 1
    assert message.startswith(f"genonorm: error: Cannot write to {out}: {os.strerror(errno.EFBIG)}.")
    assert contents(out) == before


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="needs posix_fallocate")
@pytest.mark.slow
def test_room_for_the_whole_h5ad_file_is_found_before_hdf5_starts(genonorm, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(os, "posix_fallocate", lambda _, __, size: asked.append(size))
    genonorm("run", *write_study(tmp_path, *simulate_study(genes=8000)), "--out", "new")
    assert 1 <= asked[0] / (tmp_path / "new" / "result.h5ad").stat().st_size < 2


@on_posix
@pytest.mark.slow
def test_a_killed_process_keeps_the_earlier_file_and_the_next_command_clears_up(genonorm, out):
    before = contents(out)
    kill = "import os, signal\nos.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)"
    done = in_another_process(kill, "fetch", "leukemia", "--out", out / "result.h5ad")
    assert done.returncode == -signal.SIGKILL
    assert {name: data for name, data in contents(out).items() if not name.startswith(".")} == before
    assert genonorm("fetch", "leukemia", "--out", out / "other.h5ad").status == 0
    assert set(contents(out)) == {*before, "other.h5ad"}


def test_outputs_are_checked_before_the_input_is_read(genonorm, out):
    (out / "odd" / "genes.tsv").mkdir(parents=True)
    assert (
        "notes.txt is not a folder" in genonorm("run", "absent.csv", "--out", out / "notes.txt" / "x").error
    )
    assert "exists and is not a file" in genonorm("run", "absent.csv", "--out", out / "odd").error


def test_an_unwritable_folder_is_refused_before_the_input_is_read(genonorm, out, monkeypatch):
    def refuse(path, *rest, original=os.open, **options):
        if str(path).startswith(str(out)):  # permission bits would not stop root
            raise PermissionError(errno.EACCES, "Permission denied")
        return original(path, *rest, **options)

    monkeypatch.setattr(os, "open", refuse)
    assert "Permission denied" in genonorm("run", "absent.csv", "--out", out / "new").error


@on_posix
def test_an_output_never_overwrites_an_input(genonorm, study, out, tmp_path):
    (tmp_path / "link.h5ad").symlink_to(out / "result.h5ad")
    before = contents(out)
    for words in (["out/genes.tsv"], ["link.h5ad"], [study[0], "--samples", "out/../out/genes.tsv"]):
        assert "is an input, which is never overwritten" in genonorm("run", *words, "--out", out).error
    assert contents(out) == before


def test_a_fault_in_genonorm_itself_asks_for_a_traceback(genonorm, study, monkeypatch):
    monkeypatch.setattr("genonorm._workflow.run.analyze", lambda *_: 1 / 0)
    outcome = genonorm("run", *study, "--out", "new")
    assert outcome.status == 1
    assert "Run again with --traceback" in outcome.err.splitlines()[-1]


def test_two_commands_that_finish_together_leave_one_s_files(out, monkeypatch):
    def slowly(source, target, original=Path.replace):
        original(source, target)
        time.sleep(0.05)

    def write(word):
        write_outputs(out, {name: text_writer(word.lower) for name in sorted(RUN_FILES, reverse=word == "a")})

    monkeypatch.setattr(Path, "replace", slowly)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab"))
    assert len({(out / name).read_text()[0] for name in RUN_FILES}) == 1
    assert sorted(contents(out)) == sorted([*RUN_FILES, "notes.txt"])


def test_the_lock_of_a_killed_command_does_not_hold_for_ever(out):
    code = "import filelock, os, sys; lock = filelock.SoftFileLock(sys.argv[1]); lock.acquire(); os._exit(0)"
    subprocess.run([sys.executable, "-c", code, out / ".genonorm-moving"], check=True)
    assert (out / ".genonorm-moving").exists()
    write_outputs(out, {"genes.tsv": text_writer(lambda: "new")})
    assert contents(out)["genes.tsv"] == b"new"


@pytest.mark.parametrize("variable", ["FILE_BYTES", "MATRIX_VALUES", "DECOMPRESSED_BYTES"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_size_limits_hold_for_h5ad(genonorm, monkeypatch, variable, is_sparse):
    values = np.ones((300, 3000))
    ad.AnnData(sparse.csr_matrix(values) if is_sparse else values).write_h5ad("big.h5ad", compression="gzip")
    monkeypatch.setenv(f"GENONORM_MAX_{variable}", "10000")
    monkeypatch.setattr(ad, "read_h5ad", None)
    assert f"GENONORM_MAX_{variable}" in genonorm("run", "big.h5ad", "--out", "out").error
