"""Both linear tests of a design on a layer, and what there is to say about them."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from .._design.linear_designs import LinearDesign
from .._design.outcomes import Survival
from .._numerics.blocks import Blocks
from .._numerics.linear.analysis import Analysis, analyze
from .._store.fingerprints import fingerprint
from .._store.records import new_record
from .._store.results.linear_fits import Findings, findings_of, observations
from .._store.results.signals import gene_symbols
from .._store.values.genes import EXPRESSED
from .._store.values.lineage import read_prepared, testable_genes
from .._store.values.log_layers import library_sizes, require_logged, require_untouched
from .._support.errors import InputError
from .._support.messages import examples, note, warn
from .._support.parallel import serial_blas
from .._support.parameters import require_count

_NEGATIVE = -0.1  # a correlation of repeats that is more than rounding
_MOSTLY = 0.8


def linear_tests(
    adata: AnnData, step: str, design: LinearDesign, layer: str | None, params: dict[str, Any]
) -> tuple[Analysis, list[Findings]]:
    """`params` are the step's options, for its record."""
    rows, n_factors = design.plan.rows, params["n_factors"]
    if n_factors is not None:
        require_count("n_factors", n_factors, least=0)
    require_untouched(adata, layer)
    scale = require_logged(adata, layer)
    values = read_prepared(adata, layer).values
    if not (genes := np.flatnonzero(testable_genes(adata, layer, rows))).size:
        raise InputError(
            "No gene is expressed and varies over these samples.", "Check the layer and the samples."
        )
    blocks, libraries = observations(values, rows, genes, design.units, library_sizes(adata, layer))
    if (trend := params.get("trend", False)) is None and (trend := libraries is None and scale.has_trend):
        cause = "The values look like RNA-seq, so a gene's expected variance depends on its mean expression."
        note(cause, "To prevent it, pass {trend:False}.")
    with serial_blas():
        analysis = analyze(
            blocks,
            design.model,
            design.contrasts,
            groups=design.groups,
            libraries=libraries,
            trend=trend,
            shrink=scale.kind != "zscores",
            n_factors=n_factors,
        )
    is_shown = not isinstance(design.plan.outcome, Survival)  # whose first test is the Cox model
    if libraries is not None and analysis.is_weighted and is_shown:
        _explain_weights(analysis, libraries, is_filtered=EXPRESSED in adata.var)
    if (analysis.fit.present < len(blocks.rows)).any():
        _explain_blanks(adata, design, analysis, Blocks(values, rows, genes))
    if is_shown:
        _explain_variances(design, analysis)
    if analysis.factors is not None and n_factors is None:
        found = "No hidden factor was found."
        if count := len(analysis.factors.shares):
            share = analysis.factors.label_share
            found = f"{count} hidden factor(s) were found, and explain {share:.0%} of what is tested."
        note(found, "To set their number, pass {n_factors}.")
    columns = [*design.columns, params.get("paired"), params["groups"]]
    record = new_record(
        step,
        layer=layer,
        samples=adata.obs_names[rows],
        params=params | {"trend": bool(trend)},
        read=fingerprint(adata, [layer], columns, rows=rows),
        **{role: names for role, names in design.batches.items() if role != "fitted"},
    )
    return analysis, findings_of(design, analysis, record)


def _explain_weights(analysis: Analysis, libraries: np.ndarray, *, is_filtered: bool) -> None:
    note("The values come from counts, so each is weighted by its precision.")
    scarce = np.mean(analysis.fit.mean + np.log2(libraries / 1e6).mean() < 1)
    if not is_filtered and scarce > 0.1:
        warn(
            f"{scarce:.0%} of the genes have under two reads in a typical sample, which distorts the "
            "weights and the shrinking of variances.",
            "Run pp.filter_counts before pp.log_cpm.",
        )


def _explain_blanks(adata: AnnData, design: LinearDesign, analysis: Analysis, blocks: Blocks) -> None:
    if analysis.limit is not None:
        note(
            "The missing values are faint ones, and their number goes with what is compared. So that this does not "
            f"pass for a difference, every sample's values under {analysis.limit:.3g} are taken as missing."
        )
    if (classes := design.plan.classes) is None:
        return
    members = classes.codes == np.arange(len(classes.categories))[:, None]
    shares = blocks.join(partial(_share_present, members))
    for name, own in zip(classes.categories, shares, strict=True):
        if (absent := blocks.genes[(own == 0) & (shares.max(axis=0) >= _MOSTLY)]).size:
            names = gene_symbols(adata, list(adata.var_names[absent]))
            note(
                f"{len(absent):,} gene(s) are missing in every sample of {name!r} and measured in another class. "
                f"They cannot be tested for it, yet may differ most of all: {examples(names, 20)}."
            )


def _share_present(members: np.ndarray, block: np.ndarray) -> np.ndarray:
    return members / members.sum(axis=1, keepdims=True) @ ~np.isnan(block)


def _explain_variances(design: LinearDesign, analysis: Analysis) -> None:
    asked = zip((design.plan.main, *design.plan.parts), analysis.tests, strict=True)
    if guarded := [each.outcome.name for each, tests in asked if tests.plain.is_guarded]:
        note(
            f"A few samples, or noisier ones, carry {examples(guarded, 3)}. So each gene's p-value and interval also "
            "allow for the spread of those very samples, and are more cautious than limma's."
        )
    if (correlation := analysis.model.correlation) is None:
        return
    if correlation < _NEGATIVE:
        warn(
            f"Repeated samples have a correlation of {correlation:.2f}. That is unlikely to be real, "
            "and allowing for it makes a comparison between their groups less strict.",
            "Check that the groups are patients or batches. If they are few, compare with a run without them.",
        )
    else:
        note(f"Repeated samples have a correlation of {correlation:.2f}, which the tests allow for.")
