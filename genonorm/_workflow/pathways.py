"""A run's gene names and pathways. Where there can be none, the genes stand and one line says why."""

from contextlib import suppress
from dataclasses import replace

from anndata import AnnData

from .. import io, tl
from .._annotation.gene_names import UnknownGenesError
from .._annotation.matching import NoPathwaysError
from .._store.runs import DIFFERENTIAL, SURVIVAL, read_run, store_run
from .._store.values.genes import is_genotypes
from .._support.errors import Explained
from .._support.messages import spelled, stage
from .study import Study


def name_genes(adata: AnnData, species: str | None) -> None:
    if not is_genotypes(adata):
        with suppress(UnknownGenesError):
            io.add_symbols(adata, species=species)


def find_pathways(study: Study) -> None:
    adata, settings, run = study.adata, study.settings, read_run(study.adata)
    if settings.pathways is None or not (
        keys := [key for key in run.tests if key in (DIFFERENTIAL, SURVIVAL)]
    ):
        return
    stage("Testing the pathways")
    try:
        tl.pathways(adata, keys[0], sets=settings.pathways, species=settings.species)
    except UnknownGenesError as error:
        remedy = "For probes, pass {annotate}; for another species, a GMT file in its own ids as {pathways}."
        store_run(adata, replace(run, no_pathways=spelled(Explained(error.cause, remedy))))
    except NoPathwaysError as error:
        store_run(adata, replace(run, no_pathways=error.cause))
