"""Gene sets in the GMT format: on each line a name, a description and the genes, with tabs between them."""

import io
import json
import re
from pathlib import Path

from .._support.errors import InputError
from .streams import open_bytes, read_lines

_WEIGHT = re.compile(r",[0-9.]+(?=\s|$)")  # Enrichr writes "TP53,1.0"
_LAYOUT = "Each line of a GMT file has a name, a description and then genes, with tabs between them."


def read_gmt(path: Path) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "replace")
        for number, line in enumerate(read_lines(text, path), 1):
            head = line.split("\t", 2)
            name, cells = head[0].strip().strip('"'), _WEIGHT.sub("", "".join(head[2:])).replace('"', "")
            genes = [gene for cell in cells.split("\t") if (gene := cell.strip())]
            if line.isspace() or line.startswith("#"):
                continue
            if "\0" in line:
                fault = "is not text"
            elif len(head) == 1:
                fault = "has no tabs"
            elif not name or not genes:
                fault = "has no genes" if name else "has no name"
            elif sets.setdefault(name, genes) != genes:
                fault = f"repeats the name {name!r} with other genes"
            else:
                continue
            raise InputError(f"In {path}, line {number} {fault}.", _LAYOUT)
    if not sets:
        raise InputError(f"{path} holds no gene set.", _LAYOUT)
    return sets
