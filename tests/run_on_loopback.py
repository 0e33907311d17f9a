"""Run a command with every download answered by a simulated site on loopback.

    GENONORM_QUICK=1 python tests/run_on_loopback.py python vignettes/breast_cancer.py

The command gets the mirror variables and an empty cache, and no GENONORM_TEST_DATA, so it takes the real
loaders. Its exit status is passed on.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1]))
from tests import affymetrix_files, geo_site

MIRRORS = ("GENONORM_GEO_URL", "GENONORM_GEO_COUNTS_URL", "GENONORM_CIFAR_URL", "GENONORM_LAYOUT_URL")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def write_raw_archives(site):
    """Simulated scans for the breast cohorts' raw=True, and the layout of their invented chip."""
    chip = affymetrix_files.make_chip()
    (site / chip.package_name).write_bytes(affymetrix_files.cdf_package(chip))
    has_signal = np.arange(len(chip.probe_sets)) < geo_site.SIGNAL_PROBES
    for seed, series in enumerate(geo_site.BREAST):
        labels = geo_site.simulate_outcomes(series)["label"]
        shift = 0.3 * np.outer(labels == 1, has_signal)
        scans = affymetrix_files.simulate_scans(chip, len(labels), shift=shift, seed=seed)
        members = {
            f"{sample}.CEL.gz": gzip.compress(affymetrix_files.binary_cel(chip, scan), 1)
            for sample, scan in zip(labels.index, scans, strict=True)
        }
        location = f"{geo_site.series_folder(series)}/suppl/{series}_RAW.tar"
        geo_site.write(site, location, affymetrix_files.raw_tar(members))


def write_other_platforms(site):
    """Two more simulated tuberculosis series, whose probes have other names and are shifted gene by gene."""
    states = pd.Series(["TB"] * 10 + ["Control"] * 20 + ["Sarcoidosis"] * 5)
    for seed, (series, platform) in enumerate((("GSE42825", "GPL10558"), ("GSE34608", "GPL6480"))):
        states.index = [f"GSM{6000 + 100 * seed + number}" for number in range(len(states))]
        values = geo_site.simulate_values(states == "TB", 200, linear=False)
        values += np.random.default_rng(seed).normal(0, 0.7, (200, 1)) + _noise(values.shape, seed)
        values = values[: 180 - 20 * seed].round(4).add_prefix(f"{platform}_", axis=0)
        rows = [("characteristics_ch1", "disease state: " + states)]
        matrix = geo_site.series_matrix(values, rows, series=series, platform=platform)
        geo_site.write(site, geo_site.matrix_path(series), matrix)
        symbols = {probe: f"GENE{number}" for number, probe in enumerate(values.index)}
        geo_site.write(site, geo_site.annotation_path(platform), geo_site.annotation(platform, symbols))


def _noise(shape, seed):
    """`simulate_values` ties the gene means to its seed, so the two series share it and differ by this."""
    return np.random.default_rng(10 + seed).normal(0, 0.5, shape)


def run(command):
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site")
        geo_site.build_site(site)
        write_raw_archives(site)
        write_other_platforms(site)
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
            environment = os.environ | dict.fromkeys(MIRRORS, f"http://127.0.0.1:{server.server_port}/")
            environment["GENONORM_CACHE_DIR"] = str(Path(folder, "cache"))
            environment["GENONORM_DOWNLOAD_RETRIES"] = "0"
            environment.pop("GENONORM_TEST_DATA", None)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                return subprocess.run(command, env=environment).returncode
            finally:
                server.shutdown()


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]) if sys.argv[1:] else __doc__)
