import sys

import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests.cohorts import through_h5ad

pytest.importorskip("bed_reader")

FAM = "f1 a 0 0 1 2\nf1 b 0 0 2 1\nf2 c 0 0 0 -9\nf2 d 0 0 1 0\nf3 e 0 0 2 2\n"
BIM = "1\trs1\t0\t100\tA\tG\nX\trs2\t0\t250\tC\tT\n"
# Two bits a sample, lowest first: 00 is two copies of allele 1, 01 missing, 10 one copy, 11 none.
BED = bytes([0x6C, 0x1B, 0x01, 0b01_11_10_00, 0b10, 0b11_11_00_00, 0b11])


def write(folder, fam=FAM, bim=BIM, bed=BED):
    for suffix, content in (("fam", fam.encode()), ("bim", bim.encode()), ("bed", bed)):
        (folder / f"study.v1.{suffix}").write_bytes(content)
    return folder / "study.v1.bed"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_counts_and_fields(tmp_path, line_end):
    write(tmp_path, FAM.replace("\n", line_end), BIM.replace("\n", line_end))
    adata = gn.io.read_plink(tmp_path / "study.v1")
    assert not isinstance(adata.X, np.ndarray)
    saved = through_h5ad(adata, tmp_path)
    np.testing.assert_array_equal(saved.X.T, [[2, 1, 0, np.nan, 1], [2, 2, 0, 0, 0]])
    assert saved.obs[saved.uns["label"]].dropna().to_dict() == {"a": True, "b": False, "e": True}
    assert saved.var.loc["rs2"].to_dict() == {
        "chromosome": "X",
        "allele_1": "C",
        "allele_2": "T",
        "position": 250,
    }


@pytest.mark.parametrize("gap", [" ", "\t", "  ", " \t"])
@pytest.mark.parametrize("unknown", ["0", "-9", "NA", "other"])
def test_any_spacing_and_sex_code(tmp_path, gap, unknown):
    expected = gn.io.read_plink(write(tmp_path))
    fam, bim = FAM.replace("0 0 0", f"0 0 {unknown}"), BIM.replace("100", "1e+02")
    fam, bim = (
        "".join(f" {gap.join(line.split())}{gap}\n" for line in text.splitlines()) for text in (fam, bim)
    )
    adata = gn.io.read_plink(write(tmp_path, fam + "\n", bim))
    assert (adata.obs.equals(expected.obs), adata.var.equals(expected.var)) == (True, True)
    assert adata.obs["sex"].dropna().to_dict() == {"a": "male", "b": "female", "d": "male", "e": "female"}


def test_a_sheet_is_joined(tmp_path):
    sheet = pd.DataFrame({"tube": list("edcba"), "twin": list("abcde"), "age": range(5)})
    adata = gn.io.read_plink(write(tmp_path), samples=sheet, on="tube")
    assert list(adata.obs["age"]) == [4, 3, 2, 1, 0]
    with pytest.raises(ValueError, match="no sample sheet"):
        gn.io.read_plink(write(tmp_path), on="tube")


def test_repeated_names_are_told_apart(tmp_path):
    with pytest.warns(UserWarning, match="duplicate gene names"):
        adata = gn.io.read_plink(write(tmp_path, FAM.replace(" c ", " a "), BIM.replace("rs2", "rs1")))
    assert list(adata.obs_names[:3]) == ["f1_a", "f1_b", "f2_a"]
    assert adata.var_names.is_unique


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bed": BED[:-1]}, "cut short"),
        ({"bed": b"<html>"}, "not a variant-major"),
        ({"bim": BIM * 2}, "5 samples and 4 variants"),
        ({"fam": "a b\n"}, "six columns"),
        ({"fam": FAM.replace(" c ", " ")}, "row 3 has 5"),
        ({"fam": FAM.replace(" c ", " c c ")}, "six columns"),
        ({"bim": BIM.replace("250", "far")}, "position of 'rs2' is 'far'"),
        ({"fam": ""}, "study.v1.bed"),
    ],
)
def test_damaged_files(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        gn.io.read_plink(write(tmp_path, **change))


def test_a_missing_extra_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bed_reader", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plink\]"'):
        gn.io.read_plink(write(tmp_path))
