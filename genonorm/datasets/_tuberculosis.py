"""Blood from patients with tuberculosis and from controls."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._support.messages import note
from ..io import read_geo
from ._cohort import field, put_log2_in_x, set_label

_SERIES = "GSE19491"
_CITATION = (
    "Berry MPR et al. (2010). An interferon-inducible neutrophil-driven blood transcriptional signature "
    "in human tuberculosis. Nature 466, 973-977."
)
# Titles are fields joined by "_". Those of people who gave several samples hold an id such as tr002.
_PATIENT = r"(?:^|_)((?:tr|test)\d+)(?:_|$)"
_TREATMENT = "time post initiation of treatment"  # 0_months, 2_months or 12_months
_SORTED_CELLS = {"Neut": "neutrophils", "Mono": "monocytes", "CD4": "CD4 T cells", "CD8": "CD8 T cells"}


def tuberculosis() -> AnnData:
    """The blood samples of Berry et al. (2010), GSE19491: 498 arrays, with 103 cases and 40 controls.

    Some patients gave several samples, so pass ``groups="patient"`` wherever samples are split.
    Fourteen of the cases were sampled after 2 or 12 months of treatment.

    Returns
    -------
    AnnData
        ``obs["tb"]`` is true for pulmonary tuberculosis, false for the two BCG control groups, and
        missing for the rest. ``obs["patient"]`` and ``obs["cell_type"]`` come from the sample's title;
        a sample whose title names no patient is a patient of its own. ``obs["age"]`` is in years,
        read from ``obs["age_text"]``. ``obs["months_treated"]`` is the time on treatment, which is missing
        where GEO gives none, and ``obs["treated"]`` is true where it is above 0.
        ``X`` is log2 of ``layers["deposited"]``, floored at 1.

    Raises
    ------
    OSError
        If a download fails. The message says where to put a local copy.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.tuberculosis()  # doctest: +SKIP
    >>> untreated = adata[~adata.obs["treated"]].copy()  # doctest: +SKIP
    """
    adata = read_geo(_SERIES, platform="GPL6947")
    obs = adata.obs
    illness = field(adata, "illness")
    cases, controls = illness.isin(["PTB"]), illness.isin(["Control (BCG+)", "Control (BCG-)"])

    titles = field(adata, "title").astype(str)
    patients = titles.str.extract(_PATIENT, expand=False)
    obs["patient"] = pd.Categorical(np.where(patients.isna(), obs.index, patients))
    cells = titles.str.extract(f"_({'|'.join(_SORTED_CELLS)})", expand=False)
    obs["cell_type"] = pd.Categorical([_SORTED_CELLS.get(cell, "whole blood") for cell in cells])
    if "age" in obs:
        obs["age_text"], obs["age"] = obs["age"], _amount(obs["age"], "y")
    if _TREATMENT in obs:
        obs["months_treated"] = _amount(obs[_TREATMENT], "m")
        obs["treated"] = obs["months_treated"] > 0
        if treated := int((cases & obs["treated"]).sum()):
            note(f"{treated} of the {cases.sum()} cases were already treated, as the column 'treated' marks.")
    else:
        note(f"{_SERIES} lacks the field {_TREATMENT!r}, so treated cases cannot be told from the others.")
    set_label(adata, "tb", cases.to_numpy(copy=True), controls.to_numpy(), published=(143, 103))
    adata.uns["citation"] = _CITATION
    return put_log2_in_x(adata)


def _amount(cells: pd.Series, unit: str) -> pd.Series:
    """The number that starts each cell, if it stands alone or before a word that starts with `unit`."""
    return (
        cells.astype(str).str.extract(rf"(?i)^(\d+(?:\.\d+)?)[\s_]*(?:{unit}|$)", expand=False).astype(float)
    )
