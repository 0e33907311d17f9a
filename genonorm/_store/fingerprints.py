"""The one guard against stale results: a step records what it read, and its readers compare that with today.

Reordering or renaming samples or genes, dropping genes, and saving as float32 change nothing. Dropping samples
makes a test stale, but not a layer. A Dask array is never read for this, so only its steps are compared.
A selector can leave its AnnData or read a Dask array, so it also keeps checksums of its genes and kinships.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._numerics.genes import Genes
from .._numerics.hashing import margin_hashes
from .._numerics.mixed.kinship.kinds import Kinship, LinearKinship
from .._support.columns import column
from .._support.errors import StaleResultError, StaleResultWarning
from .._support.levels import level_names
from .._support.matrix import is_lazy
from .._support.messages import examples, warn
from .records import STEP, find_record
from .values.genes import EXPRESSED, expressed_genes

Fingerprint = dict[str, Any]

_REMEDY = "Run {step} again, and then the steps that followed it."
_OFFSETS = np.array([0, 1, 2, 3, 4, 5, 7, 11, 17, 29, 47, 79, 131, 223, 379, 641])


def fingerprint(
    adata: AnnData,
    layers: Iterable[str | None] = (),
    columns: Iterable[str | None] = (),
    *,
    rows: np.ndarray | None = None,
    obsp: Iterable[str] = (),
) -> Fingerprint:
    """For a record's "read": these layers (None is X) and obsp matrices in `rows`, and these obs columns.

    The columns are taken over every sample, since one that gains a label changes the answer too.
    """
    rows = np.arange(adata.n_obs) if rows is None else np.asarray(rows)
    return {
        "samples": _hashed(adata.obs_names),
        "rows": rows,
        "genes": _hashed(adata.var_names),
        "expressed": expressed_genes(adata) if EXPRESSED in adata.var else None,
        "layers": _numbered(_of_layer(adata, layer, rows) for layer in dict.fromkeys(layers)),
        "columns": _numbered(
            {"name": values.name, "values": _hashed(level_names(values))}
            for values in (column(adata.obs, name) for name in dict.fromkeys(columns) if name is not None)
        ),
        "obsp": _numbered({"name": name, "values": _of_pairs(adata, name, rows)} for name in obsp),
    }


def stamp(record: Mapping[str, Any]) -> str:
    """A digest of all that a step read, was told and learned. The same step on the same input repeats it."""
    digest = hashlib.blake2b(digest_size=8)
    for key, item in sorted(record.items()):
        if isinstance(item, Mapping):
            item = stamp(item)
        elif isinstance(item, np.ndarray):
            text = item.dtype == object
            item = zlib.crc32(
                "\0".join(item.ravel().tolist()).encode(errors="replace") if text else item.tobytes()
            )
        digest.update(f"{key}={item};".encode(errors="replace"))
    return digest.hexdigest()


def warn_if_stale(adata: AnnData, key: str | None) -> None:
    if found := _first_change(adata, key):
        warn(StaleResultWarning(found[0], _REMEDY, **found[1]))


def require_current(adata: AnnData, key: str | None, *, values_only: bool = False) -> None:
    """A model needs `values_only`: it stays whole when labels are edited or samples dropped after its fit."""
    if found := _first_change(adata, key, values_only):
        raise StaleResultError(found[0], _REMEDY, **found[1])


def present_names(adata: AnnData, record: Mapping[str, Any], axis: str, names: np.ndarray) -> np.ndarray:
    """What some "samples" or "genes" that a step read are called now. One that is gone keeps its name."""
    now = adata.obs_names if axis == "samples" else adata.var_names
    if "read" not in record or pd.Index(names).isin(now).all():
        return names
    then = record["read"][axis]
    places = np.append(_places(now, then), -1)[pd.Index(then).get_indexer(_hashed(names))]
    return np.where(places < 0, names, now.to_numpy(object)[places])


def mixed(values: np.ndarray) -> np.ndarray:
    """A checksum of each row."""
    return np.nan_to_num(values) @ np.sqrt(np.arange(2.0, values.shape[1] + 2))


def of_genes(genes: Genes) -> np.ndarray:
    """A number for each gene, and one for each sample from a few genes, which shows their order."""
    some = np.unique(np.linspace(0, len(genes.means) - 1, 64).astype(int))
    return np.r_[genes.means + genes.scales, mixed(genes.columns(some))]


def of_kinship(kinship: Kinship) -> np.ndarray:
    if isinstance(kinship, LinearKinship):
        return of_genes(kinship.genes)
    return kinship.covariance.times(np.cos(np.arange(kinship.covariance.size)))


def require_unchanged(now: np.ndarray, then: np.ndarray, what: str) -> None:
    if now.shape != then.shape or not np.allclose(now, then, rtol=1e-5, atol=1e-5):
        raise StaleResultError(f"{what} has changed since the selector was fitted on it.", "Fit it again.")


def signature(matrix: np.ndarray, samples: pd.Index) -> dict[str, Any]:
    """A few entries of each row of a kinship: enough to recognise it, also once subset or reordered."""
    return {"samples": samples, "entries": np.take_along_axis(matrix, _partners(len(matrix)), axis=1)}


def has_signature(matrix: np.ndarray, samples: pd.Index, signature: dict[str, Any]) -> bool:
    entries, places = signature["entries"], samples.get_indexer(signature["samples"])
    if np.count_nonzero(places >= 0) < len(matrix):  # samples were renamed or added
        if len(matrix) != len(entries):
            return bool(np.isin(np.diag(matrix), entries[:, 0]).all())
        places = np.arange(len(matrix))
    rows, columns = np.broadcast_arrays(places[:, None], places[_partners(len(entries))])
    kept = (rows >= 0) & (columns >= 0)
    return np.allclose(matrix[rows[kept], columns[kept]], entries[kept], rtol=1e-6, atol=1e-12)


def _partners(n: int) -> np.ndarray:
    return (np.arange(n)[:, None] + _OFFSETS) % n


def _first_change(
    adata: AnnData, key: str | None, values_only: bool = False
) -> tuple[str, dict[str, str]] | None:
    """Of the result itself, or else of the layers that it was made from, however many steps ago."""
    queue, seen = [key], set()
    for name in queue:
        record = None if name in seen else find_record(adata, name)
        seen.add(name)
        if record is None or "read" not in record:
            continue
        if change := next(_changes(adata, record, values_only), None):
            facts = {"key": str(name), "step": record[STEP]}
            return f"{change} since {record[STEP]} made {name!r}, so that result is out of date.", facts
        queue += [entry.get("name") for entry in record["read"]["layers"].values()]
    return None


def _changes(adata: AnnData, record: Mapping[str, Any], values_only: bool) -> Iterator[str]:
    read = record["read"]
    samples, genes = _places(adata.obs_names, read["samples"]), _places(adata.var_names, read["genes"])
    rows = samples[read["rows"]]
    if record["slot"] == "varm" and (rows < 0).any() and not values_only:
        yield f"{np.count_nonzero(rows < 0):,} of the samples that were tested have been dropped"
    here = samples >= 0
    for entry in read["columns"].values():
        if entry["name"] in adata.obs and not values_only:
            now = _hashed(level_names(adata.obs[entry["name"]]))[samples[here]]
            if (changed := adata.obs_names[samples[here][now != entry["values"][here]]]).size:
                yield f"The column {entry['name']!r} has changed for {examples(changed, 3)}"
    if "expressed" in read and EXPRESSED in adata.var:
        kept = genes >= 0
        if not np.array_equal(expressed_genes(adata)[genes[kept]], read["expressed"][kept]):
            yield "The choice of expressed genes has changed"
    for entry in read["layers"].values():
        if _layer_differs(adata, entry, rows, genes):
            yield f"The layer {entry['name']!r} has changed" if "name" in entry else "X has changed"
    for entry in read["obsp"].values():
        comparable = entry["name"] in adata.obsp and (rows >= 0).all()
        if comparable and not np.array_equal(_of_pairs(adata, entry["name"], rows), entry["values"]):
            yield f"obsp[{entry['name']!r}] has changed"


def _layer_differs(adata: AnnData, entry: Mapping[str, Any], rows: np.ndarray, genes: np.ndarray) -> bool:
    name, values = entry.get("name"), _values(adata, entry.get("name"))
    if values is None:  # removing a layer to save room leaves what was made from it as it was
        return False
    all_rows, all_genes = (rows >= 0).all(), (genes >= 0).all() and len(genes) == adata.n_vars
    if "by_gene" not in entry or is_lazy(values) or not (all_rows or all_genes) or (rows < 0).all():
        now = _stamp_of(adata, name)
        return now is not None and entry.get("stamp", now) != now
    by_sample, by_gene = _hashes(values, rows[rows >= 0])
    return bool(
        (all_genes and not np.array_equal(by_sample, entry["by_sample"][rows >= 0]))
        or (all_rows and not np.array_equal(by_gene[genes[genes >= 0]], entry["by_gene"][genes >= 0]))
    )


def _of_layer(adata: AnnData, layer: str | None, rows: np.ndarray) -> Fingerprint:
    entry, values = {"name": layer, "stamp": _stamp_of(adata, layer)}, _values(adata, layer)
    if is_lazy(values):
        return entry
    return entry | dict(zip(("by_sample", "by_gene"), _hashes(values, rows), strict=True))


def _of_pairs(adata: AnnData, name: str, rows: np.ndarray) -> np.ndarray:
    matrix = adata.obsp[name]
    return _hashes((matrix.tocsr() if sparse.issparse(matrix) else matrix)[:, rows], rows)[0]


def _hashes(values: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(values, np.ndarray):
        values = values.tocsr() if sparse.issparse(values) else values[:]  # reads a backed file
    return margin_hashes(values, rows)


def _values(adata: AnnData, layer: str | None) -> Any:
    return adata.X if layer is None else adata.layers.get(layer)


def _stamp_of(adata: AnnData, layer: str | None) -> str | None:
    return (find_record(adata, layer, "layers") or {}).get("stamp")


def _hashed(names: Any) -> np.ndarray:
    return pd.util.hash_array(np.asarray(names, object), categorize=False)


def _places(names: pd.Index, then: np.ndarray) -> np.ndarray:
    """Where each recorded sample or gene is now, or -1. Renamed ones are taken to be in their old order."""
    now = pd.Index(_hashed(names))
    places = now.get_indexer(then) if now.is_unique else np.full(len(then), -1)
    return np.arange(len(then)) if len(then) == len(now) and (places < 0).any() else places


def _numbered(entries: Iterable[Fingerprint]) -> dict[str, Fingerprint]:
    """A name may hold a slash, which a key of uns may not."""
    return {str(number): entry for number, entry in enumerate(entries)}
