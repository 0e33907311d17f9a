"""The largest inputs accepted. Each limit is raised through its environment variable."""

import os
from dataclasses import dataclass

from .errors import TooLargeError


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        setting = os.environ.get(self.variable)
        try:
            return int(float(setting)) if setting else self.default
        except (ValueError, OverflowError):
            raise ValueError(f"{self.variable}={setting!r} is not a number of {self.unit}.") from None

    def check(self, size: int, what: object) -> None:
        """Refuse `what`, a file or a matrix, if its size is past the limit."""
        if size > self.value:
            raise TooLargeError(
                f"{what} is too large: at least {size:,} {self.unit}, and the limit is {self.value:,}.",
                "If it is what you meant to load, raise the limit with {variable}.",
                size=size,
                limit=self.value,
                variable=self.variable,
            )


FILE_BYTES = Limit("GENONORM_MAX_FILE_BYTES", 64 * 10**9, "bytes")
DECOMPRESSED_BYTES = Limit("GENONORM_MAX_DECOMPRESSED_BYTES", 8 * 10**9, "bytes once decompressed")
MATRIX_VALUES = Limit("GENONORM_MAX_MATRIX_VALUES", 2 * 10**9, "values")
# Several scans are in memory at once. The largest real ones, exon arrays as text, hold under 200 MB.
CEL_BYTES = Limit("GENONORM_MAX_CEL_BYTES", 5 * 10**8, "bytes")
