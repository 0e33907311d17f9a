"""The cohorts that come from GEO: four of breast cancer, labelled by relapse, and one of tuberculosis."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .._formats.geo.probe_table import split_cells, table_column
from .._formats.geo.soft import Record
from .._formats.tables.columns import storable_name, typed_column
from .._numerics.scale_decision import decide
from .._numerics.scales import Scale
from .._support.errors import InputError, NotFoundError
from .._support.matrix import Matrix
from .._support.messages import examples, note, warn
from ..io import _geo_site, read_geo
from ..io._cel import read_cel_archive

_Loader = TypeVar("_Loader", bound=Callable[..., AnnData])

_HG_U133A = "GPL96"
_HORIZON_YEARS = 6.0
_SAMPLE_HEADING = "GEO asscession number"  # as GSE2034 spells it
# GSE19491's titles are fields joined by "_". Those of people who gave several samples hold an id such as tr002.
_PATIENT = r"(?:^|_)((?:tr|test)\d+)(?:_|$)"
_TREATMENT = "time post initiation of treatment"  # 0_months, 2_months or 12_months
_SORTED_CELLS = {"Neut": "neutrophils", "Mono": "monocytes", "CD4": "CD4 T cells", "CD8": "CD8 T cells"}
# MAS5 intensities have a median of 7.5 to 9 in log2, and so of 5.2 to 6.3 in natural logs. Those of RMA can
# be as low in log2, but then their brightest thousandth passes 12.5, and no scanner reaches e^12.5.
_NATURAL_MEDIAN, _NATURAL_TOP = 7.0, 12.5

_BREAST_DOC = """
    Parameters
    ----------
    raw
        Start from the CEL files, a much larger download, and not from the deposited values.

    Returns
    -------
    AnnData
        Every HG-U133A sample. ``obs["relapse_6y"]`` is true for an event at six years or less, false
        for a time beyond six years, and otherwise missing; it is made from ``obs["time_years"]`` and
        ``obs["event"]``. ``X`` is in log2. A deposit that is linear or in natural logs is kept in
        ``layers["deposited"]``, and ``uns["geo"]["deposited_scale"]`` says which it is.
        With ``raw=True``, the values are those of :func:`genonorm.io.read_cel`.

    Raises
    ------
    OSError
        If a download fails. The message says where to put a local copy.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.{name}()  # doctest: +SKIP
    """


def _documented(loader: _Loader) -> _Loader:
    loader.__doc__ = f"{loader.__doc__}\n\n{cleandoc(_BREAST_DOC).format(name=loader.__name__)}"
    return loader


@_documented
def gse1456(*, raw: bool = False) -> AnnData:
    """The Stockholm cohort of Pawitan et al. (2005): 159 tumours, 141 labelled, 37 with relapse."""
    adata = read_geo("GSE1456", platform=_HG_U133A, annotate=not raw)
    adata.uns["citation"] = (
        "Pawitan Y et al. (2005). Gene expression profiling spares early breast cancer patients from adjuvant "
        "therapy: derived and validated in two population-based cohorts. Breast Cancer Research 7, R953-R964."
    )
    _label_relapse(adata, "SURV_RELAPSE", "RELAPSE", published=(141, 37))
    return _from_cel_files(adata, "GSE1456") if raw else put_log2_in_x(adata, may_be_natural=True)


@_documented
def gse2034(*, raw: bool = False) -> AnnData:
    """The Rotterdam cohort of Wang et al. (2005): 286 tumours, 271 labelled, 104 with relapse."""
    adata = read_geo("GSE2034", platform=_HG_U133A, annotate=not raw)
    adata.uns["citation"] = (
        "Wang Y et al. (2005). Gene-expression profiles to predict distant metastasis of lymph-node-negative "
        "primary breast cancer. Lancet 365, 671-679."
    )
    outcome = "time to relapse or last follow-up (months)", "relapse (1=True)"
    _add_patient_table(adata, outcome)  # its samples record only relapse to the bone
    _label_relapse(adata, *outcome, published=(271, 104), units_per_year=12)
    return _from_cel_files(adata, "GSE2034") if raw else put_log2_in_x(adata)


@_documented
def gse2990(*, raw: bool = False) -> AnnData:
    """The cohort of Sotiriou et al. (2006): 189 tumours, 106 labelled, 32 with distant relapse."""
    adata = read_geo("GSE2990", platform=_HG_U133A, annotate=not raw)
    adata.uns["citation"] = (
        "Sotiriou C et al. (2006). Gene expression profiling in breast cancer: understanding the molecular basis "
        "of histologic grade to improve prognosis. Journal of the National Cancer Institute 98, 262-272."
    )
    _label_relapse(adata, "time rfs", "distant rfs", published=(106, 32), units_per_year=365.25)
    return _from_cel_files(adata, "GSE2990") if raw else put_log2_in_x(adata)


@_documented
def gse4922(*, raw: bool = False) -> AnnData:
    """The Uppsala and Singapore cohorts of Ivshina et al. (2006): 225 labelled, 73 with an event."""
    adata = read_geo("GSE4922", platform=_HG_U133A, annotate=not raw)
    adata.uns["citation"] = (
        "Ivshina AV et al. (2006). Genetic reclassification of histologic grade delineates new clinical subtypes "
        "of breast cancer. Cancer Research 66, 10292-10301."
    )
    _label_relapse(adata, "DFS TIME (yrs)", "DFS EVENT (0=censored; 1=event", published=(225, 73))
    return _from_cel_files(adata, "GSE4922") if raw else put_log2_in_x(adata, may_be_natural=True)


def _label_relapse(
    adata: AnnData, time: str, event: str, published: tuple[int, int], units_per_year: float = 1
) -> None:
    years, events = _numbers(_field(adata, time)) / units_per_year, _numbers(_field(adata, event))
    events[~np.isin(events, (0, 1))] = np.nan
    adata.obs["time_years"], adata.obs["event"] = years, events
    positive, negative = (events == 1) & (years <= _HORIZON_YEARS), years > _HORIZON_YEARS
    _set_label(adata, "relapse_6y", positive, negative, published)


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    """Some samples hold text, such as KJ67, where the others have their outcome."""
    return np.array(pd.to_numeric(column.astype(object), errors="coerce"), dtype=np.float64)


def _add_patient_table(adata: AnnData, outcome: tuple[str, str]) -> None:
    def patients(record: Record) -> list[bytes]:
        wanted = {_SAMPLE_HEADING, *outcome}
        return next((table for table in record.tables if table and wanted <= set(split_cells(table[0]))), [])

    table = patients(_geo_site.family_record("GSE2034", "patients", patients, "GSE2034's patient table"))
    columns = {heading: table_column(table, at) for at, heading in enumerate(split_cells(table[0].rstrip()))}
    row_of = {sample: row for row, sample in enumerate(columns.pop(_SAMPLE_HEADING))}
    for heading, cells in columns.items():
        ordered = [cells[row_of[sample]] if sample in row_of else "" for sample in adata.obs_names]
        adata.obs[storable_name(heading, ())] = typed_column(ordered)


def _from_cel_files(deposited: AnnData, series: str) -> AnnData:
    archive = _geo_site.supplementary_file(series, f"{series}_RAW.tar")
    adata = read_cel_archive(archive, keep=set(deposited.obs_names))
    if absent := [sample for sample in deposited.obs_names if sample not in adata.obs_names]:
        raise InputError(
            f"{archive} does not hold exactly one CEL file for {examples(absent)}.",
            "Delete it to download it again, or read what it has with genonorm.io.read_cel.",
            run_remedy="Delete it to download it again, or give it as the input.",
        )
    if list(adata.obs_names) != list(deposited.obs_names):
        adata = adata[deposited.obs_names].copy()
    fields = deposited.obs.drop(columns=adata.obs.columns, errors="ignore")
    adata.obs = pd.concat([adata.obs, fields], axis=1)
    adata.uns.update(deposited.uns)
    return adata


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
    adata = read_geo("GSE19491", platform="GPL6947")
    obs = adata.obs
    illness = _field(adata, "illness")
    cases, controls = illness.isin(["PTB"]), illness.isin(["Control (BCG+)", "Control (BCG-)"])

    titles = _field(adata, "title").astype(str)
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
        note(f"GSE19491 lacks the field {_TREATMENT!r}, so treated cases cannot be told from the others.")
    _set_label(adata, "tb", cases.to_numpy(copy=True), controls.to_numpy(), published=(143, 103))
    adata.uns["citation"] = (
        "Berry MPR et al. (2010). An interferon-inducible neutrophil-driven blood transcriptional signature "
        "in human tuberculosis. Nature 466, 973-977."
    )
    return put_log2_in_x(adata)


def _amount(cells: pd.Series, unit: str) -> pd.Series:
    """The number that starts each cell, if it stands alone or before a word that starts with `unit`."""
    return (
        cells.astype(str).str.extract(rf"(?i)^(\d+(?:\.\d+)?)[\s_]*(?:{unit}|$)", expand=False).astype(float)
    )


def put_log2_in_x(adata: AnnData, *, may_be_natural: bool = False) -> AnnData:
    """A deposit on another scale moves to layers["deposited"]."""
    deposited, geo = np.asarray(adata.X), adata.uns["geo"]
    if decide(Matrix(deposited)).is_linear:
        geo["deposited_scale"], found = "linear", "is linear. X is its log2, floored at 1"
    elif may_be_natural and (np.nanquantile(deposited, [0.5, 0.999]) < (_NATURAL_MEDIAN, _NATURAL_TOP)).all():
        geo["deposited_scale"], found = "ln", "appears to be in natural logs. X is converted to log2"
    else:
        geo["deposited_scale"] = "log2"
        return adata
    note(f"The deposit of {geo['accession']} {found}; the layer 'deposited' has it unchanged.")
    adata.layers["deposited"] = deposited
    adata.X = None  # or anndata would write the logarithms into the deposit
    adata.X = Scale(geo["deposited_scale"]).to_log2(deposited)
    return adata


def _field(adata: AnnData, key: str) -> pd.Series:
    """The column that is named `key`, or else the one whose name starts with it."""
    fields, series = adata.obs, adata.uns["geo"]["accession"]
    names = [key] if key in fields else [name for name in fields if name.startswith(key)]
    if not names:
        raise NotFoundError(
            f"{series} lacks the field {key!r}; it has {examples(fields.columns, 12)}.",
            "GEO's record may have changed: read it with genonorm.io.read_geo and make the label from its fields.",
            run_remedy="GEO's record may have changed: give {series} as the input, and a field as {label}.",
            series=series,
        )
    return fields[names[0]]


def _set_label(
    adata: AnnData, name: str, positive: np.ndarray, negative: np.ndarray, published: tuple[int, int]
) -> None:
    """Samples that are neither get a missing label. `published` counts the labelled and the positive."""
    label: Any = pd.arrays.BooleanArray(positive, mask=~(positive | negative))
    adata.obs[name], adata.uns["label"] = label, name
    counts = int((positive | negative).sum()), int(positive.sum())
    if counts != published:
        warn(
            f"{adata.uns['geo']['accession']} gives {counts[0]} labelled samples with {counts[1]} positive, "
            f"where {published[0]} with {published[1]} are expected. GEO's record may have changed: "
            "check obs before comparing with published results."
        )
