"""The deviance of many models of one table, refitting only the pieces that are new."""

import math
from functools import cache

import numpy as np

from loglin.formula.generators import count_parameters
from loglin.formula.model import Model
from loglin.formula.pieces import pieces, restricted
from loglin.models.table.cells import Cells
from loglin.models.table.complete import TableFit
from loglin.models.table.hierarchical import fit_hierarchical
from loglin.models.table_models import fit_table
from loglin.selection.spaces import AxisSet, Generators


class Scorer:
    """Remembers the deviance and the number of parameters of each model that it has seen."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.names = cells, cells.observed.variables
        self.deviances: dict[Generators, float] = {}
        self._saturated = cache(self._saturated_loglik)
        self._piece = cache(self._piece_loglik)
        self.n_params = cache(self._n_params)

    def model(self, generators: Generators) -> Model:
        terms = [[self.names[axis] for axis in term] for term in sorted(map(sorted, generators))]
        return Model.assemble(self.names, terms)

    def fit(self, generators: Generators) -> TableFit:
        return fit_table(self.model(generators), self.cells)

    def deviance(self, generators: Generators) -> float:
        if generators not in self.deviances:
            self.deviances[generators] = self._deviance(generators)
        return self.deviances[generators]

    def _deviance(self, generators: Generators) -> float:
        if self.cells.seed is not None or self.cells.origin.survey:
            return self.fit(generators).deviance
        axes = range(len(self.names))
        loglik = self._saturated(frozenset())
        for piece, overlap in pieces(axes, generators):
            loglik += self._piece(frozenset(restricted(generators, piece)))
            loglik -= self._saturated(overlap)
        return max(2 * (self._saturated(frozenset(axes)) - loglik), 0)

    def has_small_pieces(self, generators: Generators) -> bool:
        """Whether refitting a piece costs much less than a pass over the whole table."""
        shape = self.cells.observed.shape
        parts = pieces(range(len(shape)), generators)
        sizes = (math.prod(shape[axis] for axis in piece) for piece, _ in parts)
        return self.cells.seed is None and 200 * max(*sizes, 100) < math.prod(shape)

    def _n_params(self, generators: Generators) -> int:
        if self.cells.possible.all():
            return count_parameters(generators, self.cells.observed.shape)
        return self.fit(generators).full_rank

    def size(self, term: AxisSet) -> int:
        """The parameters of one term in a complete table."""
        return math.prod([self.cells.observed.shape[axis] - 1 for axis in term])

    def _saturated_loglik(self, axes: AxisSet) -> float:
        """Σ n log(n/N) over a margin."""
        counts = self.cells.observed.margin(*(self.names[axis] for axis in sorted(axes))).array
        counts = counts[counts > 0]
        return float((counts * np.log(counts / counts.sum())).sum())

    def _piece_loglik(self, generators: Generators) -> float:
        axes = frozenset().union(*generators)
        if len(generators) == 1:
            return self._saturated(axes)
        margin = self.cells.margin([self.names[axis] for axis in sorted(axes)])
        return self._saturated(axes) - fit_hierarchical(self.model(generators), margin).deviance / 2
