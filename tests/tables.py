"""A small table of counts with a known content, and the ways in which tools dress it up."""

import numpy as np
import pandas as pd

SAMPLES = [f"K{number:02}" for number in range(1, 7)]
GENES = [f"QZX{number}" for number in range(1, 31)]
_rng = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    _rng.poisson(_rng.lognormal(5, 1.5, (30, 1)) * _rng.lognormal(0, 0.15, (30, 6))), GENES, SAMPLES
)
STATUS = ["case", "ctrl"] * 3
SHEET = pd.DataFrame({"sample": SAMPLES, "status": STATUS})


def filler(kind, rng, size=30):
    """Cells for a column that is not a sample."""
    return {
        "whole": lambda: rng.integers(200, 90_000, size),
        "real": lambda: rng.normal(0, 3, size).round(3),
        "unit": lambda: rng.random(size).round(5),
        "word": lambda: rng.choice(["P", "A", "M"], size),
        "prose": lambda: [f"made-up protein {number}" for number in range(size)],
        "code": lambda: [f"ENS{number:05}" for number in range(size)],
        "row": lambda: np.arange(1, size + 1),
        "empty": lambda: [""] * size,
        "na": lambda: ["na"] * size,
        "dash": lambda: ["---"] * size,
    }[kind]()


def text(columns, sep="\t"):
    """A table from (heading, cells) pairs."""
    rows = zip(*([heading, *cells] for heading, cells in columns), strict=True)
    return "".join(sep.join(map(str, row)) + "\n" for row in rows)


def laid_out(layout, sep="\t"):
    """A table from a header: ``heading=kind`` gives filler, and headings with {} come once for each sample."""
    rng, columns = np.random.default_rng(1), []
    for part in layout.split("|"):
        for sample in SAMPLES if "{}" in part else [""]:
            for entry in part.split("+"):
                heading, _, kind = entry.replace("{}", sample).partition("=")
                cells = filler(kind, rng) if kind else COUNTS[sample] if sample else GENES
                columns.append((heading, cells))
    return text(columns, sep)


CLEAN = laid_out("gene|{}")


def is_clean(adata):
    return adata.to_df().T.equals(COUNTS.astype(float))
