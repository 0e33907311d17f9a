"""The step that fits a classifier or a risk score for use on other cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.batches import batches_of
from .._design.repeats import split
from .._numerics.replicates import joined
from .._store.fingerprints import fingerprint
from .._store.records import Record, describe, new_record
from .._store.samples.labels import Label, read_follow_up, read_groups, read_label, training_rows
from .._store.samples.repeats import groups_to_use
from .._store.studies import gene_symbols
from .._store.values.layers import check_key, placed, store
from .._store.values.lineage import made_by, read_prepared, supervision, testable_genes
from .._store.values.log_layers import history, library_sizes
from .._support.columns import column, column_names, find_column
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
    model: Any = Signature(normalization, rng=as_seed(rng))
    if time is None and event is None:
        found = read_label(adata, label, positive, train)
        rows, columns, classes = found.rows, [found.column], _classes(adata, found)
        outcome = {"y": classes[found.is_positive.astype(int)], "positive": classes[1]}
        entries: Record = {"label": found.column, "positive": found.positive}
        provenance, accuracy = entries | {"label": found.source}, "cv_auc"
    elif label is None:
        model = PrognosticSignature("median" if normalization == "suquan" else normalization, rng=model.rng)
        follow_up = read_follow_up(adata, time, event, event_value).among(training_rows(adata, train))
        rows, columns = follow_up.rows, [follow_up.outcome.time, follow_up.outcome.event]
        outcome = {"y": np.c_[follow_up.times, follow_up.events]}
        entries, accuracy = {"outcome": follow_up.outcome.as_record()}, "cv_concordance"
        provenance = {name: entries["outcome"][name] for name in ("time", "event", "event_value")}
    else:
        cause = "A signature is fitted to classes or to survival."
        raise InputError(cause, "Leave out {label}, or {time} and {event}.")
    if (seen := supervision(adata, layer)) and adata.obs_names[rows].isin(seen["samples"]).any():
        raise InputError(
            f"{describe(layer)} comes from a SUQUAN fit that saw these labels, so a cross-validated AUC would leak.",
            "Pass the layer from before SUQUAN: the signature fits its own normalisation.",
        )
    matrix = matrix if len(rows) == adata.n_obs else matrix.take(rows)
    values = matrix.in_memory("Or name fewer samples with train=.").values
    genes = testable_genes(adata, layer, rows) & (np.fmin.reduce(values) < np.fmax.reduce(values))
    if genes.sum() < 2:
        raise InputError(
            f"{genes.sum()} of the {adata.n_vars:,} genes are expressed and vary, and at least two must.",
            "Check the layer, and var['expressed'].",
        )
    obs = adata.obs.iloc[rows]
    batches = batches_of(obs, batch, obs[columns], obs[column_names(obs, study)])
    groups = groups_to_use(adata, groups, columns, layer, paired)
    units = [codes for each in (groups, paired) if (codes := read_groups(adata, each, rows)) is not None]

    values = values if genes.all() else values.compress(genes, axis=1)
    held_out = model.fit_held_out(
        Matrix(values, obs.index, adata.var_names[genes]),
        **outcome,
        groups=joined(units) if units else None,
        study=None if study is None else column(obs, study),
        batch=split(*(each.levels for each in batches)) if batches else None,
        depths=_depths(adata, layer, rows),
        symbols=gene_symbols(adata)[genes],
    )
    model.provenance = {"layer": layer} | provenance
    named = {"study": study, "groups": groups, "paired": paired}
    named = {option: find_column(obs, name) for option, name in named.items()}
    fitted = [each.column for each in batches]
    record = new_record(
        "tl.signature",
        layer=layer,
        samples=obs.index,
        params=named | {"normalization": model.normalization, "batch": np.array(fitted, str)},
        read=fingerprint(adata, [layer], [*columns, *named.values(), *fitted], rows=rows),
        model=model.to_state(),
        **entries | {accuracy: getattr(model, f"{accuracy}_")},
    )
    table = pd.DataFrame({"held_out": placed(held_out, rows, adata.n_obs)}, index=adata.obs_names)
    return store(adata, "obsm", key_added, table, record, copy=copy)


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
