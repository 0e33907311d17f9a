import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import genonorm as gn
from genonorm._support.downloads import cache_dir
from genonorm.datasets import _cifar
from tests import geo_site
from tests.affymetrix_files import raw_tar

BATCHES = geo_site.simulate_cifar(2)


def test_grey_images_with_the_standard_split(httpserver, tmp_path, monkeypatch):
    archive = geo_site.write_cifar(geo_site.serve(httpserver, tmp_path, monkeypatch), BATCHES)
    classes, images = (np.concatenate(parts) for parts in zip(*BATCHES.values(), strict=True))
    monkeypatch.setattr(_cifar, "_MD5", hashlib.md5(archive.read_bytes()).hexdigest())
    wanted = np.isin(classes, (7, 0))
    grey = [np.ravel(Image.fromarray(image.transpose(1, 2, 0)).convert("L")) for image in images[wanted]]
    for options in ({}, {}, {"archive": archive}):
        adata = gn.datasets.cifar10("horse", "airplane", **options)
        assert adata.X.dtype == np.uint8
        # Pillow's weights are rounded to 16 bits, which moves a few halves the other way.
        difference = adata.X.astype(int) - grey
        assert np.abs(difference).max() <= 1
        assert np.mean(difference != 0) < 0.002
        assert_array_equal(adata.obs["class"] == "horse", classes[wanted] == 7)
        assert list(adata.obs["train"]) == [True] * 20 + [False] * 4
    assert (adata.uns["label"], adata.uns["positive"], len(httpserver.log)) == ("class", "airplane", 1)


def test_other_images_are_refused_from_the_publisher_and_warned_of_from_elsewhere(
    httpserver, tmp_path, monkeypatch
):
    archive = geo_site.write_cifar(geo_site.serve(httpserver, tmp_path, monkeypatch), BATCHES)
    with monkeypatch.context() as patch:
        patch.setattr(_cifar, "_SITE", httpserver.url_for("/"))
        with pytest.raises(OSError, match=r"checksum.*c32a1d4ab5d03f1284b67883e8d87530"):
            gn.datasets.cifar10("cat", "dog")
    assert {path.suffix for path in (cache_dir() / "cifar").iterdir()} <= {".lock"}
    for options in ({}, {"archive": archive}):
        with pytest.warns(UserWarning, match="checksum"):
            assert gn.datasets.cifar10("cat", "dog", **options).n_obs == 24


def test_a_cut_download_names_the_url_and_the_local_copy(httpserver, tmp_path, monkeypatch):
    archive = geo_site.write_cifar(geo_site.serve(httpserver, tmp_path, monkeypatch), BATCHES)
    archive.write_bytes(archive.read_bytes()[:-5])
    with pytest.raises(OSError, match=r"http.*cifar-10-binary\.tar\.gz.*cut short.*archive="):
        gn.datasets.cifar10("cat", "dog")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (raw_tar({"cifar-10-batches-py/data_batch_1": b"pickle"}), "lacks 'data_batch_1.bin'"),
        (raw_tar({"data_batch_1.bin": bytes(100)}), "does not hold CIFAR-10 records"),
        (b"<html>", "not a whole tar archive"),
    ],
    ids=["python version", "other records", "web page"],
)
def test_other_archives_are_refused(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"{cause}.*binary version"):
        gn.datasets.cifar10("cat", "dog", archive=geo_site.write(tmp_path, "copy.tar.gz", content))


@pytest.mark.parametrize(("second", "cause"), [("plane", "'airplane'"), ("cat", "two different classes")])
def test_classes_are_checked_before_the_download(second, cause):
    with pytest.raises(ValueError, match=cause):
        gn.datasets.cifar10("cat", second)
