"""The blockwise products and the LAPACK calls, against NumPy on whole matrices."""

import numpy as np
import pytest

from genonorm._numerics import lapack
from genonorm._numerics.genes import Genes


def standardized(values):
    values = values.astype(float)
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    return centred / np.where(np.ptp(centred, axis=0) > 0, centred.std(axis=0), np.inf)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "case", ["plain", "missing", "missing elsewhere", "far from zero", "few rows", "repeats"]
)
def test_products_equal_those_of_the_standardised_matrix(case, dtype):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(40, 7000)) + (1e6 if case == "far from zero" else 8)).astype(dtype)
    values[:, 3] = 0.1
    if case.startswith("missing"):
        values[2 if case == "missing" else 1, 2500] = np.nan
    rows = {"few rows": [30, 4, 7, 9], "repeats": [2, *range(2, 40)]}.get(case, range(39, 1, -1))
    before, rows = values.copy(), np.array(rows)
    genes, expected = Genes.standardize(values, rows), standardized(values[rows])
    vectors = rng.normal(size=(3, len(rows)))
    tolerance = 1e-7 if case == "far from zero" else 1e-11
    np.testing.assert_allclose(genes.dot(vectors), vectors @ expected, atol=tolerance)
    np.testing.assert_allclose(genes.dot(vectors[0]), vectors[0] @ expected, atol=tolerance)
    np.testing.assert_allclose(genes.columns(np.array([3, 2500])), expected[:, [3, 2500]], atol=tolerance)
    np.testing.assert_allclose(genes.gram() / 7000, expected @ expected.T / 7000, atol=tolerance)
    rough = genes.subset(np.arange(len(rows)), np.float32)
    np.testing.assert_allclose(rough.dot(vectors), vectors @ expected, atol=1e-3)
    np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize("n", [1, 2, 31, 150])
def test_triangular_routines(n, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(lapack, "_SPLIT_BYTES", 2000)
    rng = np.random.default_rng(n)
    factor, other = rng.normal(size=(n, 5)), rng.normal(size=(n, 3))
    matrix = np.eye(n, dtype=dtype)
    lapack.add_gram(matrix, factor, 0.5)
    expected = np.eye(n) + factor @ factor.T / 2
    inverse = np.linalg.inv(np.linalg.cholesky(expected))
    root = lapack.inverse_factor(matrix.copy())
    pairs = [
        (lapack.mirrored(matrix), expected),
        (root, inverse),
        (lapack.lower_gram(root), inverse.T @ inverse),
        *((lapack.lower_times(root, x), inverse @ x) for x in (other, other[:, 0], other[:, :0])),
        *((lapack.lower_times(root, x, transposed=True), inverse.T @ x) for x in (other, other[:, :1])),
    ]
    for ours, theirs in pairs:
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, theirs, atol=tolerance)
    with pytest.raises(np.linalg.LinAlgError):
        lapack.inverse_factor(np.diag(np.r_[np.ones(n - 1), -1.0]))


@pytest.mark.parametrize("count", [0, 1, 4, 60])
@pytest.mark.parametrize("tied", [False, True])
def test_spectrum(count, tied):
    factor = np.eye(4).repeat(15, axis=0) if tied else np.random.default_rng(0).normal(size=(60, 80))
    matrix = factor @ factor.T
    spectrum = lapack.Spectrum(matrix)
    vectors = spectrum.vectors(count)
    np.testing.assert_allclose(spectrum.values, np.linalg.eigvalsh(matrix)[::-1], atol=1e-10)
    np.testing.assert_allclose(matrix @ vectors, vectors * spectrum.values[:count], atol=1e-10)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-12)
