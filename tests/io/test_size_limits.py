"""Oversized input is refused by a process that has too little memory to hold it."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import pytest

import genonorm as gn
from tests.geo_site import write
from tests.io.test_geo_files import DATASET, FAMILY, MATRIX
from tests.io.test_table import CLEAN, workbook

# The caps on memory and processor time are set once the libraries are loaded.
CAPPED = """
import json, os, resource, sys
import python_calamine, psutil, genonorm as gn
jobs = [(getattr(gn.io, reader), path, limits) for reader, path, limits in json.loads(sys.argv[1])]
room = psutil.Process().memory_info().vms + 500 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for read, path, limits in jobs:
    os.environ.update(limits)
    try:
        print("accepted", read(path).shape)
    except ValueError as error:
        print(error)
    for name in limits:
        del os.environ[name]
"""


def bomb(path, head, unit, megabytes):
    member = gzip.compress(unit * (2**22 // len(unit)))
    path.write_bytes(gzip.compress(head.encode()) + member * (megabytes // 4))
    return str(path)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_refusal_under_a_cap_on_memory_and_time(tmp_path):
    head, row = MATRIX[: MATRIX.index('"a_at"')], b"a\t1\t2\t3\n"
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(65 * 10**9)
    with zipfile.ZipFile(workbook(tmp_path / "bomb.xlsx", Values=[["a"]]), "a") as book:
        book.writestr("xl/sharedStrings2.xml", b" ")
        book.getinfo("xl/sharedStrings2.xml").file_size = 9 * 10**9
    small = {"GENONORM_MAX_DECOMPRESSED_BYTES": "3e8"}
    few = {"GENONORM_MAX_MATRIX_VALUES": "1e8"}
    wide_head, wide_row = (
        "gene\t" + "\t".join(f"S{n}" for n in range(999)) + "\n",
        b"a" + b"\t1" * 999 + b"\n",
    )
    jobs = [
        ("read_geo", str(tmp_path / "huge"), {}, "GENONORM_MAX_FILE_BYTES"),
        ("read_table", str(tmp_path / "huge"), {}, "GENONORM_MAX_FILE_BYTES"),
        ("read_table", str(tmp_path / "bomb.xlsx"), {}, "GENONORM_MAX_DECOMPRESSED_BYTES"),
        ("read_geo", bomb(tmp_path / "line", head, b"1", 20_000), small, "GENONORM_MAX_DECOMPRESSED_BYTES"),
        ("read_geo", bomb(tmp_path / "rows", head, row, 280), few, "GENONORM_MAX_MATRIX_VALUES"),
        ("read_table", bomb(tmp_path / "wide", wide_head, wide_row, 240), few, "GENONORM_MAX_MATRIX_VALUES"),
        ("read_table", bomb(tmp_path / "long", "", b"1", 100), {}, "a line of more than"),
        ("read_table", bomb(tmp_path / "blank", CLEAN, b"\n", 100), {}, "empty lines in a row"),
    ]
    command = [sys.executable, "-c", CAPPED, json.dumps([job[:3] for job in jobs])]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    for (_, path, _, cause), message in zip(jobs, done.stdout.splitlines(), strict=True):
        assert path in message and cause in message


@pytest.mark.parametrize(
    ("read", "content", "values"),
    [
        (gn.io.read_geo, MATRIX, 6),
        (gn.io.read_geo, DATASET, 4),
        (gn.io.read_geo, FAMILY.replace("GPL2", "GPL1"), 15),
        (gn.io.read_table, CLEAN, 9),
    ],
    ids=["series matrix", "dataset", "family", "table"],
)
def test_the_matrix_limit_is_exact_and_can_be_raised(tmp_path, monkeypatch, read, content, values):
    path = write(tmp_path, "study", content)
    monkeypatch.setenv("GENONORM_MAX_MATRIX_VALUES", str(values - 1))
    with pytest.raises(ValueError, match=r"study is too large.*GENONORM_MAX_MATRIX_VALUES"):
        read(path)
    monkeypatch.setenv("GENONORM_MAX_MATRIX_VALUES", str(values))
    assert read(path).X.size == values
