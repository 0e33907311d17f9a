"""The two classes that a label compares, in the user's own column and class names."""

from collections import Counter
from dataclasses import dataclass

from anndata import AnnData

from ..._support.levels import level_names
from ..._support.messages import examples
from .labels import read_label

POOLED = "label_source"  # uns entry: the two-class "label" that pp.set_label made, and its source "column"


@dataclass(frozen=True)
class Phenotype:
    label: str  # the obs column with two classes
    column: str  # the column that the user named
    positive: str
    negative: str
    n_positive: int
    n_negative: int
    other_classes: dict[str, int]
    n_unlabelled: int

    @property
    def left_out(self) -> str:
        parts = []
        if self.other_classes:
            parts.append(
                f"{sum(self.other_classes.values()):,} of another class ({examples(self.other_classes)})"
            )
        if self.n_unlabelled:
            parts.append(f"{self.n_unlabelled:,} without a label")
        return " and ".join(parts)

    def __str__(self) -> str:
        return (
            f"{self.column}: {self.n_positive:,} cases ({self.positive}) against {self.n_negative:,} controls "
            f"({self.negative})" + (f"; left out, {self.left_out}" if self.left_out else "")
        )


def users_column(adata: AnnData, label: str) -> str:
    pooled = adata.uns.get(POOLED, {})
    return pooled["column"] if pooled.get("label") == label and pooled["column"] in adata.obs else label


def read_phenotype(adata: AnnData, label: str | None = None, positive: str | None = None) -> Phenotype:
    found = read_label(adata, label, positive)
    column, levels = users_column(adata, found.column), level_names(adata.obs[found.column])
    others = Counter(level_names(adata.obs[column])[levels == ""])
    n_unlabelled, n_positive = others.pop("", 0), int(found.is_positive.sum())
    negative = levels[found.rows[~found.is_positive][0]]
    n_negative = len(found.rows) - n_positive
    return Phenotype(
        found.column, column, found.positive, negative, n_positive, n_negative, others, n_unlabelled
    )
