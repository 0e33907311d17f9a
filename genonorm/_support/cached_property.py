"""A cached property that lets threads work on different objects at once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class once(Generic[Value]):
    """Python 3.11's `cached_property` holds one lock for all objects, so that folds would wait for each other."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, _: type | None = None) -> Value:
        if instance is None:  # asked of the class, as documentation tools do
            return self  # type: ignore[return-value]
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value
