"""Newey and West's errors for a series in row order, whose nearby rows may be correlated.

The scores of rows k apart are multiplied with Bartlett's weight, 1 − k/(lag + 1).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.errors import LoglinError
from loglin.core.system.memory import require_room
from loglin.core.words import counted
from loglin.covariance.base import Dependence
from loglin.covariance.sandwich import Sandwich
from loglin.covariance.solution import Solution
from loglin.design.matrices import Matrix

# The scores sum to 0, so a lag beyond this share of the series cancels much of their variance.
_LONG_LAG = 0.2


@dataclass(frozen=True, eq=False)
class NeweyWest(Sandwich):
    lag: int = 0
    times: Integers = field(kw_only=True)
    """Each row's place in the series, from 0. A row that was left out leaves a gap."""

    @classmethod
    def is_asked_for(cls, options: Mapping[str, Any]) -> bool:
        return options.get("hac") is not None

    @classmethod
    def check(cls, options: Mapping[str, Any]) -> None:
        lag = options["hac"]
        if isinstance(lag, bool) or not isinstance(lag, int | np.integer) or lag < 0:
            raise LoglinError(f"hac must be a lag in rows: a whole number, 0 or more, not {lag!r}.")
        rivals = {
            "cluster=": bool(options.get("cluster")),
            "survey=": options.get("survey") is not None,
            "robust=False": options.get("robust") is False,
        }
        for rival in filter(rivals.get, rivals):
            raise LoglinError(f"hac= and {rival} each set the errors. Give only one.")

    @classmethod
    def of(cls, solution: Solution, dependence: Dependence) -> Self:
        lag, times = int(dependence.options["hac"]), np.flatnonzero(dependence.is_fitted)
        if solution.frequency is not None and (solution.frequency != 1).any():
            raise LoglinError(
                "hac= needs one row for each time, and weights= repeats rows. Add up each time's "
                "events, with exposure= or trials=, or give the period as cluster=."
            )
        if lag >= len(times):
            raise LoglinError(
                f"The lag is {lag:,}, and there are only {counted(len(times), 'row')}. "
                "Give hac= the distance beyond which rows are no longer correlated."
            )
        return cls(solution, lag=lag, times=times - times[0])

    @property
    def description(self) -> str:
        return f"Newey-West, in row order (lag {self.lag:,})"

    @property
    def notes(self) -> list[str]:
        notes = []
        if n_gaps := int(self.times[-1]) + 1 - len(self.times):
            notes.append(f"The lag counts the {counted(n_gaps, 'row')} left out within the series.")
        if self.lag > _LONG_LAG * len(self.times):
            notes.append(
                f"The lag is over {_LONG_LAG:.0%} of the series, so the errors may be too small."
            )
        return notes

    @property
    def units(self) -> Integers:
        return self.times

    def partners(self, sums: Matrix) -> Matrix:
        n, offsets = sums.shape[0], np.arange(-self.lag, self.lag + 1)
        weights = 1 - np.abs(offsets) / (self.lag + 1)
        if isinstance(sums, np.ndarray):
            columns = sums.reshape(n, -1).T
            smoothed = [np.convolve(column, weights)[self.lag : self.lag + n] for column in columns]
            return np.transpose(smoothed).reshape(sums.shape)
        from scipy import sparse

        require_room(3 * len(offsets) * (n + sums.nnz), f"hac={self.lag}", "Use a shorter lag.")
        return sparse.diags_array(list(weights), offsets=offsets, shape=(n, n)).tocsr() @ sums

    @cached_property
    def meat(self) -> Floats:
        design, root = self.solution.design, self.solution.root
        # One direction at a time, since all rows' scores together would be as large as X.
        paired = [design.transposed(self.paired_scores(design.times(beta))) for beta in root.T]
        return np.reshape(paired, root.T.shape) @ root
