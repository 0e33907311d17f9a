import gzip
import subprocess
import sys
import tarfile
from dataclasses import replace
from datetime import date

import anndata
import numpy as np
import pytest

import genonorm as gn
from genonorm.io._cel import is_cel_input, read_cel_archive
from tests import affymetrix_files as files

CHIP = files.make_chip()
SCANS = files.simulate_scans(CHIP, 3)
CELS = [files.binary_cel(CHIP, scan) for scan in SCANS]
OTHER_CHIP_CEL = files.binary_cel(replace(CHIP, name="TinyB"), SCANS[0])


@pytest.fixture
def layout(tmp_path):
    return files.write(tmp_path / "Tiny.CDF", files.text_cdf(CHIP))


def assert_holds(adata, rows):
    np.testing.assert_array_equal(adata.obsm["probes"], SCANS[rows][:, CHIP.cells], strict=True)


def test_files_are_read_in_the_order_given(tmp_path, layout):
    paths = [
        files.write(tmp_path / "z.cel", gzip.compress(files.text_cel(CHIP, SCANS[0], day=date(1999, 1, 2)))),
        files.write(tmp_path / "gsm7_liver.CEL.GZ", files.command_console_cel(CHIP, SCANS[1])),
        files.write(tmp_path / "a.1.scan", files.binary_cel(CHIP, SCANS[2], day=None)),
    ]
    adata = gn.io.read_cel(iter(paths), layout=str(layout))
    assert list(adata.obs_names) == ["z", "GSM7", "a.1.scan"]
    assert list(adata.obs["file"]) == [path.name for path in paths]
    assert list(adata.obs["chip"]) == ["Tiny"] * 3
    assert list(adata.obs["scan_date"][:2]) == ["1999-01-02", "2004-06-30"]
    assert list(adata.obs["scan_date"].isna()) == [False, False, True]
    assert_holds(adata, [0, 1, 2])
    for name, cells in CHIP.probe_sets.items():
        assert adata.var.loc[name, "n_probes"] == len(cells)
        np.testing.assert_allclose(
            adata[:, name].X[:, 0], np.median(np.log2(SCANS[:, cells]), axis=1), rtol=1e-6
        )


def test_a_zero_intensity_gives_a_finite_baseline(tmp_path, layout):
    scans = SCANS.copy()
    scans[:, CHIP.probe_sets["1000_at"]] = 0
    adata = gn.io.read_cel(files.write_scans(tmp_path, CHIP, scans), layout=layout)
    assert (adata[:, "1000_at"].X == 0).all()


@pytest.mark.parametrize("days", [None, [None] * 3])
def test_the_result_survives_h5ad(tmp_path, layout, days):
    adata = gn.io.read_cel(files.write_scans(tmp_path, CHIP, SCANS, days=days), layout=layout)
    adata.write_h5ad(tmp_path / "a.h5ad")
    again = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert again.obs.astype(str).equals(adata.obs.astype(str))
    np.testing.assert_equal(dict(again.uns["probes"]), adata.uns["probes"])
    assert_holds(again, [0, 1, 2])


MEMBERS = {
    "GSM3.CEL.gz": gzip.compress(CELS[2]),
    "GSM1.cel": CELS[0],
    "._GSM1.cel": b"\0\5\26\7",
    "GSM1.CHP.gz": gzip.compress(b"other"),
    "README": b"",
    "GSM2_b.CEL.gz": gzip.compress(CELS[1]),
}


@pytest.mark.parametrize("name", [None, "GSE1_RAW.tar", "GSE1_RAW.tar.gz", "download"])
def test_a_folder_or_archive_is_read_by_name_and_other_files_are_skipped(tmp_path, layout, name):
    if name is None:
        source = tmp_path / "cel"
        source.mkdir()
        for member, content in MEMBERS.items():
            (source / member).write_bytes(content)
    else:
        source = files.write(tmp_path / name, files.raw_tar(MEMBERS))
    assert is_cel_input(source)
    adata = gn.io.read_cel(source, layout=layout)
    assert list(adata.obs_names) == ["GSM1", "GSM2", "GSM3"]
    assert_holds(adata, [0, 1, 2])


def test_no_member_is_written_and_no_link_is_followed(tmp_path, layout):
    path = files.write(tmp_path / "in" / "a.tar", files.raw_tar({"../GSM1.CEL": CELS[0]}))
    with tarfile.open(path, "a") as archive:
        link = tarfile.TarInfo("GSM2.CEL")
        link.type, link.linkname = tarfile.SYMTYPE, str(layout)
        archive.addfile(link)
    before = set(tmp_path.rglob("*"))
    assert list(gn.io.read_cel(path, layout=layout).obs["file"]) == ["GSM1.CEL"]
    assert set(tmp_path.rglob("*")) == before


def test_a_corrupt_member_is_named(tmp_path, layout):
    members = MEMBERS | {"GSM2_b.CEL.gz": gzip.compress(CELS[1])[:-50]}
    with pytest.raises(ValueError, match=r"GSM2_b\.CEL\.gz in .*a\.tar is cut short"):
        gn.io.read_cel(files.write(tmp_path / "a.tar", files.raw_tar(members)), layout=layout)


@pytest.mark.parametrize("past_the_first_member", [-5000, 0, 100, 512, 5000])
def test_a_cut_archive_never_loses_samples_silently(tmp_path, layout, past_the_first_member):
    content = files.raw_tar({"GSM1.CEL": CELS[0], "GSM2.CEL": CELS[1]})
    path = files.write(tmp_path / "a.tar", content[: content.index(b"GSM2.CEL") + past_the_first_member])
    with pytest.raises(ValueError, match=r"a\.tar is cut short"):
        gn.io.read_cel(path, layout=layout)


@pytest.mark.slow
def test_fuzzed_archives_give_the_samples_or_an_error_that_names_them(tmp_path):
    chip = files.make_chip(columns=4, rows=4, sizes=[3])
    layout = files.write(tmp_path / "Tiny.CDF", files.text_cdf(chip))
    cel = gzip.compress(files.binary_cel(chip, np.arange(16.0)), mtime=0)
    content = files.raw_tar({"GSM1.CEL.gz": cel, "GSM2.CEL.gz": cel})[:3072]
    for damaged in files.mutations(content, 300, seed=3):
        try:
            adata = gn.io.read_cel(files.write(tmp_path / "fuzzed.tar", damaged), layout=layout)
        except ValueError as error:
            assert "fuzzed.tar" in str(error)
        else:
            assert adata.obsm["probes"].tolist() == [chip.cells.tolist()] * 2


def test_one_chip_can_be_taken_from_an_archive_of_two(tmp_path, layout):
    path = files.write(tmp_path / "a.tar", files.raw_tar(MEMBERS | {"GSM0.CEL": OTHER_CHIP_CEL}))
    assert_holds(read_cel_archive(path, keep={"GSM3", "GSM1", "GSM9"}, layout=layout), [0, 2])
    with pytest.raises(ValueError, match="different chips"):
        gn.io.read_cel(path, layout=layout)
    with pytest.raises(ValueError, match="no CEL file for 'GSM9'"):
        read_cel_archive(path, keep={"GSM9"}, layout=layout)


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("other", [replace(CHIP, name="TinyB"), replace(CHIP, columns=96, rows=24)])
def test_mixed_chips_are_both_named(tmp_path, layout, position, other):
    paths = files.write_scans(tmp_path, CHIP, SCANS)
    files.write(paths[position], files.binary_cel(other, SCANS[0]))
    with pytest.raises(ValueError, match="different chips") as raised:
        gn.io.read_cel(paths, layout=layout)
    for expected in (paths[position].name, "Tiny (48 x 48", f"{other.name} ({other.columns} x"):
        assert expected in str(raised.value)


def test_files_that_share_an_accession_keep_their_file_names(tmp_path, layout):
    paths = files.write_scans(tmp_path, CHIP, SCANS, names=["GSM1_a.CEL", "GSM1_b.CEL.gz", "GSM2_a.CEL"])
    assert list(gn.io.read_cel(paths, layout=layout).obs_names) == ["GSM1_a", "GSM1_b", "GSM2"]


def test_duplicate_sample_names_are_refused(tmp_path, layout):
    files.write_scans(tmp_path, CHIP, SCANS[:2], names=["a.CEL", "a.CEL.gz"])
    with pytest.raises(ValueError, match=r"Duplicate sample names: 'a'.*a\.CEL\.gz"):
        gn.io.read_cel(tmp_path, layout=layout)


def test_sources_without_cel_files(tmp_path, layout):
    with pytest.raises(ValueError, match="holds no CEL files"):
        gn.io.read_cel(tmp_path)
    with pytest.raises(ValueError, match="is empty"):
        gn.io.read_cel([])
    with pytest.raises(FileNotFoundError, match=r"absent\.CEL"):
        gn.io.read_cel(tmp_path / "absent.CEL")
    with pytest.raises(ValueError, match=r"Tiny\.CDF is not a CEL file"):
        gn.io.read_cel(layout)


def test_cel_input_is_told_from_other_input(tmp_path, layout):
    table = files.write(tmp_path / "table.csv.gz", b";a;b\ngene;1;2\n")
    assert not any(
        map(is_cel_input, [tmp_path, layout, table, tmp_path / "GSE2034", tmp_path / "absent.CEL"])
    )
    assert is_cel_input(files.write(tmp_path / "scan.gz", CELS[0]))
    assert is_cel_input(files.write(tmp_path / "broken.CEL", b""))


@pytest.mark.parametrize("limit", ["FILE_BYTES", "DECOMPRESSED_BYTES", "CEL_BYTES", "MATRIX_VALUES"])
def test_limits(tmp_path, layout, monkeypatch, limit):
    paths = files.write_scans(tmp_path, CHIP, SCANS[:2], names=["a.CEL.gz", "b.CEL.gz"])
    monkeypatch.setenv(f"GENONORM_MAX_{limit}", "1000")
    with pytest.raises(ValueError, match=f"too large.*GENONORM_MAX_{limit}"):
        gn.io.read_cel(paths, layout=layout)


@pytest.mark.slow
def test_importing_io_loads_neither_numba_nor_rdata():
    code = "import sys, genonorm.io; print(sorted({'numba', 'rdata'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
