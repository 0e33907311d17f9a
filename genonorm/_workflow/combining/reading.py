"""From each run, in memory or in a folder, to the cohort that it brings."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from ... import tl
from ..._design.outcomes import Number, TwoClasses, outcome_from
from ..._store.fingerprints import require_current
from ..._store.records import find_record, is_record
from ..._store.results.cohorts import Cohort, read_cohort, read_sets, reversed_classes
from ..._store.results.gene_tables import read_gene_table, tested_samples
from ..._store.results.pathways import is_current
from ..._store.runs import DIFFERENTIAL, PATHWAYS, SURVIVAL, read_run
from ..._support.errors import InputError
from ..._support.matrix import as_floats
from ..._support.messages import examples, journal
from ..h5ad import read_h5ad
from ..result import RESULT, Comparison, Result, result_file
from .saved_run import add_gene_table, opened, outline, read_columns

Given = Comparison | str | os.PathLike[str]
Source = Comparison | Path
Values = Callable[[np.ndarray], np.ndarray | None]  # of the tested samples, at these places in var

_POOLED_TESTS = DIFFERENTIAL, SURVIVAL


def named_sources(runs: Mapping[str, Given] | Iterable[Given]) -> dict[str, Source]:
    """At least two, and all different. A folder's name is its cohort's."""
    if isinstance(runs, str | os.PathLike | Comparison):
        runs = [runs]
    sources = [_source(run) for run in (runs.values() if isinstance(runs, Mapping) else runs)]
    names = [str(name) for name in runs] if isinstance(runs, Mapping) else _names(sources)
    if len(sources) < 2:
        given = f"Only the run {names[0]!r} was given" if names else "No run was given"
        raise InputError(f"{given}, and combining needs two or more.", "Add a run of another cohort.")
    for later, source in enumerate(sources):
        if (first := sources.index(source)) < later:
            both = examples(dict.fromkeys([names[first], names[later]]))
            raise InputError(f"The same run was given twice: {both}.", "Give each cohort once.")
    return dict(zip(names, sources, strict=True))


def _source(run: object) -> Source:
    if isinstance(run, str | os.PathLike):
        return result_file(run).resolve()
    if not isinstance(run, Comparison):
        raise InputError(
            f"Expected a Result or its folder, not {type(run).__name__}.",
            "Analyse each cohort with genonorm.run first.",
        )
    return run


def _names(sources: list[Source]) -> list[str]:
    """The ends of the paths, as far back as tells them apart."""
    paths = [
        (source.parent if source.name == RESULT else source.with_name(source.name.removesuffix(".h5ad")))
        if isinstance(source, Path)
        else Path(f"cohort{number}")
        for number, source in enumerate(sources, 1)
    ]
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        names = ["/".join(path.parts[-depth:]) for path in paths]
        if len(set(names)) == len(set(sources)):
            return names
    return list(map(str, sources))


def read(name: str, source: Source, asked: Sequence[str]) -> tuple[Cohort, Values]:
    with _comparison(name, source, asked) as (adata, key, is_reversed):
        table, pathways = read_gene_table(adata, key, checked=True), adata.uns.get(PATHWAYS)
        rows, layer = tested_samples(adata, table.record, key)[0], table.record.get("layer")
        cohort = replace(read_cohort(name, adata, table), samples=adata.obs_names[rows])
        if is_record(pathways) and key in pathways["tables"] and is_current(adata, pathways):
            cohort = replace(cohort, sets=read_sets(pathways, key))
        elif "nuisance" in table.record:
            cohort = replace(cohort, remark=read_run(adata).no_pathways or "It was run without them.")
        else:
            whole = read_h5ad(source) if isinstance(source, Path) else adata.copy()
            cohort = _with_new_pathways(cohort, whole, key)
    matrix: Any = adata.layers.get(layer, adata.X)  # None for a file, which is read when its turn comes

    def values(places: np.ndarray) -> np.ndarray | None:
        if isinstance(source, Path):
            found = read_columns(source, layer, places)
        else:
            found = None if matrix is None else matrix[:, places]
        return None if found is None else np.asarray(as_floats(found))[rows]

    return replace(cohort.turned(), is_turned=False) if is_reversed else cohort, values


@contextmanager
def _comparison(name: str, source: Source, asked: Sequence[str]) -> Iterator[tuple[AnnData, str, bool]]:
    """The data, with what `_choose` gives. Those of a file can be read only inside the block."""
    if isinstance(source, Path):
        with opened(source) as handle:
            key, is_reversed = _choose(name, adata := outline(handle), asked)
            add_gene_table(adata, handle, key)
            yield adata, key, is_reversed
        return
    if isinstance(source, Result):
        key, is_reversed = _choose(name, adata := source.adata, asked)
    else:
        adata, key, is_reversed = source._found.adata, source._found.key, False
    require_current(adata, key)
    yield adata, key, is_reversed


def _choose(name: str, adata: AnnData, asked: Sequence[str]) -> tuple[str, bool]:
    """The key of the comparison, and whether the run made it the other way round."""
    tests = (key for key in read_run(adata).tests or _POOLED_TESTS if key in _POOLED_TESTS)
    if not (test := next((key for key in tests if find_record(adata, key, "varm")), None)):
        raise InputError(
            f"The run {name!r} has no test of differences in expression.",
            "Combine runs of expression data, and run one from an early release again.",
        )
    keys = sorted(adata.uns[test].get("comparisons", {}).values()) or [test]
    outcomes = {key: outcome_from((find_record(adata, key) or {})["outcome"]) for key in keys}
    names = [outcome.name for outcome in outcomes.values()]
    known = {
        reversed_classes(outcome).name: (key, True)
        for key, outcome in outcomes.items()
        if isinstance(outcome, TwoClasses)
    } | {outcome.name: (key, False) for key, outcome in outcomes.items()}
    chosen = next((known[each] for each in asked if each in known), None)
    if chosen is None and len(keys) > 1:
        raise InputError(
            f"The run {name!r} has {len(keys)} comparisons{f', and none is {examples(asked)}' if asked else ''}: "
            f"{examples(names, 15)}.",
            "Pick one, as in {comparison:{first}}.",
            first=names[0],
        )
    key, is_reversed = chosen or (keys[0], False)
    if not outcomes[key].is_signed:
        raise InputError(
            f"The run {name!r} tests any difference in {outcomes[key].subject!r}, which has no direction to pool.",
            "Run it again with {positive} and {negative}.",
        )
    return key, is_reversed


def _with_new_pathways(cohort: Cohort, adata: AnnData, key: str) -> Cohort:
    """Version 1 has no pathways, nor the design from which to test them, so its model is fitted again."""
    record = find_record(adata, key) or {}
    params = record["params"]
    if "label" in record:
        question = {"label": record["label"], "positive": record["positive"]}
    else:
        contrast = cohort.outcome.name if isinstance(cohort.outcome, Number) else record["contrast"]
        question = {"design": record["design"], "contrast": contrast}
    try:
        with journal(silent=True):
            tl.differential(
                adata,
                **question,
                covariates=list(params.get("covariates", ())),
                batch="none",
                paired=params.get("paired"),
                groups=params.get("groups", "none"),
                n_factors=params.get("n_factors"),
                trend=bool(params.get("trend")),
                layer=record.get("layer"),
            )
            tl.pathways(adata)
    except (ValueError, KeyError) as error:
        cause = getattr(error, "cause", error)
        return replace(cohort, remark=f"An earlier release stored it, and none could be computed: {cause}")
    remark = "An earlier release stored it, so they were computed from its values."
    return replace(cohort, sets=read_sets(adata.uns[PATHWAYS], DIFFERENTIAL), remark=remark)
