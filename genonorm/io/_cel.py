"""Affymetrix scans as an AnnData of raw probes."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.affymetrix.cel import CEL_NAME, Scan, read_scan, starts_like_cel
from .._formats.archive import is_tar, open_collection
from .._formats.streams import Source, first_bytes
from .._support.errors import InputError
from .._support.limits import MATRIX_VALUES
from .._support.messages import examples, note, progress
from .._support.parallel import thread_map
from ._assemble import PathLike
from ._layout import layout_for, plain_name
from ._sample_sheet import SheetLike, check_sheet, with_sheet


def read_cel(
    source: PathLike | Iterable[PathLike],
    *,
    layout: PathLike | None = None,
    samples: SheetLike | None = None,
    on: str | None = None,
) -> AnnData:
    """Read Affymetrix CEL files of one chip, ready for :func:`genonorm.pp.rma`.

    Text (version 3), binary (version 4) and Command Console files can be mixed, gzipped or not.

    Parameters
    ----------
    source
        CEL files, read in the order given; or a folder or a GEO ``RAW.tar``, whose files ending in
        ``.CEL`` or ``.CEL.gz`` are read in the order of their names.
    layout
        A text or binary CDF file, a Bioconductor or Brainarray cdf package, or the ``.rda`` file inside
        one. By default Bioconductor's package for the chip is downloaded, once.
    samples
        A sample sheet to join, as for :func:`add_samples`.
    on
        The sheet's column that names the samples.

    Returns
    -------
    AnnData
        Arrays x probe sets. A sample is named by the GSM accession that its file name starts with, if no
        other file shares it, and otherwise by the file name without ``.CEL`` and ``.gz``.

        ``X``
            Each array's median log2 probe value per probe set, with intensities below 1 taken as 1.
            It is not normalised, and shares nothing between arrays.
        ``obsm["probes"]``
            The raw perfect-match intensities, float32, probe set by probe set.
        ``obs["file"]``, ``obs["chip"]``, ``obs["scan_date"]``
            The scan date is the day as YYYY-MM-DD, categorical, and missing if the file gives none.
        ``var["n_probes"]``
            The size of each probe set.
        ``uns["probes"]``
            The ``"chip"``, the ``"layout"`` and its ``"checksum"``, and the ``"probe_sets"`` and their
            ``"sizes"`` in the order of the probes. It stays valid when genes are subset or reordered.

    Examples
    --------
    A chip of two cells, which are the probes of one probe set:

    >>> import genonorm as gn
    >>> from pathlib import Path
    >>> _ = Path("GSM1.CEL").write_text(
    ...     "[CEL]\\nCols=2\\nRows=1\\nDatHeader= Tiny.1sq\\n[INTENSITY]\\nNumberCells=2\\n"
    ...     "CellHeader=X Y MEAN STDV NPIXELS\\n0 0 64 1 9\\n1 0 256 1 9\\n"
    ... )
    >>> _ = Path("Tiny.CDF").write_text(
    ...     "[CDF]\\n[Chip]\\nName=Tiny\\nCols=2\\nRows=1\\nNumberOfUnits=1\\n"
    ...     "[Unit1]\\nNumberBlocks=1\\n[Unit1_Block1]\\nName=a_at\\nNumCells=2\\n"
    ...     "CellHeader=X\\tY\\tATOM\\tPBASE\\tTBASE\\nCell1=0\\t0\\t0\\tA\\tT\\nCell2=1\\t0\\t1\\tC\\tG\\n"
    ... )
    >>> gn.io.read_cel("GSM1.CEL", layout="Tiny.CDF").to_df()
          a_at
    GSM1   7.0
    """
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not sources:
        raise InputError("The list of CEL files is empty. Check the folder or pattern that it came from.")
    check_sheet(samples, on)
    with ExitStack() as stack:
        files = [file for path in sources for file in _cel_files(Path(path).expanduser(), stack)]
        return with_sheet(_read(files, layout), samples, on)


def read_cel_archive(path: Path, *, keep: Collection[str], layout: PathLike | None = None) -> AnnData:
    """`read_cel` for the members with a GSM accession in `keep`, since a RAW.tar can hold several chips."""
    with ExitStack() as stack:
        files = _cel_files(path, stack)
        if not (kept := [file for file in files if _accession(file) in keep]):
            held = examples([file.name for file in files])
            raise InputError(f"{path} holds no CEL file for {examples(keep)}. It holds {held}.")
        return _read(kept, layout)


def is_cel_input(path: Path) -> bool:
    """Whether `read_cel` is the reader for a path: a CEL file, a folder with some, or a tar file."""
    if not path.is_file():
        return path.is_dir() and bool(_in_folder(path))
    return bool(CEL_NAME.fullmatch(path.name)) or is_tar(path) or starts_like_cel(first_bytes(path))


def _in_folder(folder: Path) -> list[Source]:
    return [path for path in folder.iterdir() if CEL_NAME.fullmatch(path.name) and not path.is_dir()]


def _cel_files(path: Path, stack: ExitStack) -> list[Source]:
    if path.is_dir():
        found = _in_folder(path)
    elif not path.is_file():
        raise FileNotFoundError(f"{path} does not exist. Give CEL files, their folder or a RAW.tar.")
    elif CEL_NAME.fullmatch(path.name) or not is_tar(path):
        return [path]
    else:
        members = stack.enter_context(open_collection(path))
        found = [file for file in members.values() if CEL_NAME.fullmatch(file.name)]
    if not found:
        raise InputError(f"{path} holds no CEL files. Their names must end in .CEL or .CEL.gz.")
    return sorted(found, key=lambda file: file.name)


def _accession(file: Source) -> str | None:
    return found[0].upper() if (found := re.match(r"GSM[0-9]+", file.name, re.IGNORECASE)) else None


def _sample_names(files: Sequence[Source]) -> list[str]:
    accessions = Counter(map(_accession, files))
    names = [
        accession
        if (accession := _accession(file)) and accessions[accession] == 1
        else re.sub(r"(?<=.)(\.cel)?(\.gz)?$", "", file.name, count=1, flags=re.IGNORECASE)
        for file in files
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        twins = [file for file, name in zip(files, names, strict=True) if name == repeated[0]]
        raise InputError(
            f"Duplicate sample names: {examples(repeated)}. The first comes from {examples(twins)}. "
            "Rename the files, or leave out the copies."
        )
    return names


def _read(files: Sequence[Source], layout_path: PathLike | None) -> AnnData:
    from .._numerics.rma.median_polish import probe_set_medians

    names, first = _sample_names(files), read_scan(files[0])

    def scan_of(file: Source) -> Scan:
        scan = first if file is files[0] else read_scan(file)
        if len({(plain_name(each.chip), each.columns, each.rows) for each in (first, scan)}) > 1:
            raise InputError(
                f"The CEL files are of different chips: {files[0]} is {first}, and {file} is {scan}. "
                "Read each chip's files separately."
            )
        return scan

    scan_of(files[-1])  # with mixed chips, say so rather than blame the layout
    layout = layout_for(first, files[0], layout_path)
    MATRIX_VALUES.check(len(files) * len(layout.cells), f"The probe matrix of {len(files):,} CEL files")
    cells = layout.cells.astype(np.intp)
    probes = np.empty((len(files), len(cells)), np.float32)

    def read_row(row: int) -> str | None:
        scan = scan_of(files[row])
        probes[row] = scan.intensities[cells]
        return scan.date

    dates = list(progress(thread_map(read_row, range(len(files))), "Reading CEL files", total=len(files)))
    if undated := [name for name, date in zip(names, dates, strict=True) if date is None]:
        note(f"The CEL files of {examples(undated)} give no scan date, so it is left missing.")
    obs = {
        "file": [file.name for file in files],
        "chip": pd.Categorical([first.chip] * len(files)),
        "scan_date": pd.Categorical(dates, categories=sorted({date for date in dates if date})),
    }
    described = {
        "chip": first.chip,
        "layout": layout.name,
        "checksum": layout.checksum,
        "probe_sets": layout.probe_sets.astype(object),
        "sizes": layout.sizes,
    }
    return AnnData(
        probe_set_medians(probes, layout.sizes),
        obs=pd.DataFrame(obs, index=names),
        var=pd.DataFrame({"n_probes": layout.sizes.copy()}, index=layout.probe_sets.tolist()),
        obsm={"probes": probes},
        uns={"probes": described},
    )
