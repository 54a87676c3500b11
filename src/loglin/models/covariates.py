"""A fit's predictors as they were read, so that a question can set them to other values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.labels import level_position, number_in
from loglin.core.records import joint_codes
from loglin.core.table import is_in_order
from loglin.io.columns.times import EPOCH, days_in, is_calendar_date

Values = Mapping[str, Any]
"""For each covariate, a value or an array of them. A factor's are positions among its levels."""


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    values: Any
    """One for each fitted row."""
    levels: Sequence[str] | None = None
    """None if it is a number."""
    ordered: bool = False
    is_date: bool = False
    """Whether the values are days since 1970."""
    numbers: Floats | None = None
    """Of each level, if the formula takes the factor as a number too."""
    bands: Factor | None = None
    """The intervals, or two sides of a comparison, by which alone the formula takes a number."""
    band_name: str | None = None
    """The name of their factor in the model."""

    def copied(self) -> "Covariate":
        """A copy that shares no array with the user's data, which can change after a fit."""
        dtype = np.min_scalar_type(-len(self.levels)) if self.levels else np.float64
        return replace(self, values=self.values.astype(dtype))

    @property
    def has_order(self) -> bool:
        return self.levels is None or self.ordered or is_in_order(self.levels)

    def as_data(self, values: Any) -> list[Any]:
        return [v if self.levels is None else self.levels[int(v)] for v in values]

    def label(self, value: float) -> str:
        if self.is_date:
            moment = (EPOCH + timedelta(seconds=round(value * 86_400))).replace(tzinfo=None)
            return moment.isoformat(" ").removesuffix(":00").removesuffix(" 00:00")
        return f"{value:.10g}" if self.levels is None else self.levels[int(value)]

    def typical(self, weights: Floats) -> float:
        """The median, or the most frequent level."""
        if self.levels is None:
            return float(quantiles(self.values, [0.5], weights)[0])
        return int(sums_by(self.values, weights, len(self.levels)).argmax())

    def value_of(self, given: object) -> float:
        """From what a user typed: a label, a number, a date, or the name of an interval."""
        if self.levels is not None:
            return level_position(self.name, self.levels, given)
        if self.bands and isinstance(given, str) and given in self.bands.levels:
            return float(self.values[(self.bands.codes == self.bands.levels.index(given)).argmax()])
        number = number_in(str(int(given) if isinstance(given, bool) else given))
        days = days_in(given) if number is None else None
        if days is not None and math.isfinite(days) and is_calendar_date(given) == self.is_date:
            return days
        if self.is_date:
            raise LoglinError(f"{self.name} needs a date such as 2024-03-31, not {given!r}.")
        if number is None:
            raise LoglinError(f"{self.name} is numeric, so it needs a number, not {given!r}.")
        return number

    def categories(self, most: int) -> Factor | None:
        """Its levels or intervals, or a number's values if there are at most so many."""
        if self.levels is not None:
            return Factor(self.values, self.levels, self.ordered)
        if self.bands or len(np.unique(self.values[: 10 * most])) > most:
            return self.bands
        if len(values := np.unique(self.values)) > most:
            return None
        return Factor(values.searchsorted(self.values), [*map(self.label, values.tolist())], True)


def quantiles(values: Floats | Integers, shares: Any, weights: Floats) -> Floats:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def patterns(
    columns: Sequence[tuple[Integers, int | None]], n_rows: int
) -> tuple[Integers, Integers] | None:
    """Number the combinations of some columns, each given with its number of levels.

    Returns each row's combination and a row of each; or None if they may be nearly all distinct.
    """
    sizes = [size for _, size in columns if size is not None]
    if len(sizes) < len(columns) or math.prod(sizes) > max(n_rows // 4, 64):
        return None
    cells = joint_codes([codes for codes, _ in columns], sizes, n_rows)
    example = np.full(math.prod(sizes), -1)
    example[cells] = np.arange(n_rows)
    return (np.cumsum(example >= 0) - 1)[cells], example[example >= 0]
