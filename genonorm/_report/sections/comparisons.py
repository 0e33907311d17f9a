"""Several comparisons side by side: how their lists overlap, and the leading genes in every class."""

from itertools import chain

import numpy as np
import pandas as pd

from ..findings import Findings
from ..rendering import Fields

_MOST_GENES = 30


def read(findings: Findings) -> Fields | None:
    if not findings.comparisons:
        return None
    lists = np.array([each.list.listed for each in findings.comparisons.values()], float)
    shared = (lists @ lists.T).astype(int)
    means = findings.class_means.iloc[places := _leading(findings)]
    centred = means.sub(means.mean(axis=1), axis=0)
    shades = centred.div(centred.abs().max(axis=1), axis=0).fillna(0).to_numpy()
    rows = zip(places, findings.labels.iloc[places], centred.to_numpy(), shades, strict=True)
    genes = sorted(rows, key=lambda gene: (gene[3].argmax(), gene[3].argmin())) if findings.classes else []
    return {
        "names": list(findings.comparisons),
        "shared": shared.tolist(),
        "classes": list(findings.classes),
        "genes": genes,
    }


def _leading(findings: Findings) -> np.ndarray:
    """The first of every list, then the second of every list, and so on."""
    lists = [each.list for each in (findings, *findings.comparisons.values())]
    turns = ([one.order[rank] for one in lists if rank < one.listed.sum()] for rank in range(_MOST_GENES))
    return pd.unique(np.fromiter(chain.from_iterable(turns), int))[:_MOST_GENES]
