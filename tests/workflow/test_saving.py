import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._support.errors import shell_word

DATES = pd.date_range("2020-01-01", periods=12)
COLUMNS = {
    "dates": DATES,
    "date classes": pd.Categorical(DATES),
    "waits": DATES - DATES[0],
    "months": DATES.to_period("M"),
    "bins": pd.cut(np.arange(12), 3),
    "yes/no": [True, False, None] * 4,
    "nullable": pd.array([1.5, None] * 6, "Float64"),
    "nullable classes": pd.array([1, None, 2] * 4, "Int64").astype("category"),
    "mixed": [1, "a", None, [2], 2.5, b"x"] * 2,
    "blank": [None] * 12,
    "huge": [10**30] * 12,
    "nul": ["a\0"] * 12,
    "_index": 1,
    7: "seven",
}


@pytest.fixture
def result(no_figures):
    obs = pd.DataFrame(
        {"ill": [True, False] * 6} | COLUMNS, index=pd.Index(list("abcdefghijkl"), name="dates")
    )
    adata = ad.AnnData(np.random.default_rng(0).normal(8, 1, (12, 200)) + np.linspace(-3, 3, 200), obs=obs)
    return gn.run(adata, "ill", tests_only=True)


@pytest.mark.filterwarnings("ignore::genonorm._support.errors.DataWarning")
def test_any_obs_is_saved(result, tmp_path):
    result.adata.obs["added"] = DATES
    result.save(tmp_path)
    obs = gn.load_result(tmp_path).adata.obs
    assert obs["dates"].iloc[1] == obs["added"].iloc[1] == "2020-01-02"
    assert obs["yes_no"].tolist()[:3] == [True, False, pd.NA]
    assert list(obs["bins"].cat.codes) == [0] * 4 + [1] * 4 + [2] * 4
    assert result.adata.obs["added"].dtype == DATES.dtype


def test_a_slightly_compressed_h5ad_keeps_to_the_limit(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(100, 2000)).astype(np.float32).astype(float)
    ad.AnnData(values).write_h5ad(path := tmp_path / "study.h5ad", compression="gzip")
    assert path.stat().st_size < values.nbytes < 2 * path.stat().st_size
    monkeypatch.setenv("GENONORM_MAX_DECOMPRESSED_BYTES", str(values.nbytes - 1))
    with pytest.raises(ValueError, match="GENONORM_MAX_DECOMPRESSED_BYTES"):
        gn.load(path)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (r"C:\data\a.csv", r"C:\data\a.csv"),
        ("Crohn's disease", '"Crohn\'s disease"'),
        ("R&D", '"R&D"'),
        ('5" disc', '"5"" disc"'),
        ("my data\\", '"my data\\\\"'),
        ("", '""'),
    ],
)
def test_a_word_of_a_command_on_windows(text, word):
    assert shell_word(text, windows=True) == word
