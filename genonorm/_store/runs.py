"""What a run leaves in uns beside its steps' records: what it was asked, what it chose and what it said."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from anndata import AnnData

from .._version import __version__
from ..models._state import FORMAT_VERSION, check_format
from .records import find_record
from .upgrade import upgraded_warning

RUN = "genonorm_run"
DIFFERENTIAL, SURVIVAL, SELECTOR, SIGNATURE = "differential", "survival", "correlated_probit", "signature"
PATHWAYS = "pathways"

Options = dict[str, list[str]]  # each option that was given, with its values as text


@dataclass
class Run:
    """The defaults describe an AnnData that was analysed step by step, or by a release without this record."""

    source: str = ""  # empty for an AnnData
    options: Options = field(default_factory=dict)
    from_shell: bool = False
    fdr: float = 0.1
    min_log2fc: float = 0.0
    label: str = ""  # the obs column with the classes or the number, which the run may have made
    list_step: str = "auto"  # the step that the user chose for the list
    tests: list[str] = field(default_factory=list)  # the keys of its gene tables
    skipped: str = ""  # why the last two steps did not run
    no_pathways: str = ""  # why none was tested
    versions: dict[str, str] = field(default_factory=dict)  # of Python and the libraries
    sample_choices: list[dict[str, Any]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # from fits that the user did not ask for
    excluded: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[dict[str, Any]] = field(default_factory=list)  # "text", "kind" and suggested "options"

    def add_choice(self, kind: str, sentence: str, samples: Iterable[str] = (), column: str = "") -> None:
        """Keep what was merged, left out or fitted unasked, with a sentence for the page and the methods."""
        choice = {"kind": kind, "sentence": sentence, "samples": [*map(str, samples)], "column": column}
        self.sample_choices.append(choice)


def store_run(adata: AnnData, run: Run) -> None:
    # As JSON, because h5ad keeps neither a list of dicts nor an empty list of text.
    adata.uns[RUN] = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "json": json.dumps(asdict(run)),
    }


def read_run(adata: AnnData) -> Run:
    if RUN not in adata.uns:
        return Run()
    check_format(adata.uns[RUN], f"uns[{RUN!r}]")
    stored = json.loads(adata.uns[RUN]["json"])
    stored["warnings"] = list(map(upgraded_warning, stored.get("warnings", ())))
    return Run(**{entry.name: stored[entry.name] for entry in fields(Run) if entry.name in stored})


def drop_results(adata: AnnData) -> list[str]:
    """Remove what any step or run has written, and return the steps' keys."""
    records = {key: record for key in adata.uns if (record := find_record(adata, key))}
    for key, record in records.items():
        del adata.uns[key]
        slot = getattr(adata, record["slot"])
        for name in (key, *record.get("columns", ())):
            if name in slot:
                del slot[name]
        adata.obsm.pop(f"{key}_factors", None)
    adata.uns.pop(RUN, None)
    return list(records)
