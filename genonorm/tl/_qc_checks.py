"""The checks of single samples: what each measures, and its reason in words."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.quality.likeness import Likeness, well_counted
from .._numerics.quality.robust import row_quantiles, stands_out, typical
from .._store.records import describe
from .._store.results.quality import FLAG, REASON
from .._store.values.genes import expressed_genes
from .._store.values.layers import placed, stored_values
from .._store.values.lineage import ancestry, first_source, made_by
from .._store.values.probes import has_probes, unfitted_rma
from .._store.values.scale import read_scale
from .._support.matrix import Matrix, as_floats
from .._support.messages import examples, note
from ..models._base import restore

_GENES = 4_000  # enough to measure a sample's distance from another to a few percent
_SHALLOW = 0.2  # of the median library
_POOR_NUSE = 1.05


class Findings:
    """The measures and the reasons so far."""

    def __init__(self, samples: pd.Index) -> None:
        self.samples = samples
        self.usable = np.ones(len(samples), bool)
        self.measures: dict[str, object] = {}
        self._reasons: list[list[str]] = [[] for _ in samples]

    def flag(self, row: int | np.integer, reason: str) -> None:
        self._reasons[row].append(reason)

    def fail(self, row: int, reason: str) -> None:
        """A sample so bad that no other check of it means anything."""
        self.flag(row, reason)
        self.usable[row] = False

    def measure(self, name: str, rows: np.ndarray, values: np.ndarray) -> None:
        self.measures[f"qc_{name}"] = placed(values, rows, len(self.samples))

    def table(self) -> pd.DataFrame:
        reasons = ["; ".join(found) for found in self._reasons]
        flags = {FLAG: [bool(reason) for reason in reasons], REASON: pd.Categorical(reasons)}
        return pd.DataFrame(flags | self.measures, index=self.samples)


@dataclass(frozen=True)
class Panel:
    """What the checks read, in memory and in log2."""

    values: np.ndarray  # some of the genes
    markers: np.ndarray  # the genes of sex
    floors: np.ndarray  # for each sample, the value below which a gene is taken to be off
    libraries: np.ndarray | None  # each sample's total, if the values come from counts


def read_panel(adata: AnnData, matrix: Matrix, layer: str | None, markers: np.ndarray) -> Panel:
    # Chosen by name, so that the order of the genes changes nothing.
    order = pd.util.hash_array(np.asarray(adata.var_names, object), categorize=False).argsort(kind="stable")
    genes = np.sort(order[expressed_genes(adata)[order]][:_GENES] if expressed_genes(adata).any() else order)
    values = _columns(matrix, np.r_[genes, markers])
    if (scale := read_scale(adata, layer)).is_linear:
        note(f"The values in {describe(layer)} look linear, so the samples are checked on their log2.")
    values, source = scale.to_log2(values), first_source(adata, layer)
    panel, origin = values[:, : len(genes)], scale if source == layer else read_scale(adata, source)
    if not origin.is_counts or has_probes(adata):
        return Panel(panel, values[:, len(genes) :], row_quantiles(panel, [0.25])[:, 0], None)

    counts = replace(matrix, values=origin.to_counts(as_floats(stored_values(adata, source))))
    libraries = np.asarray(np.nansum(counts.values, axis=1, dtype=np.float64))
    # From the counts, since a filter drops the genes of the rarer sex, and a log of no reads follows the depth.
    scaled = _columns(counts, markers) * (typical(libraries) / np.maximum(libraries, 1))[:, None]
    panel = panel[:, well_counted(_columns(counts, genes))]
    return Panel(panel, np.log2(np.maximum(scaled, 0) + 1), np.ones(len(panel)), libraries)


def _columns(matrix: Matrix, genes: np.ndarray) -> np.ndarray:
    assert matrix.genes is not None
    chosen = Matrix(np.take(matrix.values, genes, axis=1), matrix.samples, matrix.genes[genes])
    return np.asarray(chosen.in_memory("Check the samples in parts.").values)


def check_values(samples: pd.Index, panel: Panel, classes: np.ndarray) -> Findings:
    found, values = Findings(samples), panel.values
    found.measures["qc_missing"] = missing = np.isnan(values).mean(axis=1)
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    many_missing = (missing > 1 / 3) & stands_out(missing, 0.25)
    for row in range(len(values)):
        if missing[row] == 1:
            found.fail(row, "failed: it has no values")
        elif panel.libraries is not None and panel.libraries[row] == 0:
            found.fail(row, "failed: all its counts are 0")
        elif lowest[row] == highest[row] and values.shape[1] > 1:
            found.fail(row, "failed: all its values are the same")
        elif many_missing[row]:
            found.fail(row, f"failed: {missing[row]:.0%} of its values are missing")
    if (libraries := panel.libraries) is not None:
        found.measures["qc_library_size"], usual = libraries, typical(libraries[found.usable])
        for k in np.flatnonzero(found.usable & (libraries < _SHALLOW * usual)):
            found.flag(k, f"shallow: it has {libraries[k]:,.0f} counts, against a usual {usual:,.0f}")
    _check_likeness(found, values, classes)
    return found


def _check_likeness(found: Findings, values: np.ndarray, classes: np.ndarray) -> None:
    rows = np.flatnonzero(found.usable)
    if not rows.size:
        for name in ("rle_median", "rle_iqr", "correlation", "distance"):
            found.measure(name, rows, np.empty(0))
        return
    likeness = Likeness(values[rows])
    lower, level, upper = likeness.rle.T
    ratio, far = likeness.outliers(classes[rows])
    measures = {"rle_median": level, "rle_iqr": upper - lower, "correlation": likeness.correlation}
    for name, measured in (measures | {"distance": ratio}).items():
        found.measure(name, rows, measured)

    scrambled, copies = likeness.scrambled(), likeness.copies()
    if scrambled.any() and _are_the_reference(values[rows[scrambled]]):
        scrambled[:] = False
    for k in np.flatnonzero(scrambled):
        found.fail(
            rows[k],
            f"scrambled: its values are unrelated to the others' (correlation {likeness.correlation[k]:.2f}, "
            f"against a usual {typical(likeness.correlation):.2f})",
        )
    if likeness.judged:
        _check_scale(found, rows, level, likeness.spread)
    for k in np.flatnonzero(copies.any(axis=1)):
        _check_copy(found, rows[k], np.sort(rows[likeness.neighbours[k, copies[k]]]), classes)
    for k in np.flatnonzero(far & ~scrambled):
        found.flag(
            rows[k], f"outlier: it lies {ratio[k]:.1f} times as far from its nearest samples as is usual"
        )


def _are_the_reference(values: np.ndarray) -> bool:
    """Whether the genes were centred on these samples, which leaves them only their noise."""
    known = np.nan_to_num(values)
    return bool(min(known.mean(axis=0).std(), np.median(known, axis=0).std()) < 0.01 * known.std())


def _check_copy(found: Findings, row: int, twins: np.ndarray, classes: np.ndarray) -> None:
    """The first copy with a class has no flag, so that leaving out the flagged keeps one, unless classes differ."""
    everyone = np.sort([row, *twins])
    labelled = everyone[classes[everyone] != ""]
    if len(set(classes[labelled])) > 1:
        others = examples(found.samples[twins], 3)
        found.flag(row, f"duplicate: it is the same as {others}, but not in its class")
    elif row != (first := [*labelled, *everyone][0]):
        found.flag(row, f"duplicate: it is the same as {found.samples[first]!r}, or nearly")


def _check_scale(found: Findings, rows: np.ndarray, level: np.ndarray, spread: np.ndarray) -> None:
    widths = np.log2(np.maximum(spread, 1e-300) / typical(spread))
    stretched = stands_out(widths, 1) | stands_out(-widths, 1)
    margin = max(typical(spread), 2.0)
    shifted = stands_out(level, margin) | stands_out(-level, margin)
    depth = found.measures.get("qc_library_size")  # which explains a shift in logged counts
    for k in np.flatnonzero((stretched | (shifted & (depth is None))) & found.usable[rows]):
        shift = f"lie {abs(level[k]):.1f} {'above' if level[k] > 0 else 'below'}"
        how = f"spread {2 ** widths[k]:,.2f} times as widely as" if stretched[k] else shift
        found.flag(rows[k], f"off scale: its log2 values {how} the others'")


def check_probes(found: Findings, adata: AnnData, layer: str | None) -> None:
    """NUSE, if the layer comes from RMA and the probes are still here."""
    fits = {key: record for key, record in ancestry(adata, layer).items() if made_by(record) == "pp.rma"}
    rows = np.flatnonzero(found.usable)
    if not has_probes(adata) or len(rows) < 2:
        return
    if not fits:
        note("NUSE needs the fit of RMA. Run pp.rma, and then tl.sample_qc with layer='rma'.")
        return
    from .._numerics.rma.standard_errors import median_nuse

    key, record = fits.popitem()
    model, probes = restore(record["model"], f"uns[{key!r}]"), unfitted_rma(adata)[1].values
    nuse = median_nuse(probes if found.usable.all() else probes[rows], np.asarray(model.sizes), model.target_)
    found.measure("nuse", rows, nuse)
    for k in np.flatnonzero((nuse > _POOR_NUSE) & stands_out(nuse, 0)):
        found.flag(rows[k], f"poor array: its probes disagree with each other (NUSE {nuse[k]:.2f})")
