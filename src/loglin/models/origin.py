"""Where a fit's data came from."""

import math
from dataclasses import dataclass

from loglin.core.errors import LoglinError
from loglin.io.counts import Counts
from loglin.io.tidy.count_column import explaining_guess


@dataclass(frozen=True)
class Origin:
    name: str | None
    count_column: str | None
    summed_over: tuple[str, ...]
    has_sample_size: bool
    """False for shares and weights."""
    notes: tuple[str, ...]

    @classmethod
    def of(cls, counts: Counts, *notes: str) -> "Origin":
        all_notes = (*counts.notes, *notes)
        return cls(
            counts.name, counts.count_column, counts.summed_over, counts.has_sample_size, all_notes
        )

    @property
    def error_scale(self) -> float:
        """What every standard error is multiplied by: 1, or NaN without a sample size."""
        return 1.0 if self.has_sample_size else math.nan

    def require_sample_size(self) -> None:
        if not self.has_sample_size:
            which = f"The values of {self.count_column}" if self.count_column else "The counts"
            with explaining_guess(self.count_column, self.notes):
                raise LoglinError(
                    f"{which} are not whole numbers, so they are shares or weights, and nothing "
                    "can be tested. Give the sample size as total=."
                )
