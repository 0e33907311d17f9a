"""The leukaemia cohort that ships with the package."""

from importlib.resources import files

import numpy as np
import pandas as pd
from anndata import AnnData

_CITATION = (
    "Chiaretti S, Li X, Gentleman R, Vitale A, Vignetti M, Mandelli F, Ritz J, Foa R (2004). Gene expression "
    "profile of adult T-cell acute lymphocytic leukemia identifies distinct subsets of patients with different "
    "response to therapy and survival. Blood 103(7), 2771-2778."
)


def leukemia() -> AnnData:
    """Acute lymphoblastic leukaemia: 128 patients by 12,625 probe sets (Chiaretti et al., 2004).

    The cohort ships with genonorm, under the Artistic License 2.0. It comes from the Bioconductor package ALL.

    Returns
    -------
    AnnData
        ``X`` holds log2 RMA values as float32, and ``var["symbol"]`` the gene symbols. The label
        ``obs["bcr_abl"]`` is BCR/ABL (37 patients) against no known abnormality (74), and is missing for the
        others. ``obs["lineage"]``, B or T, confounds it: no T-cell case is BCR/ABL. ``obs`` also has
        ``molecular_type``, ``stage``, ``sex`` and ``age``, and ``uns`` the ``label`` and ``citation``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> adata.shape, int(adata.obs["bcr_abl"].sum())
    ((128, 12625), 37)
    """
    with (files(__package__) / "data" / "leukemia.npz").open("rb") as file, np.load(file) as stored:
        fields = dict(stored)

    def categories(name: str) -> pd.Categorical:
        return pd.Categorical([text or None for text in fields[name].tolist()])

    obs = pd.DataFrame({name: categories(name) for name in ("molecular_type", "stage", "sex")})
    is_case = obs["molecular_type"].astype(object).map({"BCR/ABL": True, "NEG": False})
    obs.insert(0, "bcr_abl", is_case.astype("boolean"))
    obs.insert(1, "lineage", obs["stage"].str[0].astype("category"))
    obs["age"] = fields["age"]
    obs.index = fields["samples"].tolist()
    var = pd.DataFrame({"symbol": categories("symbol")}, index=fields["probe_sets"].tolist())
    return AnnData(fields["values"], obs=obs, var=var, uns={"label": "bcr_abl", "citation": _CITATION})
