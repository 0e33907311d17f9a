"""Taking new samples through the steps that a saved run recorded, up to its selector."""

import logging

import numpy as np
from anndata import AnnData

from .. import get, pp
from .._store.layers import read_layer
from .._store.records import STEP, Record, find_record
from .._support.matrix import Matrix, gene_positions
from .._support.messages import examples
from ._inputs import ALLELES, has_probes, is_genotypes
from ._scale import has_own_scale, needs_log2, require_same_range

_log = logging.getLogger(__name__)

_UNSEEN_ALLELE = "0"  # PLINK's mark for an allele that no sample in the file carries


def replay(new: AnnData, study: AnnData, tested: str | None, scale: str) -> str | None:
    """Make the layer of `new` that corresponds to the study's layer `tested`, and return its name."""
    steps = _steps(study, tested)
    from_probes = any(record.get("model", {}).get("estimator") == "RMA" for record in steps.values())
    wanted, given = _measurement(study, from_probes), _measurement(new, has_probes(new))
    if wanted != given:
        raise ValueError(f"The run was made from {wanted}, and the new samples are {given}. Give {wanted}.")

    layer = None
    if not has_own_scale(new, scale):
        logged = next((key for key in list(steps)[:1] if steps[key][STEP] == "pp.log2"), None)
        steps.pop(logged or "", None)
        layer = _logged_like(new, study, logged, scale)
        if not steps:
            require_same_range(_fitted_genes(new, layer, study), read_layer(study, logged))
    elif is_genotypes(new):
        _count_the_same_alleles(new, study)
    for key, record in steps.items():
        if record[STEP] == "pp.log2":
            pp.log2(new, floor=record["params"]["floor"], layer=layer, key_added=key)
        else:
            pp.apply(new, get.model(study, key), layer=layer, key_added=key)
        layer = key
    return layer


def _steps(study: AnnData, layer: str | None) -> dict[str, Record]:
    """The layers that lead from X to `layer`, in order, with their records."""
    steps: dict[str, Record] = {}
    while layer is not None:
        if layer in steps or (record := find_record(study, layer, "layers")) is None:
            raise ValueError(f"The run's layer {layer!r} was not made by genonorm, so it cannot be repeated.")
        steps, layer = {layer: record} | steps, record.get("layer")
    return steps


def _measurement(adata: AnnData, probes: bool) -> str:
    return "genotypes" if is_genotypes(adata) else "CEL files" if probes else "summarised expression values"


def _logged_like(new: AnnData, study: AnnData, logged: str | None, scale: str) -> str | None:
    linear = scale == "linear"
    if scale == "auto":
        reference = read_layer(study, logged)
        linear = needs_log2(_fitted_genes(new, None, study), reference, study_was_linear=logged is not None)
    if not linear:
        _log.info("The new values are taken as logged already.")
        return None
    floor = study.uns[logged]["params"]["floor"] if logged else 1.0
    _log.info("The new values are taken as linear, so log2 is taken, with a floor of %g.", floor)
    pp.log2(new, floor=floor, key_added="logged")
    return "logged"


def _fitted_genes(new: AnnData, layer: str | None, study: AnnData) -> Matrix:
    return read_layer(new, layer).with_genes(study.var_names)


def _count_the_same_alleles(new: AnnData, study: AnnData) -> None:
    """PLINK counts the allele that is rarer in each file, so two files often count opposite ones."""
    positions = gene_positions(new.var_names, study.var_names)
    fitted, given = study.var[ALLELES].to_numpy(str), new.var[ALLELES].to_numpy(str)[positions]
    same, swapped = (
        ((fitted == alleles) | (fitted == _UNSEEN_ALLELE) | (alleles == _UNSEEN_ALLELE)).all(axis=1)
        for alleles in (given, given[:, ::-1])
    )
    if (others := study.var_names[~same & ~swapped]).size:
        raise ValueError(
            f"The variants {examples(others)} have other alleles than in the run. Put the new genotypes on the "
            "run's strand and genome build."
        )
    if (flipped := positions[~same]).size:
        _log.info("%s variant(s) count the other allele, and are recoded as in the run.", f"{flipped.size:,}")
        flip = np.isin(np.arange(new.n_vars), flipped)
        values, new.X = read_layer(new, None).values, None
        new.X = np.where(flip, 2 - values, values)
