"""Where a fit's data came from."""

import math
from dataclasses import dataclass

from loglin.core.errors import LoglinError
from loglin.core.words import amount, counted
from loglin.io.counts import Counts
from loglin.io.tidy.count_column import explaining_guess
from loglin.survey.weighted_table import DesignFacts, WeightedTable


@dataclass(frozen=True)
class Origin:
    name: str | None
    count_column: str | None
    summed_over: tuple[str, ...]
    has_sample_size: bool
    """False for shares and weights."""
    notes: tuple[str, ...]
    survey: DesignFacts | None = None

    @classmethod
    def of(cls, counts: Counts, *notes: str) -> "Origin":
        survey = counts.counts._facts if isinstance(counts.counts, WeightedTable) else None
        about = counts.name, counts.count_column, counts.summed_over, counts.has_sample_size
        return cls(*about, (*counts.notes, *notes), survey)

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
                    "can be tested. Give sampling weights as survey=, or the sample size of shares "
                    "as total=."
                )

    def require_likelihood(self, purpose: str, instead: str) -> None:
        """Refuse what takes the data for independent draws, unless they are."""
        self.require_sample_size()
        if self.survey:
            raise LoglinError(f"{purpose} assumes a simple sample, and this is a survey. {instead}")


def represented(n_records: float, population: float) -> str:
    """A survey's size, in words."""
    rounded = round(population) if population >= 1000 else population
    return f"{counted(n_records, 'record')}, which stand for {amount(rounded)}"
