"""Reading times and events from obs."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from ..._design.follow_up import FollowUp, follow_up_from
from ..._support.columns import column
from ..._support.errors import InputError


def read_follow_up(adata: AnnData, time: str | None, event: str | None, event_value: Any = None) -> FollowUp:
    if not isinstance(time, str) or not isinstance(event, str):
        raise InputError(
            "Survival needs both a time and an event.", "Name their columns with {time} and {event}."
        )
    return follow_up_from(column(adata.obs, time), column(adata.obs, event), event_value)


def stored_follow_up(adata: AnnData, outcome: Mapping[str, Any]) -> FollowUp:
    """As a step read it, whose record has this outcome. What that step said of it is not said again."""
    time, event = (column(adata.obs, outcome[name]) for name in ("time", "event"))
    return follow_up_from(time, event, outcome["event_value"], quiet=True)
