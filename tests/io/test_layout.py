import bz2
import gzip
import lzma
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._support.downloads import cache_dir
from genonorm.io import _layout
from genonorm.io._layout import load_layout
from tests import affymetrix_files as files

CHIP = files.make_chip("HG-Tiny_2", columns=10, rows=6, sizes=[3, 1, 5, 2])

every_format = pytest.mark.parametrize("writer", files.LAYOUT_WRITERS.values(), ids=files.LAYOUT_WRITERS)


@pytest.fixture
def cel(tmp_path):
    return files.write_scans(tmp_path, CHIP, files.simulate_scans(CHIP, 1))[0]


def assert_is_the_layout(layout, chip=CHIP):
    assert (layout.columns, layout.rows) == (chip.columns, chip.rows)
    assert list(layout.probe_sets) == sorted(chip.probe_sets)
    assert list(layout.sizes) == [len(chip.probe_sets[name]) for name in layout.probe_sets]
    np.testing.assert_array_equal(layout.cells, chip.cells)


@pytest.mark.parametrize(
    "writer",
    [
        *files.LAYOUT_WRITERS.values(),
        lambda chip: gzip.compress(files.text_cdf(chip)),
        lambda chip: gzip.compress(files.binary_cdf(chip)),
        lambda chip: gzip.compress(files.cdf_rda(chip)),
        lambda chip: bz2.compress(files.cdf_rda(chip)),
        lambda chip: lzma.compress(files.cdf_rda(chip)),
        lambda chip: gzip.decompress(files.cdf_package(chip)),
        lambda chip: files.text_cdf(chip).replace(b"\r\n", b"\n"),
        lambda chip: files.text_cdf(chip).replace(b"\r\n", b"\r"),
        lambda chip: b"\xef\xbb\xbf" + files.text_cdf(chip).lower(),
    ],
)
def test_every_format_gives_the_same_layout_under_any_name(tmp_path, writer):
    shared_cell = CHIP.probe_sets["1000_at"][:1]
    chip = replace(CHIP, probe_sets={"z/shared_at": shared_cell} | CHIP.probe_sets)
    assert_is_the_layout(load_layout(files.write(tmp_path / "layout", writer(chip))), chip)


def test_a_text_cdf_may_end_its_lines_with_a_column_that_is_needed(tmp_path):
    def target_base_last(line):
        fields = line.split(b"\t")
        return b"\t".join([*fields[:9], fields[10], fields[9]]) if line.startswith(b"Cell") else line

    content = b"\r\n".join(map(target_base_last, files.text_cdf(CHIP).split(b"\r\n")))
    assert b"PBASE\tATOM\tTBASE\r\n" in content
    assert_is_the_layout(load_layout(files.write(tmp_path / "a.CDF", content)))


def test_a_probe_pair_without_a_perfect_match_is_left_out(tmp_path):
    not_available = -(2**31) - 1  # the writer adds 1
    padded = {name: np.append(cells, not_available) for name, cells in CHIP.probe_sets.items()}
    assert_is_the_layout(
        load_layout(files.write(tmp_path / "a", files.cdf_rda(replace(CHIP, probe_sets=padded))))
    )


def test_a_layout_is_parsed_once_until_it_or_its_cached_copy_changes(tmp_path, monkeypatch):
    parsed, parse = [], _layout._parse
    monkeypatch.setattr(_layout, "_parse", lambda path: parsed.append(path) or parse(path))
    path = files.write(tmp_path / "a.CDF", files.text_cdf(CHIP))
    assert load_layout(path).checksum == load_layout(path).checksum
    assert len(parsed) == 1

    (cached,) = (cache_dir() / "layouts").iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert_is_the_layout(load_layout(path))
    other = files.make_chip(columns=10, rows=6, sizes=[3, 1, 5, 2], seed=1)
    assert_is_the_layout(load_layout(files.write(path, files.text_cdf(other))), other)
    assert len(parsed) == 3


def test_a_local_layout_needs_no_usable_cache(tmp_path, monkeypatch):
    path = files.write(tmp_path / "a.CDF", files.text_cdf(CHIP))
    monkeypatch.setenv("GENONORM_CACHE_DIR", str(path / "cache"))
    assert_is_the_layout(load_layout(path))


@pytest.fixture
def bioconductor(httpserver, monkeypatch):
    monkeypatch.setenv("GENONORM_LAYOUT_URL", httpserver.url_for("/contrib"))
    monkeypatch.setattr("genonorm._support.downloads._FIRST_PAUSE", 0)
    return httpserver


def test_the_chips_package_is_downloaded_once_and_a_web_page_is_not_kept(cel, bioconductor):
    url = "/contrib/hgtiny2cdf_2.18.0.tar.gz"
    bioconductor.expect_oneshot_request(url).respond_with_data("<html>Busy</html>")
    bioconductor.expect_oneshot_request(url).respond_with_data(files.cdf_package(CHIP)[:-4])
    bioconductor.expect_request(url).respond_with_data(files.cdf_package(CHIP))
    for _ in range(2):
        assert list(gn.io.read_cel(cel).var_names) == sorted(CHIP.probe_sets)
    assert len(bioconductor.log) == 3


@pytest.mark.parametrize("name", ["HuGene-2_0-st", "Clariom_S_Human", "HTA-2_0", "MoEx-1_0-st-v1"])
def test_a_chip_that_never_had_a_package_is_told_what_works_without_a_wait(tmp_path, monkeypatch, name):
    monkeypatch.setattr("genonorm._support.downloads._wait", pytest.fail)
    chip = files.make_chip(name, columns=6, rows=6, sizes=[3])
    with pytest.raises(OSError, match=f"no cdf package for the chip {name}.*Brainarray.*layout=.*accession"):
        gn.io.read_cel(files.write(tmp_path / "a.CEL", files.binary_cel(chip, np.ones(36))))


def test_a_package_of_another_version_is_found_in_the_index(cel, bioconductor):
    bioconductor.expect_request("/contrib/" + CHIP.package_name).respond_with_data("", status=404)
    bioconductor.expect_request("/contrib/PACKAGES").respond_with_data(
        "Package: hgtiny2cdf\nVersion: 2.14.0\n"
    )
    bioconductor.expect_request("/contrib/hgtiny2cdf_2.14.0.tar.gz").respond_with_data(
        files.cdf_package(CHIP)
    )
    for _ in range(2):
        assert list(gn.io.read_cel(cel).var_names) == sorted(CHIP.probe_sets)
    assert len(bioconductor.log) == 3


def test_a_chip_without_a_package_asks_for_a_layout(cel, bioconductor):
    bioconductor.expect_request("/contrib/" + CHIP.package_name).respond_with_data("", status=404)
    with pytest.raises(OSError, match=r"layout of HG-Tiny_2.*404.*CDF file"):
        gn.io.read_cel(cel)


def test_a_scan_that_names_no_chip_asks_for_a_layout(tmp_path):
    (cel,) = files.write_scans(tmp_path, replace(CHIP, name=""), files.simulate_scans(CHIP, 1))
    with pytest.raises(ValueError, match=r"GSM1\.CEL does not name its chip"):
        gn.io.read_cel(cel)


@every_format
@pytest.mark.parametrize("grid", [(12, 12), (6, 10), (6, 4)])
def test_a_layout_of_another_size_is_refused(tmp_path, cel, writer, grid):
    other = files.make_chip("Other", columns=grid[0], rows=grid[1], sizes=[3])
    sizes = f"{grid[0]} x {grid[1]}"
    with pytest.raises(ValueError, match=rf"other\.cdf.*{sizes}.*GSM1\.CEL.*HG-Tiny_2 \(10 x 6"):
        gn.io.read_cel(cel, layout=files.write(tmp_path / "other.cdf", writer(other)))


def test_a_package_that_records_no_size_must_still_fit(tmp_path, cel):
    fitting = files.write(tmp_path / "a.rda", files.cdf_rda(CHIP, with_size=False))
    assert gn.io.read_cel(cel, layout=fitting).n_vars == 4
    larger = files.write(tmp_path / "b.rda", files.cdf_rda(files.make_chip(), with_size=False))
    with pytest.raises(ValueError, match=r"b\.rda.*has at least.*10 x 6"):
        gn.io.read_cel(cel, layout=larger)


@pytest.mark.parametrize("writer", [files.text_cdf, files.cdf_package])
def test_a_layout_under_another_name_warns(tmp_path, cel, writer):
    path = files.write(tmp_path / "layout", writer(replace(CHIP, name="custom")))
    with pytest.warns(UserWarning, match="named custom.*HG-Tiny_2"):
        assert gn.io.read_cel(cel, layout=path).n_vars == 4


def test_a_sheet_is_joined_to_the_scans(tmp_path, cel):
    layout, sheet = files.write(tmp_path / "a.CDF", files.text_cdf(CHIP)), tmp_path / "sheet.csv"
    with pytest.raises(FileNotFoundError, match=r"sheet\.csv"):
        gn.io.read_cel(cel, samples=sheet)  # before any download
    sheet.write_text(f"scan,status\n{cel.name},case\n")
    assert list(gn.io.read_cel(cel, layout=layout, samples=sheet, on="scan").obs["status"]) == ["case"]


def test_a_binary_cdf_has_only_its_file_name_to_go_by(tmp_path, cel):
    gn.io.read_cel(cel, layout=files.write(tmp_path / "HG-Tiny_2.CDF", files.binary_cdf(CHIP)))
    with pytest.warns(UserWarning, match="only its size was checked"):
        gn.io.read_cel(cel, layout=files.write(tmp_path / "HG-U133B.CDF", files.binary_cdf(CHIP)))


def test_what_is_not_a_layout_is_named(tmp_path, cel):
    with pytest.raises(ValueError, match=r"Cannot read the layout .*GSM1\.CEL"):
        gn.io.read_cel(cel, layout=cel)
    with pytest.raises(ValueError, match=r"data/<chip>cdf\.rda"):
        gn.io.read_cel(cel, layout=files.write(tmp_path / "a.tar", files.raw_tar({"a": b"a"})))
    with pytest.raises(FileNotFoundError, match="absent"):
        gn.io.read_cel(cel, layout=tmp_path / "absent")


@every_format
def test_a_cut_layout_is_refused_or_whole(tmp_path, writer):
    content = writer(CHIP)
    for length in [*range(0, len(content), 7), len(content) - 1]:
        try:
            layout = _layout._parse(files.write(tmp_path / "cut", content[:length]))
        except ValueError as error:
            assert str(tmp_path / "cut") in str(error)
        else:
            assert_is_the_layout(layout)


@pytest.mark.parametrize(
    "writer",
    [
        *files.LAYOUT_WRITERS.values(),
        lambda chip: gzip.decompress(files.cdf_package(chip)),
        lambda chip: lzma.compress(files.cdf_rda(chip)),
    ],
)
@pytest.mark.slow
def test_fuzzed_layouts_are_sound_or_give_an_error_that_names_them(tmp_path, writer):
    refused = 0
    for content in files.mutations(writer(CHIP), 600, seed=2):
        try:
            layout = _layout._parse(files.write(tmp_path / "fuzzed", content))
        except ValueError as error:
            assert str(tmp_path / "fuzzed") in str(error)
            refused += 1
        else:
            assert layout.sizes.sum() == len(layout.cells)
            assert 0 <= layout.cells.min() <= layout.cells.max() < (layout.columns * layout.rows or 2**31)
    assert refused > 200


@pytest.mark.parametrize("name", ["Test3.ascii.CDF", "Test3.xda.CDF"])
def test_real_layouts_match_affy(shared_data, name):
    expected = pd.read_csv(shared_data / "affymetrix/expected/Test3.pm_layout.tsv.gz", sep="\t")
    layout = load_layout(shared_data / "affymetrix/layout" / name)
    assert list(np.repeat(layout.probe_sets, layout.sizes)) == list(expected["probeset"])
    np.testing.assert_array_equal(layout.cells, expected["x"] + 126 * expected["y"])


def test_a_listed_package_that_cannot_be_downloaded_is_not_called_absent(cel, bioconductor):
    bioconductor.expect_request("/contrib/" + CHIP.package_name).respond_with_data("", status=404)
    bioconductor.expect_request("/contrib/PACKAGES").respond_with_data(
        "Package: hgtiny2cdf\nVersion: 2.14.0\n"
    )
    bioconductor.expect_request("/contrib/hgtiny2cdf_2.14.0.tar.gz").respond_with_data("", status=400)
    with pytest.raises(OSError, match=r"^Cannot download .*2\.14\.0.*400"):
        gn.io.read_cel(cel)
