"""What raking does to a design: new weights, and errors free of what the margins explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.records import Records
from loglin.core.words import listing
from loglin.design.equations import Cholesky
from loglin.design.matrices import Matrix, dense, from_entries, side_by_side

if TYPE_CHECKING:
    from loglin.survey.sampling import Totals


@dataclass(frozen=True, eq=False)
class Calibration:
    """A regression on the raking variables in the weights before raking (Deville and Särndal)."""

    margins: Sequence[tuple[Integers, int]]
    """Each row's cell of each margin, and how many cells that has."""
    before: Floats
    knows_total: bool

    def explained(
        self, totals: "Totals", unit: Integers, n_units: int, weights: Floats
    ) -> tuple[Matrix, Floats]:
        """The units' totals of the regressors, and the slopes of z on them."""

        def by(groups: Integers, size: int, values: Floats) -> Matrix:
            return side_by_side(
                [from_entries(groups, cells, values, (size, n)) for cells, n in self.margins]
            )

        gram = np.vstack([dense(by(cells, n, self.before)) for cells, n in self.margins])
        moments = np.vstack([dense(totals(cells, n, self.before)) for cells, n in self.margins])
        known, slopes = by(unit, n_units, weights), Cholesky(gram).solve(moments)
        if self.knows_total:
            return known, slopes
        # Raking to shares leaves the population's size an estimate, whose error comes back.
        means = dense(totals(np.zeros_like(unit), 1, weights)) / weights.sum()
        sizes = sums_by(unit, self.before, n_units)[:, None]
        return side_by_side([known, sizes]), np.vstack([slopes, -means])


@dataclass(frozen=True, eq=False)
class Adjustments:
    """A raking, kept by the cells of its variables so that it applies to rows in any order."""

    margins: Sequence[tuple[str, ...]]
    cells: Records
    """Those that occur, with their weight before raking."""
    multipliers: Floats
    """Of each cell's weights: a row for the full sample, then one for each replicate."""
    knows_total: bool

    @property
    def variables(self) -> tuple[str, ...]:
        return self.cells.variables

    def cells_of(self, factors: Mapping[str, Factor], weights: Floats) -> Integers:
        """Each row's cell, or −1 if it was not raked. Refuses other data than were raked."""
        cells, codes = self.cells, {}
        for name, labels in cells.levels.items():
            known = {label: at for at, label in enumerate(labels)}
            lookup = np.array([*(known.get(own, len(labels)) for own in factors[name].levels), -1])
            codes[name] = np.r_[cells.codes[name], lookup[factors[name].codes] % (len(labels) + 1)]
        # A further level stands for the missing and the unknown labels.
        levels = {name: (*labels, "") for name, labels in cells.levels.items()}
        numbers, first = Records(levels, codes).cell_numbers()
        found = np.where(first < cells.n_rows, first, -1)[numbers[cells.n_rows :]]
        assert cells.counts is not None
        if not np.allclose(
            sums_by(found + 1, weights, cells.n_rows + 1)[1:], cells.counts, 1e-6, 0
        ):
            raise LoglinError(
                f"This design was raked on other data: the weights by {listing(self.variables)} "
                "differ. Give the same data, read the same way, and choose a part with where=."
            )
        return found

    def calibration(self, cells: Integers, before: Floats) -> Calibration:
        """For rows in these cells, with these weights before raking."""
        margins = []
        for names in self.margins:
            occurring, codes = np.unique(self.cells.flat_positions(names), return_inverse=True)
            margins.append((codes[cells], len(occurring)))
        return Calibration(margins, np.where(cells < 0, 0, before), self.knows_total)
