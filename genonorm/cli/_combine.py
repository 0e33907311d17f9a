"""``genonorm combine``."""

from argparse import Namespace

from .._workflow.combining import combine as combining
from ._arguments import keywords


def combine(options: Namespace) -> str:
    combining.check_folder(options.out, combining.FILES)
    combined = combining.combine(**keywords(options))
    combined.save(options.out)
    return combined.to_string()
