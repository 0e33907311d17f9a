"""Four breast cancer cohorts on the HG-U133A array, labelled by relapse within six years."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .._formats.geo.probe_table import split_cells, table_column
from .._formats.geo.soft import Record
from .._formats.tables.columns import storable_name, typed_column
from .._support.errors import InputError
from .._support.messages import examples
from ..io import _geo_site, read_geo
from ..io._cel import read_cel_archive
from ._cohort import field, put_log2_in_x, set_label

_Loader = TypeVar("_Loader", bound=Callable[..., AnnData])

_PLATFORM = "GPL96"
_HORIZON_YEARS = 6.0
_SAMPLE_HEADING = "GEO asscession number"  # as GSE2034 spells it

_SHARED_DOC = """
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
    loader.__doc__ = f"{loader.__doc__}\n\n{cleandoc(_SHARED_DOC).format(name=loader.__name__)}"
    return loader


@_documented
def gse1456(*, raw: bool = False) -> AnnData:
    """The Stockholm cohort of Pawitan et al. (2005): 159 tumours, 141 labelled, 37 with relapse."""
    adata = read_geo("GSE1456", platform=_PLATFORM, annotate=not raw)
    adata.uns["citation"] = (
        "Pawitan Y et al. (2005). Gene expression profiling spares early breast cancer patients from adjuvant "
        "therapy: derived and validated in two population-based cohorts. Breast Cancer Research 7, R953-R964."
    )
    _label(adata, "SURV_RELAPSE", "RELAPSE", published=(141, 37))
    return _from_cel_files(adata, "GSE1456") if raw else put_log2_in_x(adata, may_be_natural=True)


@_documented
def gse2034(*, raw: bool = False) -> AnnData:
    """The Rotterdam cohort of Wang et al. (2005): 286 tumours, 271 labelled, 104 with relapse."""
    adata = read_geo("GSE2034", platform=_PLATFORM, annotate=not raw)
    adata.uns["citation"] = (
        "Wang Y et al. (2005). Gene-expression profiles to predict distant metastasis of lymph-node-negative "
        "primary breast cancer. Lancet 365, 671-679."
    )
    outcome = "time to relapse or last follow-up (months)", "relapse (1=True)"
    _add_patient_table(adata, outcome)  # its samples record only relapse to the bone
    _label(adata, *outcome, published=(271, 104), units_per_year=12)
    return _from_cel_files(adata, "GSE2034") if raw else put_log2_in_x(adata)


@_documented
def gse2990(*, raw: bool = False) -> AnnData:
    """The cohort of Sotiriou et al. (2006): 189 tumours, 106 labelled, 32 with distant relapse."""
    adata = read_geo("GSE2990", platform=_PLATFORM, annotate=not raw)
    adata.uns["citation"] = (
        "Sotiriou C et al. (2006). Gene expression profiling in breast cancer: understanding the molecular basis "
        "of histologic grade to improve prognosis. Journal of the National Cancer Institute 98, 262-272."
    )
    _label(adata, "time rfs", "distant rfs", published=(106, 32), units_per_year=365.25)
    return _from_cel_files(adata, "GSE2990") if raw else put_log2_in_x(adata)


@_documented
def gse4922(*, raw: bool = False) -> AnnData:
    """The Uppsala and Singapore cohorts of Ivshina et al. (2006): 225 labelled, 73 with an event."""
    adata = read_geo("GSE4922", platform=_PLATFORM, annotate=not raw)
    adata.uns["citation"] = (
        "Ivshina AV et al. (2006). Genetic reclassification of histologic grade delineates new clinical subtypes "
        "of breast cancer. Cancer Research 66, 10292-10301."
    )
    _label(adata, "DFS TIME (yrs)", "DFS EVENT (0=censored; 1=event", published=(225, 73))
    return _from_cel_files(adata, "GSE4922") if raw else put_log2_in_x(adata, may_be_natural=True)


def _label(
    adata: AnnData, time: str, event: str, published: tuple[int, int], units_per_year: float = 1
) -> None:
    years, events = _numbers(field(adata, time)) / units_per_year, _numbers(field(adata, event))
    events[~np.isin(events, (0, 1))] = np.nan
    adata.obs["time_years"], adata.obs["event"] = years, events
    positive, negative = (events == 1) & (years <= _HORIZON_YEARS), years > _HORIZON_YEARS
    set_label(adata, "relapse_6y", positive, negative, published)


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
