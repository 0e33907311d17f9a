"""Choosing the two classes to compare."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.classes import as_classes, two_sides
from .._formats.tables.columns import storable_name
from .._store.samples.labels import label_column, read_label
from .._store.samples.phenotypes import POOLED, read_phenotype
from .._store.values.layers import check_samples, writable
from .._support.levels import level_names, matching
from .._support.messages import note


def set_label(
    adata: AnnData, column: str | None, *, positive: Any = None, negative: Any = None, copy: bool = False
) -> AnnData | None:
    """Name the phenotype once, for every later step, and pool classes if it has more than two.

    Parameters
    ----------
    adata
        Samples by genes.
    column
        The obs column with the phenotype; `None` keeps the one named in ``uns["label"]``.
    positive, negative
        The class of the cases and of the controls, or a list of classes to pool, in any letter case. One side is
        implied when a single class is left. Samples of any other class are left out of every fit.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``uns["label"]`` and ``uns["positive"]``. A column with more than two classes stays
    as it is: the label is then a new one, ``obs["<column>_compared"]``, and ``uns["label_source"]`` names both.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(12, 50)
    >>> adata.obs["stage"] = ["I", "II", "III", "unknown"] * 3
    >>> gn.pp.set_label(adata, "stage", positive=["II", "III"], negative="I")
    >>> adata.uns["positive"]
    'II or III'
    """
    check_samples(adata)
    name = label_column(adata, column)
    levels, positives, negatives = level_names(adata.obs[name]), as_classes(positive), as_classes(negative)
    counts = Counter(levels[levels != ""])
    chosen, pooled = next(iter(positives), None), None
    if len(counts) > 2 or negatives or len(positives) > 1:
        cases, controls = two_sides(name, counts, positives, negatives)
        chosen = " or ".join(cases)
        if len(counts) > 2:
            codes = np.select([np.isin(levels, controls), np.isin(levels, cases)], [0, 1], -1)
            pooled = pd.Categorical.from_codes(codes, [" or ".join(controls), chosen])
    elif chosen is not None:
        chosen = matching(chosen, counts) or chosen
    # Checked on a table of its own, so that a refusal leaves `adata` as it was.
    checked = adata if pooled is None else AnnData(obs=pd.DataFrame({name: pooled}, adata.obs_names))
    chosen = read_label(checked, name, chosen).positive

    out, label = writable(adata, copy=copy), name
    if pooled is not None:
        replaceable = out.uns.get(POOLED, {}).get("label")
        label = storable_name(f"{name}_compared", set(out.obs.columns) - {replaceable})
        out.obs[label], out.uns[POOLED] = pooled, {"label": label, "column": name}
    out.uns["label"], out.uns["positive"] = label, chosen
    note(f"Label {read_phenotype(out)}.")
    return out if copy else None
