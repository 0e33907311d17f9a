"""Read files and accessions into a new AnnData, samples x genes, with values as stored."""

from ._cel import read_cel
from ._geo import from_geoparse, read_geo
from ._plink import read_plink
from ._sample_sheet import add_samples
from ._symbols import add_symbols
from ._table import read_table

__all__ = ["add_samples", "add_symbols", "from_geoparse", "read_cel", "read_geo", "read_plink", "read_table"]
