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


def run(command):
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site")
        geo_site.build_site(site)
        write_raw_archives(site)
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
