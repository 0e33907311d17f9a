import gzip
import io
import re
import struct
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from genonorm._formats.affymetrix.cel import read_scan
from genonorm._formats.streams import Member
from tests import affymetrix_files as files

CHIP = files.make_chip("Tiny_Chip-2", columns=10, rows=6, sizes=[3, 5])
(SCAN,) = files.simulate_scans(CHIP, 1)
TEXT = files.text_cel(CHIP, SCAN)

every_version = pytest.mark.parametrize("writer", files.CEL_WRITERS.values(), ids=files.CEL_WRITERS)


def parse_scan(content, name):
    return read_scan(Member(name, name, lambda: io.BytesIO(content)))


def assert_is_the_scan(scan):
    assert (scan.chip, scan.columns, scan.rows, scan.date) == ("Tiny_Chip-2", 10, 6, "2004-06-30")
    np.testing.assert_array_equal(scan.intensities, SCAN, strict=True)


@every_version
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_version_gives_what_was_written(writer, pack):
    assert_is_the_scan(parse_scan(pack(writer(CHIP, SCAN)), "a"))


def reversed_cells(text):
    lines = text.split(b"\r\n")
    first = lines.index(b"CellHeader=X\tY\tMEAN\tSTDV\tNPIXELS") + 1
    lines[first : first + 60] = lines[first : first + 60][::-1]
    return b"\r\n".join(lines)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\r\n", b"\n"),
        lambda text: text.replace(b"\r\n", b"\r"),
        lambda text: text.replace(b"\r\n", b"\r\r\n"),
        lambda text: text.replace(b"\r\n", b"\t\t\r\n"),
        lambda text: text.replace(b"\t", b" "),
        lambda text: text.replace(b"\x14", b" "),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"sample:", b"M\xfcller 01/02/03:"),
        lambda text: text.replace(b"06/30/04", b"6/30/2004"),
        lambda text: text.replace(b"06/30/04 ", b"2004-06-30T"),
        lambda text: text.replace(b"[INTENSITY]", b"[Intensity]").replace(b".1sq", b".1SQ"),
        lambda text: text[: text.index(b"[MASKS]")].rstrip(),
        lambda text: re.sub(rb"\t(\d+\.\d)\t12", lambda found: b"\t%e\t12" % float(found[1]), text),
        reversed_cells,
    ],
)
def test_text_as_it_is_really_saved_gives_the_same_scan(resave):
    assert resave(TEXT) != TEXT
    assert_is_the_scan(parse_scan(resave(TEXT), "a"))


@every_version
def test_a_scan_without_a_date_has_none(writer):
    assert parse_scan(writer(CHIP, SCAN, day=None), "a").date is None


@every_version
def test_a_cut_anywhere_is_refused_or_loses_no_intensity(writer):
    content = writer(CHIP, SCAN)
    accepted = 0
    for length in range(len(content)):
        try:
            scan = parse_scan(content[:length], "cut.CEL")
        except ValueError as error:
            assert "cut.CEL" in str(error)
        else:
            accepted += 1
            assert_is_the_scan(scan)
    # The tables after a text file's intensities are optional, so it can end between any two.
    assert accepted < 80 if writer is files.text_cel else accepted == 0


def test_gzip_without_its_trailer_is_cut_short():
    with pytest.raises(ValueError, match=r"a\.CEL is cut short"):
        parse_scan(gzip.compress(TEXT)[:-4], "a.CEL")


@every_version
def test_a_header_that_claims_too_many_cells_allocates_nothing(writer):
    huge = files.Chip(CHIP.name, 40_000, 40_000, {})
    content = writer(huge, SCAN).replace(b"NumberCells=60", b"NumberCells=1600000000")
    for order in "<>":
        content = content.replace(struct.pack(f"{order}i", 60), struct.pack(f"{order}i", 40_000**2))
    parse_scan(TEXT, "loads the compiled code")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"huge\.CEL.*claims 1,600,000,000 cells"):
            parse_scan(content, "huge.CEL")
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@every_version
@pytest.mark.parametrize("value", [np.nan, np.inf, -5.0])
def test_an_impossible_intensity_is_refused(writer, value):
    scan = SCAN.copy()
    scan[12] = value
    with pytest.raises(ValueError, match=r"a\.CEL: it is corrupt.*(x=2, y=1|after 12 cells)"):
        parse_scan(writer(CHIP, scan), "a.CEL")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"  1\t  0\t", b"  0\t  0\t", "after 1 cells"),
        (b"  1\t  0\t", b" 10\t  0\t", "after 1 cells"),
        (b"  1\t  0\t", b"  1\t  0\t1,", "after 1 cells"),
        (b"\r\n[MASKS]", b"1\t1\t5.0\t1.0\t9\r\n[MASKS]", "more cells"),
        (b"Rows=6", b"Rows=7", "60 cells on a grid of 10 x 7"),
    ],
)
def test_a_damaged_text_table_is_refused(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        parse_scan(TEXT.replace(old, new), "a")


@pytest.mark.parametrize(("content", "cause"), [(b"", "it is empty"), (b"<html>", "starts with b'<html>'")])
def test_other_files_are_not_cel_files(content, cause):
    with pytest.raises(ValueError, match=f"a is not a CEL file: .*{cause}"):
        parse_scan(content, "a")


def test_another_command_console_file_is_named_for_what_it_is():
    content = files.command_console_cel(CHIP, SCAN).replace(b"calvin-intensity", b"probeset-results")
    with pytest.raises(ValueError, match="affymetrix-probeset-results"):
        parse_scan(content, "a.CHP")


def test_decompression_stops_at_the_limit(monkeypatch):
    monkeypatch.setenv("GENONORM_MAX_CEL_BYTES", "100000")
    with pytest.raises(ValueError, match=r"a\.CEL is too large.*GENONORM_MAX_CEL_BYTES"):
        parse_scan(gzip.compress(TEXT + bytes(10**6)), "a.CEL")


@every_version
@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, mtime=0)])
@pytest.mark.slow
def test_fuzzed_files_give_a_sound_scan_or_an_error_that_names_them(writer, pack):
    refused = 0
    for content in files.mutations(pack(writer(CHIP, SCAN)), 1500, seed=1):
        try:
            scan = parse_scan(content, "fuzzed.CEL")
        except ValueError as error:
            assert "fuzzed.CEL" in str(error)
            refused += 1
        else:
            assert scan.intensities.shape == (scan.columns * scan.rows,)
            assert np.isfinite(scan.intensities).all()
    assert refused > 500


def test_real_files_match_affyio(shared_data):
    folder = shared_data / "affymetrix"
    summary = pd.read_csv(folder / "expected" / "cel_summary.tsv", sep="\t")
    assert set(summary["file"]) == {path.name for path in (folder / "cel").iterdir()}
    for row in summary.itertuples():
        scan = parse_scan((folder / "cel" / row.file).read_bytes(), row.file)
        day = pd.Timestamp(row.scan_date).date().isoformat()
        assert (scan.chip, scan.columns, scan.rows, scan.date) == (row.chip, row.cols, row.rows, day)
        values = scan.intensities.astype(float)
        np.testing.assert_allclose(
            [values.sum(), values.min(), values.max(), *values[[0, 1, scan.columns, -1]]],
            [row.sum, row.min, row.max, row.x0y0, row.x1y0, row.x0y1, row.last],
            rtol=1e-7,
        )
