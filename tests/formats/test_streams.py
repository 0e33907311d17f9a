import bz2
import gzip
import io
import lzma

import pytest

from genonorm._formats.archive import open_collection
from genonorm._formats.streams import open_bytes, unpack_bytes
from tests.affymetrix_files import raw_tar

CONTENT = bytes(range(256)) * 50
PACKED = gzip.compress(CONTENT)


def read(path, stored):
    path.write_bytes(stored)
    with open_bytes(path) as stream:
        return stream.read()


@pytest.mark.parametrize("name", ["plain.txt", "packed.gz"])
def test_gzip_is_known_by_content_and_not_by_name(tmp_path, name):
    assert read(tmp_path / name, CONTENT) == read(tmp_path / name, PACKED) == CONTENT
    assert read(tmp_path / name, PACKED + PACKED) == CONTENT * 2
    assert [read(tmp_path / name, short) for short in (b"", b"\x1f")] == [b"", b"\x1f"]


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_other_compressions(tmp_path, pack):
    assert read(tmp_path / "study", pack(CONTENT)) == CONTENT
    with pytest.raises(ValueError, match="study is cut short"):
        read(tmp_path / "study", pack(CONTENT)[:-4])


@pytest.mark.parametrize(
    ("stored", "cause"),
    [(PACKED[:-4], "cut short"), (PACKED[:40], "cut short"), (PACKED[:-8] + bytes(8), "corrupt")],
    ids=["trailer", "body", "checksum"],
)
def test_damaged_gzip_names_the_file(tmp_path, stored, cause):
    with pytest.raises(ValueError, match=rf"study\.gz is {cause}"):
        read(tmp_path / "study.gz", stored)


def test_a_tar_member_that_compresses_very_well_is_read_whole(tmp_path):
    content = bytes(20_000_000) + CONTENT
    (tmp_path / "a.tar").write_bytes(raw_tar({"member": gzip.compress(content, 1)}))
    with open_collection(tmp_path / "a.tar") as files, open_bytes(*files.values()) as stream:
        assert stream.read() == content


def test_a_stream_that_cannot_be_read_twice_is_read_whole():
    class Download(io.BytesIO):
        def seekable(self):
            return False

    content = bytes(20_000_000) + CONTENT
    with unpack_bytes(Download(gzip.compress(content, 1)), "download") as stream:
        assert stream.read() == content


@pytest.mark.parametrize(
    ("variable", "size"),
    [("GENONORM_MAX_FILE_BYTES", len(PACKED)), ("GENONORM_MAX_DECOMPRESSED_BYTES", len(CONTENT))],
)
def test_limits_are_exact(tmp_path, monkeypatch, variable, size):
    monkeypatch.setenv(variable, str(size))
    assert read(tmp_path / "a.gz", PACKED) == CONTENT
    monkeypatch.setenv(variable, str(size - 1))
    with pytest.raises(ValueError, match=rf"a\.gz is too large.*{variable}"):
        read(tmp_path / "a.gz", PACKED)
