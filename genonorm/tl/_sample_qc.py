"""The step that names the samples which should not be trusted."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._store.fingerprints import fingerprint
from .._store.records import new_record
from .._store.results.quality import flagged, store_quality
from .._store.values.layers import read_layer
from .._support.columns import column_names, find_column
from .._support.errors import FlaggedSamplesWarning
from .._support.levels import level_names
from .._support.messages import note, warn
from . import _qc_checks as checks
from ._qc_batches import warn_if_tied
from ._qc_sex import check_sex, sex_column, sex_genes

_MOST_NAMED = 10


def sample_qc(
    adata: AnnData,
    *,
    label: str | None = None,
    batch: str | Sequence[str] = (),
    sex: str | bool = True,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Flag the samples that look wrong, each with its reason. None is dropped.

    A sample is flagged if it failed, is scrambled, is an outlier or on another scale, has a shallow library,
    duplicates an earlier one, is a poor array by NUSE, or has X and Y genes that contradict its recorded sex.
    :doc:`/quality` gives each rule.

    Parameters
    ----------
    adata
        Samples by genes, best on a log scale and before normalisation. For CEL files, use RMA's layer.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``, if there is one.
        Batches and dates are compared with it, and a sample is no outlier if its whole class varies as much.
    batch
        Obs columns to compare with the label. Dates, and columns named like a batch, are compared anyway.
    sex
        The obs column with the recorded sex. `True` looks for one, and `False` checks none.
    layer, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``uns["sample_qc"]``, whose ``"sex"`` is the column that was checked and whose
    ``"tied"`` lists those tied to the label, and these columns of obs:

    ``qc_flag``, ``qc_reason``
        Whether the sample is flagged, and why. The reason is empty if it is not.
    ``qc_missing``
        The share of its values that are missing.
    ``qc_rle_median``, ``qc_rle_iqr``
        The median and the interquartile range of its values less each gene's median.
    ``qc_correlation``
        Its correlation with the genes' medians.
    ``qc_distance``
        How far it lies from its nearest samples, where 1 is usual.
    ``qc_library_size``, ``qc_nuse``, ``qc_sex``
        Only for counts, for CEL files, and where the genes show two sexes.

    Warns
    -----
    DataWarning
        Naming the flagged samples, and for each batch or date that is tied to the label.

    Examples
    --------
    >>> import warnings
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> adata.X[0] = 0
    >>> with warnings.catch_warnings(action="ignore"):
    ...     gn.tl.sample_qc(adata)
    >>> adata.obs.loc["01005", "qc_reason"]
    'failed: all its values are the same'
    >>> good = adata[~adata.obs["qc_flag"]].copy()
    """
    matrix = read_layer(adata, layer)
    batches = column_names(adata.obs, batch)
    label = (
        find_column(adata.obs, adata.uns.get("label")) if label is None else column_names(adata.obs, label)[0]
    )
    checked = sex_column(adata.obs.drop(columns="qc_sex", errors="ignore"), sex)
    genes = sex_genes(adata.var if sex else adata.var[:0])
    panel = checks.read_panel(adata, matrix, layer, genes.index.to_numpy(int))

    classes = np.zeros(adata.n_obs) if label is None else level_names(adata.obs[label])
    found = checks.check_values(adata.obs_names, panel, classes)
    checks.check_probes(found, adata, layer)
    recorded = None if checked is None else adata.obs[checked]
    if not check_sex(found, panel, genes, recorded, asked=isinstance(sex, str)):
        checked = None
    table = found.table()
    if batches and label is None:
        note("There are no classes to compare the batches with, so a tie between them is not looked for.")
    _warn_of(flagged(table), adata.n_obs)
    tied = [] if label is None else warn_if_tied(adata, label, batches)
    record = new_record(
        "tl.sample_qc",
        layer=layer,
        label=label,
        sex=checked,
        tied=np.array(tied, str),
        params={"batch": np.array(batches, str)},
        read=fingerprint(adata, [layer], [checked]),
    )
    return store_quality(adata, table, record, copy=copy)


def _warn_of(reasons: pd.Series, samples: int) -> None:
    if reasons.empty:
        return
    # Those that would do the most harm come first, since only some are named.
    reasons = reasons.iloc[np.argsort(~reasons.str.startswith(("failed", "scrambled")), kind="stable")]
    named = " ".join(f"{name!r} ({reason})." for name, reason in reasons[:_MOST_NAMED].items())
    if len(reasons) > _MOST_NAMED:
        named += f" The column 'qc_reason' has the other {len(reasons) - _MOST_NAMED:,}."
    warning = FlaggedSamplesWarning(
        f"{len(reasons):,} of the {samples:,} samples {'is' if len(reasons) == 1 else 'are'} flagged, and "
        f"none was dropped. {named}",
        "Look at each. To leave them all out, use adata[~adata.obs['qc_flag']].copy().",
        run_remedy="Look at each. To leave one out, pass {exclude:{first}}.",
        first=reasons.index[0],
    )
    warn(warning)
