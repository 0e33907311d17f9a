"""A folder in GEO's layout that holds the five cohorts and CIFAR-10, and a loopback server for it.

All values and patients are simulated. The field names, the oddities and the counts of each label
are those of the real series.
"""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd

from tests.affymetrix_files import raw_tar

# Samples, those with an outcome, those labelled, those positive, and the first GSM number.
BREAST = {
    "GSE1456": (159, 159, 141, 37, 1_000),
    "GSE2034": (286, 286, 271, 104, 2_000),
    "GSE2990": (189, 122, 106, 32, 3_000),
    "GSE4922": (289, 249, 225, 73, 4_000),
}
NATURAL_LOGS = ("GSE1456", "GSE4922")
UNITS_PER_YEAR = {"GSE1456": 1, "GSE2034": 12, "GSE2990": 365.25, "GSE4922": 1}
DFS_EVENT = (
    "DFS EVENT (0=censored; 1=event defined as any type of recurrence (local, regional or distant) "
    "or death from breast cancer"
)
SIGNAL_PROBES = 10  # the first probes are higher in positive samples


def series_folder(series):
    return f"series/GSE{series[3:-3]}nnn/{series}"


def matrix_path(series, platform=None):
    return f"{series_folder(series)}/matrix/{series}{f'-{platform}' if platform else ''}_series_matrix.txt.gz"


def annotation_path(platform):
    return f"platforms/GPL{platform[3:-3]}nnn/{platform}/annot/{platform}.annot.gz"


def write(root, location, content):
    """Write text or bytes, gzipped if the name ends in .gz."""
    path = Path(root) / location
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content, 1, mtime=0) if path.suffix == ".gz" else content)
    return path


def series_matrix(values, rows=(), *, series="GSE1", platform="GPL96"):
    """`values` is probes x samples. `rows` holds further sample fields, each a name and its cells."""
    samples = list(values.columns)
    rows = [("geo_accession", samples), *rows, ("platform_id", [platform] * len(samples))]
    lines = [f'!Series_title\t"A simulation of {series}"', f'!Series_geo_accession\t"{series}"', ""]
    lines += [f"!Sample_{name}\t" + "\t".join(f'"{cell}"' for cell in cells) for name, cells in rows]
    lines += ["!series_matrix_table_begin", "\t".join(f'"{name}"' for name in ["ID_REF", *samples])]
    for probe, row in zip(values.index, values.to_numpy().tolist(), strict=True):
        lines.append("\t".join([f'"{probe}"', *("null" if np.isnan(cell) else repr(cell) for cell in row)]))
    return "\n".join([*lines, "!series_matrix_table_end", ""])


def annotation(platform, symbols):
    rows = "".join(f"{probe}\ta title\t{symbol}\n" for probe, symbol in symbols.items())
    return (
        f"^Annotation\n!Annotation_platform = {platform}\n#ID = ID from Platform data table\n"
        f"!platform_table_begin\nID\tGene title\tGene symbol\n{rows}!platform_table_end\n"
    )


HUMAN_GENES = "counts/Human.GRCh38.p13.annot.tsv.gz"


def counts_path(series):
    return f"counts/{series}/{series}_raw_counts_GRCh38.p13_NCBI.tsv.gz"


def write_rna_seq(root, series="GSE7", *, samples=12, genes=60, files=(), rows=(), counts=True):
    """A matrix without values that lists `files`, and NCBI's counts and genes. Returns genes x samples."""
    rng = np.random.default_rng(7)
    names, is_case = [f"GSM{700 + n}" for n in range(samples)], np.arange(samples) % 2 == 0
    means = np.exp(rng.normal(5, 1, (genes, 1))) * np.ones(samples)
    means[:3, is_case] *= 8
    values = pd.DataFrame(rng.negative_binomial(20, 20 / (20 + means)), columns=names)
    values.index = pd.Index([str(7000 + 3 * n) for n in range(genes)], name="GeneID")
    fields = [
        ("title", [f"donor {chr(65 + n % 26)}{n}" for n in range(samples)]),
        ("characteristics_ch1", [f"status: {'case' if case else 'control'}" for case in is_case]),
        ("library_strategy", ["RNA-Seq"] * samples),
        *rows,
    ]
    urls = (f"ftp://ftp.example.invalid/geo/{series_folder(series)}/suppl/{name}" for name in files)
    listed = "".join(f'!Series_supplementary_file\t"{url}"\n' for url in urls)
    write(
        root,
        matrix_path(series),
        listed + series_matrix(values[:0], fields, series=series, platform="GPL11154"),
    )
    if counts:
        write(root, counts_path(series), values.to_csv(sep="\t"))
    lines = (
        f"{gene}\tGENE{n}\t\"a 5' gene\t\tprotein-coding\tENSG{n:011}\n"
        for n, gene in enumerate(values.index)
    )
    write(
        root, HUMAN_GENES, "GeneID\tSymbol\tDescription\tSynonyms\tGeneType\tEnsemblGeneID\n" + "".join(lines)
    )
    return values


def probe_names(count):
    return [f"{1000 + number}_at" for number in range(count)]


def simulate_values(positive, probes, *, linear, seed=0):
    rng = np.random.default_rng(seed)
    logs = rng.normal(rng.normal(8, 1.5, (probes, 1)), 0.6, (probes, len(positive)))
    logs[:SIGNAL_PROBES] += 0.5 * positive.to_numpy(dtype=float)
    logs += rng.normal(0, 0.2, len(positive))
    values = (2**logs).round(1) if linear else logs.round(4)
    return pd.DataFrame(values, index=probe_names(probes), columns=positive.index)


def simulate_outcomes(series):
    """Time in the series' own unit, event, and the label that they were drawn for; NaN where unknown."""
    total, known, labelled, positive, start = BREAST[series]
    rng = np.random.default_rng(start)
    label = np.r_[np.ones(positive), np.zeros(labelled - positive), np.full(total - labelled, np.nan)]
    years = np.where(label == 0, rng.uniform(6.2, 14, total), rng.uniform(0.2, 5.8, total))
    event = np.where(label == 0, rng.random(total) < 0.15, label == 1).astype(float)
    unit = UNITS_PER_YEAR[series]
    years[0] = 6 if unit != 365.25 else years[0]  # on the boundary, an event counts
    outcomes = pd.DataFrame(
        {"time": (years * unit).round(2 if unit == 1 else 0), "event": event, "label": label}
    )
    outcomes.iloc[known:] = np.nan
    outcomes = outcomes.iloc[rng.permutation(total)]
    return outcomes.set_axis([f"GSM{start + number}" for number in range(total)])


def _cells(key, numbers, otherwise=""):
    return [otherwise if np.isnan(number) else f"{key}: {number:.10g}" for number in numbers]


def breast_fields(series, outcomes):
    """The characteristics rows as each series spells them."""
    time, event, count = outcomes["time"], outcomes["event"], len(outcomes)
    if series == "GSE1456":
        keyless = ["Breast tumor tissue"] * count, ["See Series GSE1456 record"] * count
        return [keyless[0], _cells("RELAPSE", event), _cells("SURV_RELAPSE", time), keyless[1]]
    if series == "GSE2034":
        return [_cells("bone relapses (1=yes, 0=no)", np.arange(count) % 2.0)]
    if series == "GSE2990":
        return [
            _cells("time rfs", time, "time rfs: KJ67"),
            _cells("distant rfs", event, "distant rfs: KJX64"),
        ]
    return [_cells("DFS TIME (yrs)", time, "cohort: Singapore"), _cells(DFS_EVENT, event)]


def gse2034_family(outcomes):
    """Two tables near the top, of which the second has the outcome, in another order than the matrix."""
    rows = "".join(
        f"{number}\t{sample}\tnegative\t{time:g}\t{event:g}\tER+\t0" + "\t" * (number % 3) + "\n"
        for number, (sample, time, event) in enumerate(outcomes[["time", "event"]][::-1].itertuples())
    )
    return (
        "^DATABASE = GeoMiame\n^SERIES = GSE2034\n!Series_geo_accession = GSE2034\n"
        "!series_table_begin = Chips\nPID\tGEO asscession number\tscaling\n1\tGSM2000\t1.5\n!series_table_end\n"
        "#PID = Patient ID\n!series_table_begin = Patient clinical parameters\n"
        "PID\tGEO asscession number\tlymph node status\ttime to relapse or last follow-up (months)\t"
        f"relapse (1=True)\tER Status\tBrain relapses (1=yes, 0=no)\t\n{rows}!series_table_end\n"
        "^PLATFORM = GPL96\n!Platform_geo_accession = GPL96\n"
    )


def write_breast(root, series, outcomes, *, probes=40, rows=None):
    values = simulate_values(outcomes["label"] == 1, probes, linear=series == "GSE2034")
    if series in NATURAL_LOGS:
        values = (values * np.log(2)).round(4)
    rows = [("characteristics_ch1", cells) for cells in rows or breast_fields(series, outcomes)]
    has_two_chips = series in ("GSE1456", "GSE4922")
    write(
        root,
        matrix_path(series, "GPL96" if has_two_chips else None),
        series_matrix(values, rows, series=series),
    )
    if has_two_chips:
        other = series_matrix(values.add_suffix("97"), rows, series=series, platform="GPL97")
        write(root, matrix_path(series, "GPL97"), other)
    if series == "GSE2034":
        write(root, f"{series_folder(series)}/soft/GSE2034_family.soft.gz", gse2034_family(outcomes))
    _write_annotation(root, "GPL96", probes)
    return values


def _write_annotation(root, platform, probes):
    symbols = {probe: f"GENE{number}" for number, probe in enumerate(probe_names(probes))}
    write(root, annotation_path(platform), annotation(platform, symbols))


def simulate_tuberculosis():
    """Each sample's title and its cell in the row that mostly says illness."""
    samples = [(f"PTB_long_tr{n:03}_{month}m", "illness: PTB") for n in range(7) for month in (0, 2, 12)]
    samples += [
        (f"{group}_sep_test{n:03}_x_{cells}", f"illness: {illness}")
        for group, illness, people in (("PTB", "PTB", range(7)), ("CON", "Control (BCG+)", range(35, 39)))
        for n in people
        for cells in ("Neut", "Mono", "CD4", "CD8")
    ]
    rest = {
        "PTB": 54,
        "Control (BCG+)": 18,
        "Control (BCG-)": 6,
        "Control": 12,
        "Latent": 38,
        "LATENT TB": 31,
    }
    cells = [
        f"illness: {illness}" for illness, count in (rest | {"Still": 193}).items() for _ in range(count)
    ]
    samples += [(f"blood_{n}", cell) for n, cell in enumerate(cells + ["healthy control: yes"] * 81)]
    return pd.DataFrame(samples, columns=["title", "illness"], index=[f"GSM{5000 + n}" for n in range(498)])


def write_tuberculosis(root, samples, *, probes=40):
    values = (simulate_values(samples["illness"] == "illness: PTB", probes, linear=True) - 60).round(1)
    values.iloc[-1, ::50] = np.nan
    months = samples["title"].str.extract(r"_(\d+)m$", expand=False).fillna("")
    ages = [
        "age: 28years, when baseline sample taken",
        *(f"age: {20 + n % 50}" for n in range(1, len(samples))),
    ]
    rows = [
        ("title", samples["title"]),
        ("characteristics_ch1", ages),
        ("characteristics_ch1", samples["illness"]),
        (
            "characteristics_ch1",
            [f"time post initiation of treatment: {n}_months" if n else "" for n in months],
        ),
    ]
    write(root, matrix_path("GSE19491"), series_matrix(values, rows, series="GSE19491", platform="GPL6947"))
    _write_annotation(root, "GPL6947", probes)
    return values


def simulate_cifar(per_class, seed=0):
    """Each batch's classes and images, as images x 3 x 32 x 32. Every class has its own faint pattern."""
    rng = np.random.default_rng(seed)
    patterns = rng.normal(128, 6, (10, 1, 32, 32))
    batches = {}
    for name in [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]:
        classes = rng.permutation(np.repeat(np.arange(10, dtype=np.uint8), per_class))
        images = rng.normal(patterns[classes], 50, (len(classes), 3, 32, 32)).clip(0, 255).astype(np.uint8)
        batches[name] = classes, images
    return batches


def write_cifar(root, batches):
    members = {
        f"cifar-10-batches-bin/{name}": np.column_stack([classes, images.reshape(len(classes), -1)]).tobytes()
        for name, (classes, images) in sorted(batches.items(), reverse=True)
    }
    return write(
        root, "cifar-10-binary.tar.gz", raw_tar({**members, "cifar-10-batches-bin/readme.html": b"<p>"})
    )


def build_site(root, *, probes=200, images_per_class=10):
    """Fill `root`. Served over HTTP, it is both GENONORM_GEO_URL and GENONORM_CIFAR_URL."""
    for series in BREAST:
        write_breast(root, series, simulate_outcomes(series), probes=probes)
    write_tuberculosis(root, simulate_tuberculosis(), probes=probes)
    write_cifar(root, simulate_cifar(images_per_class))


def serve(httpserver, root, monkeypatch):
    """Serve `root` through pytest-httpserver, with folder listings, and point every mirror at it."""
    from werkzeug import Response

    def respond(request):
        path = Path(root) / request.path.lstrip("/")
        if request.args.get("type") == "rnaseq_counts":
            path = Path(root) / "counts" / request.args.get("acc", "") / request.args["file"]
        if path.is_dir():
            links = "".join(f'<a href="{file.name}">{file.name}</a>\n' for file in path.iterdir())
            return Response(f"<html><pre>{links}</pre></html>", content_type="text/html")
        return Response(path.read_bytes()) if path.is_file() else Response("Not Found", status=404)

    httpserver.expect_request(re.compile(".*"), method="GET").respond_with_handler(respond)
    for variable in (
        "GENONORM_GEO_URL",
        "GENONORM_GEO_COUNTS_URL",
        "GENONORM_CIFAR_URL",
        "GENONORM_LAYOUT_URL",
    ):
        monkeypatch.setenv(variable, httpserver.url_for("/"))
    monkeypatch.setattr("genonorm._support.downloads.sleep", lambda seconds: None)
    return Path(root)
