"""What the selector says about a study's design and its kinships, beside its result."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._design.repeats import has_repeats
from .._store.records import describe
from .._store.results.kinships import Recipe
from .._store.samples.design import ObsDesign
from .._store.values.layers import check_key
from .._store.values.lineage import supervision
from .._support.errors import DataWarning
from .._support.levels import group_codes, level_names
from .._support.messages import note, warn
from ..models._selector.confounding import KNOWN_ONLY, Counts
from ..models._selector.design import holds_both
from ..models._selector.gene_test import GeneTest, can_list_genes, least_pvalue
from ..models._selector.training import KinshipSource

_FEWEST_GENES = 100
_LARGEST_PAIR = 4  # larger groups are batches
_FEWEST_PAIRS = 4  # and so are fewer


def warn_if_labels_reused(adata: AnnData, layer: str | None, design: ObsDesign) -> None:
    seen = supervision(adata, layer)
    if seen and seen["method"] == "svd" and adata.obs_names[design.rows].isin(seen["samples"]).any():
        warn(
            f"{describe(layer)} comes from SUQUAN's 'svd' method, fitted on these samples' labels. With "
            "permuted labels, p-values from such a layer are not calibrated, so do not trust this list.",
            "Use method='anchored' with one pass, or pp.quantile_normalize.",
            run_remedy="Choose another {normalization}.",
        )


def point_to_pairs(design: ObsDesign, sources: Sequence[KinshipSource]) -> None:
    """Where every group holds both classes, neither a kinship nor whole folds take the groups out of the genes."""
    if design.pairs is not None or design.is_number:
        return
    groups = [source for source in sources if source.recipe["kind"] == "group"]
    columns = {source.recipe["obs"][0]: group_codes(source.training) for source in groups}
    for name, codes in columns.items():
        if name in design.covariates or not (size := _matched_size(codes, design)):
            continue
        cause = (
            f"Every group of {name!r} holds both cases and controls, but the mixed model does not compare them "
            "within groups, so differences between the groups stay in its genes as noise and can hide true ones."
        )
        if size <= _LARGEST_PAIR and holds_both(codes, design.is_positive).sum() >= _FEWEST_PAIRS:
            warn(cause, "Pass {paired:{column}}.", column=name)
        else:
            note(cause, "To compare within them, pass {paired:{column}}.", column=name)
    for name in dict.fromkeys(design.encoding.names[design.encoding.levels != ""]):
        if 0 < _matched_size(group_codes(level_names(design.covariates[name])), design) <= _LARGEST_PAIR:
            note(
                f"The covariate {name!r} marks matched samples, so the model cannot predict for a new one.",
                "Pass {paired:{column}} instead.",
                column=name,
            )


def kinship_of_repeats(adata: AnnData, design: ObsDesign, recipes: Sequence[Recipe]) -> list[Recipe]:
    """One more kinship, if samples share a group and a class. Those of one pair already share its effect."""
    name, codes = design.groups_column, design.groups
    if name in (None, design.paired_column) or codes is None or not has_repeats(codes):
        return []
    if any(name in recipe.get("obs", ()) for recipe in recipes):
        return []
    note(f"Samples that share their {name!r} are given a kinship, so that they are no independent evidence.")
    key = f"kinship_{name}".replace("/", "_")
    check_key(adata, key, slot="obsp")
    return [{"key": key, "kind": "group", "obs": np.array([name])}]


def _matched_size(codes: np.ndarray, design: ObsDesign) -> float:
    """The groups' mean size if all hold both classes, and else 0. Some samples may have lost their partner."""
    sizes, both = np.bincount(codes), holds_both(codes, design.is_positive)
    matched = both.sum() > 1 and both[sizes > 1].all() and 2 * sizes[both].sum() > len(codes)
    return float(sizes[both].mean()) if matched else 0.0


def describe_correction(test: GeneTest, sources: Sequence[KinshipSource]) -> None:
    genes = test.null.cohort.genes
    for term, source in zip(test.null.terms, sources, strict=True):
        if term.unused:
            note(f"The kinship {source.recipe['key']!r} has a weight of 0, so it changes no test.")
        elif source.from_x and len(genes.varying) < _FEWEST_GENES:
            _say_few_genes(len(genes.varying), test.counts)
    if test.null.corrects and not test.confounded:
        note(str(test.counts))


def _say_few_genes(count: int, counts: Counts) -> None:
    message = DataWarning(
        f"The kinship is built from only {count} genes, so each is tested against a kinship that holds much of "
        "its own signal, and true genes can be lost.",
        "Build the kinship from known confounders (tl.kinship with kind='group' or 'rbf') or from control genes "
        "(mask_var).",
        run_remedy=KNOWN_ONLY + ".",
    )
    if counts.corrected < counts.uncorrected:
        warn(message)
    else:
        note(message)


def warn_if_too_few_samples(test: GeneTest, design: ObsDesign) -> None:
    n, q = design.matrix.shape
    if not can_list_genes(n, len(test.null.cohort.genes.varying), q, number=design.is_number):
        least = least_pvalue(n, q, design.is_number)
        warn(
            f"With {n} samples in this design the score test can hardly give a p-value below {least:.2g}, "
            "however large a gene's difference, so an empty list beyond the kinship says nothing.",
            "Use tl.differential, which is made for small studies.",
            run_remedy="Read the genes that differ, whose test is made for small studies.",
        )
