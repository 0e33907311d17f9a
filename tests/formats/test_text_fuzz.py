"""Seeded damage to good files: the result is a sound AnnData or a ValueError that names the file."""

import gzip
import os
import warnings

import anndata
import numpy as np
import pytest

import genonorm as gn
from tests.geo_site import series_matrix
from tests.io import test_geo_files as geo
from tests.io import test_sample_sheet as sheets
from tests.io import test_table as tables
from tests.io import test_table_folders as folders
from tests.tables import COUNTS, laid_out

ROUNDS = int(os.environ.get("GENONORM_FUZZ_ROUNDS", "150"))
PIECES = [
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b"\0",
    b"\xff",
    b"!",
    b"^",
    b"#",
    b":",
    b"/",
    b",",
    b";",
    b" ",
    b"1e999",
    b".",
]
MATRIX = series_matrix(geo.VALUES, geo.characteristics(["age: 40", "age: 51", "sex: F"], ["a/b: x", "", "y"]))


def mutate(content, rng):
    for _ in range(rng.integers(1, 4)):
        at, lines = rng.integers(len(content) + 1), content.split(b"\n")
        match rng.integers(6):
            case 0:
                content = content[:at] + rng.bytes(1) + content[at + 1 :]
            case 1 | 2:
                content = content[:at] + PIECES[rng.integers(len(PIECES))] + content[at:]
            case 3:
                content = content[:at] + content[at + rng.integers(1, 30) :]
            case 4:
                lines.insert(rng.integers(len(lines)), lines[rng.integers(len(lines))])
                content = b"\n".join(lines)
            case 5:
                del lines[rng.integers(len(lines))]
                content = b"\n".join(lines)
    return content


def read_sheet(path):
    adata = sheets.data()
    gn.io.add_samples(adata, path)
    return adata


CASES = {
    "series matrix": (MATRIX, gn.io.read_geo),
    "family": (geo.FAMILY.replace("GPL2", "GPL1"), gn.io.read_geo),
    "dataset": (geo.DATASET, gn.io.read_geo),
    "table": (tables.EUROPEAN, gn.io.read_table),
    "sheet": (sheets.CLEAN, read_sheet),
    "gct": (
        "#1.3\n2\t2\t1\t1\nid\tsymbol\ta\tb\narm\tna\tx\ty\ng1\tA\t1\t2\ng2\tB\t3\t4\n",
        gn.io.read_table,
    ),
    "measures": (
        laid_out("=row|chr=word|gene|{}.AVG_Signal+Detection Pval=unit")[:700].rpartition("\n")[0],
        gn.io.read_table,
    ),
    "two headers": (
        "REF\ta\ta\tb\tb\nID\tcount\ttpm\tcount\ttpm\ng\t1\t2\t3\t4\n__x\t5\t6\t7\t8\n",
        gn.io.read_table,
    ),
    "cls": ("4 2 1\n# a b\n0 1 1 0\n", read_sheet),
    "continuous cls": ("#numeric\n#a\n0 1 2 3\n#b\n4 5 6 7\n", read_sheet),
    "sdrf": ("#a\tb\nSource Name\tScan Name\nS1\ta\nS1\tb\nS2\tc\nS3\td\nS4\te\n", read_sheet),
    "series matrix as a sheet": (MATRIX.replace("GSM", "S"), read_sheet),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_damaged_text(tmp_path, case):
    (content, read), path = CASES[case], tmp_path / "damaged"
    accepted = 0
    for seed in range(ROUNDS * (4 if case == "series matrix" else 1)):
        path.write_bytes(mutate(content.encode(), np.random.default_rng(seed)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*damaged", category=UserWarning)
            try:
                adata = read(path)
            except ValueError as error:
                assert str(path) in str(error), seed
                continue
        accepted += 1
        assert adata.obs_names.is_unique and adata.var_names.is_unique and not np.isinf(adata.X).any(), seed
        if accepted % 8 == 0:
            adata.write_h5ad(tmp_path / "saved.h5ad")
            assert anndata.read_h5ad(tmp_path / "saved.h5ad").to_df().equals(adata.to_df()), seed
    assert accepted


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_series_matrix_cut_anywhere_is_refused(tmp_path, pack):
    whole = pack(MATRIX.rstrip().encode())
    for length in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"cut short|is empty|not a GEO"):
            gn.io.read_geo(tmp_path / "cut")


def test_damaged_gzip_never_gives_other_values(tmp_path):
    for seed in range(ROUNDS):
        (tmp_path / "damaged").write_bytes(
            mutate(gzip.compress(MATRIX.encode(), mtime=0), np.random.default_rng(seed))
        )
        try:
            assert gn.io.read_geo(tmp_path / "damaged").to_df().T.equals(geo.VALUES), seed
        except ValueError as error:
            assert "damaged" in str(error), seed


def test_damaged_workbook_never_gives_other_values(tmp_path):
    path = tables.workbook(tmp_path / "damaged.xlsx", Values=[["gene", "a", "b"], ["TP53", 1, 2]])
    whole = path.read_bytes()
    for seed in range(ROUNDS):
        path.write_bytes(mutate(whole, np.random.default_rng(seed)))
        try:
            assert gn.io.read_table(path).X.tolist() == [[1], [2]], seed
        except ValueError as error:
            assert "damaged.xlsx" in str(error), seed


@pytest.mark.slow
@pytest.mark.parametrize("name", ["damaged.zip", "damaged.tgz", "damaged.tar"])
def test_damaged_archive_never_gives_other_values(tmp_path, name):
    files = dict(list(folders.files_of("HTSeq with names").items())[:3])
    whole = folders.packed(tmp_path / name, files).read_bytes()
    for seed in range(ROUNDS):
        (tmp_path / name).write_bytes(mutate(whole, np.random.default_rng(seed)))
        try:
            assert np.array_equal(gn.io.read_table(tmp_path / name).X.T, COUNTS.iloc[:, 3:]), seed
        except ValueError as error:
            assert name in str(error), seed
