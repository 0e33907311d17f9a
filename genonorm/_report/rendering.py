"""HTML from the templates, in which every user's text stays text."""

from functools import cache
from typing import Any

import jinja2

from .words import counted


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "thousands": "{:,}".format}
    return templates


def render(template: str, **fields: Any) -> str:
    return _templates().get_template(template).render(**fields)
