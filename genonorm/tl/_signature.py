"""The step that fits a classifier or a risk score for use on other cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.batch_terms import batches_of
from .._design.follow_up import FollowUp
from .._numerics.replicates import joined
from .._store.fingerprints import fingerprint
from .._store.records import describe, new_record
from .._store.samples.labels import (
    Label,
    read_follow_up,
    read_groups,
    read_label,
    training_rows,
    users_column,
)
from .._store.samples.repeats import groups_to_use
from .._store.studies import gene_symbols, informative_genes
from .._store.values.layers import check_key, store
from .._store.values.lineage import made_by, read_prepared, supervision
from .._store.values.log_layers import history, library_sizes
from .._support.columns import column, find_column
from .._support.errors import InputError
from .._support.levels import level_names
from .._support.matrix import Matrix
from .._support.parameters import Seed, as_seed
from ..models import PrognosticSignature, Signature


def signature(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    time: str | None = None,
    event: str | None = None,
    event_value: Any = None,
    normalization: str = "suquan",
    study: str | None = None,
    batch: str | Sequence[str] | None = None,
    groups: str | ArrayLike | None = None,
    paired: str | None = None,
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    key_added: str = "signature",
    copy: bool = False,
) -> AnnData | None:
    """Fit a frozen normalisation and a ridge model on all genes, to score other cohorts with.

    The model is logistic for two classes, and Cox's for a time to an event. Its AUC or concordance is
    cross-validated, with all that depends on the outcome fitted inside the fold. Where the depth of count libraries
    follows the outcome, they are first thinned to one depth. Take the model with :func:`genonorm.get.model`, for
    :func:`predict` or :func:`genonorm.evaluate.validate`.

    Parameters
    ----------
    adata
        Samples by genes. Genes that are constant, or false in ``var["expressed"]``, are left out.
        ``var["symbol"]`` lets the signature find its genes on other platforms.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``. A sample with a
        missing label is not fitted on.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1.
    time, event, event_value
        In place of `label`, for a :class:`~genonorm.models.PrognosticSignature`: see :func:`survival`.
    normalization, rng
        See :class:`~genonorm.models.Signature`. SUQUAN needs classes, so survival takes the median target.
    study
        The obs column that names each sample's study, as :func:`genonorm.pp.merge_studies` writes it. Each study
        is standardised by itself and weighs the same, and the AUC is that of each study left out.
    batch
        Obs columns that must earn nothing: they are fitted beside the genes, and held-out samples are compared
        within them. A recorded batch that is tied to the outcome is one too. ``"none"`` takes none.
    groups, paired
        Obs columns, such as the patient, whose samples stay in one fold.
    train
        A boolean obs column or a mask: fit on these samples only.
    layer
        The layer to read, on a log scale and from before SUQUAN; `None` is X.
    key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``uns[key_added]``, with the fitted model and its ``"cv_auc"``, which is NaN if a
    class has fewer than five samples or groups; and ``obsm[key_added]``, whose column ``held_out`` is each
    sample's probability from the fold that left it out. For survival those are ``"cv_concordance"``, which needs
    five events, and a risk score.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.signature(adata)
    >>> gn.get.model(adata, "signature").cv_auc_ > 0.85
    True
    """
    matrix = read_prepared(adata, layer)
    check_key(adata, key_added, slot="obsm")
    if key_added in adata.obsm and key_added not in adata.uns:
        raise InputError(
            f"obsm[{key_added!r}] is yours, not an earlier signature.", "Choose another {key_added}."
        )
    outcome = (
        _two_classes(adata, label, positive, train)
        if time is None and event is None
        else _time_to_event(adata, label, read_follow_up(adata, time, event, event_value), train)
    )
    rows = outcome.rows
    if (seen := supervision(adata, layer)) and adata.obs_names[rows].isin(seen["samples"]).any():
        raise InputError(
            f"{describe(layer)} comes from a SUQUAN fit that saw these labels, so a cross-validated AUC would leak.",
            "Pass the layer from before SUQUAN: the signature fits its own normalisation.",
        )
    matrix = matrix if len(rows) == adata.n_obs else matrix.take(rows)
    values = matrix.in_memory("Or name fewer samples with train=.").values
    genes = informative_genes(adata, layer, rows, values)
    batches, batch_levels = _batches(adata.obs.iloc[rows], batch, outcome.columns, study)
    groups = groups_to_use(adata, groups, outcome.columns, layer, paired)
    codings = [read_groups(adata, each, rows) for each in (groups, paired)]
    units = [codes for codes in codings if codes is not None]

    values = values if genes.all() else values.compress(genes, axis=1)
    model: Any = Signature(normalization, rng=as_seed(rng))
    if outcome.is_survival:
        model = PrognosticSignature("median" if normalization == "suquan" else normalization, rng=model.rng)
    held_out = np.full(adata.n_obs, np.nan)
    held_out[rows] = model.fit_held_out(
        Matrix(values, adata.obs_names[rows], adata.var_names[genes]),
        **outcome.arguments,
        groups=joined(units) if units else None,
        study=None if study is None else column(adata.obs, study).iloc[rows],
        batch=batch_levels,
        depths=_depths(adata, layer, rows),
        symbols=gene_symbols(adata)[genes],
    )
    model.provenance = {"layer": layer} | outcome.provenance
    study, groups, paired = (find_column(adata.obs, name) for name in (study, groups, paired))
    params = {"normalization": model.normalization, "study": study, "groups": groups, "paired": paired}
    record = new_record(
        "tl.signature",
        layer=layer,
        samples=adata.obs_names[rows],
        params=params | {"batch": np.array(batches, str)},
        read=fingerprint(adata, [layer], [*outcome.columns, study, groups, paired, *batches], rows=rows),
        model=model.to_state(),
        **outcome.entries,
        **({"cv_concordance": model.cv_concordance_} if outcome.is_survival else {"cv_auc": model.cv_auc_}),
    )
    table = pd.DataFrame({"held_out": held_out}, index=adata.obs_names)
    return store(adata, "obsm", key_added, table, record, copy=copy)


@dataclass(frozen=True)
class _Outcome:
    rows: np.ndarray
    columns: list[str]  # of obs
    arguments: dict[str, Any]  # of the model's fit
    provenance: dict[str, Any]
    entries: dict[str, Any]  # of the record
    is_survival: bool = False


def _two_classes(adata: AnnData, label: str | None, positive: Any, train: Any) -> _Outcome:
    found = read_label(adata, label, positive, train)
    classes = _classes(adata, found)
    return _Outcome(
        found.rows,
        [found.column],
        {"y": classes[found.is_positive.astype(int)], "positive": classes[1]},
        {"label": users_column(adata, found.column), "positive": found.positive},
        {"label": found.column, "positive": found.positive},
    )


def _time_to_event(adata: AnnData, label: str | None, follow_up: FollowUp, train: Any) -> _Outcome:
    if label is not None:
        raise InputError(
            "A signature is fitted to classes or to survival.", "Leave out {label}, or {time} and {event}."
        )
    follow_up = follow_up.take(np.isin(follow_up.rows, training_rows(adata, train)))
    outcome = follow_up.outcome
    return _Outcome(
        follow_up.rows,
        [outcome.time, outcome.event],
        {"y": np.c_[follow_up.times, follow_up.events]},
        {"time": outcome.time, "event": outcome.event, "event_value": outcome.event_value},
        {"outcome": outcome.as_record()},
        is_survival=True,
    )


def _batches(
    obs: pd.DataFrame, batch: str | Sequence[str] | None, outcome: list[str], study: str | None
) -> tuple[list[str], np.ndarray | None]:
    """Their columns, and each sample's combination of them. A blank is one more batch."""
    known = [] if study is None else [str(column(obs, study).name)]
    found = {each.column: each.levels for each in batches_of(obs, batch, outcome, known)}
    return list(found), pd.MultiIndex.from_arrays(list(found.values())).factorize()[0] if found else None


def _depths(adata: AnnData, layer: str | None, rows: np.ndarray) -> np.ndarray | None:
    steps = list(history(adata, layer).values())
    libraries = library_sizes(adata, layer) if steps and made_by(steps[-1]) == "pp.log_cpm" else None
    return None if libraries is None else libraries[rows]


def _classes(adata: AnnData, phenotype: Label) -> np.ndarray:
    """The control and the case, as the column holds them; as text if scikit-learn would take them for amounts."""
    first = [phenotype.rows[np.argmax(phenotype.is_positive == side)] for side in (False, True)]
    values = adata.obs[phenotype.column].iloc[first]
    classes = np.array(values.tolist())
    usable = classes.dtype.kind in "biu" or (classes.dtype.kind == "f" and not (classes % 1).any())
    return classes if usable else level_names(values)
