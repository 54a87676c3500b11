"""Newton's method for a model of lists in many strata, in time proportional to their number.

The table is cut into blocks, one for each level of the largest stratifying variable. A parameter
is either local to one block or shared by all, so the information matrix is block diagonal with a
border. The blocks are solved all at once, and the border by its Schur complement.

Where only the total T of some hidden cells is given, they are best filled in proportion to their
means. They then act as one cell, whose mean M is their sum. That changes the weight of each from
μ to μ(1 − T/M), and adds a matrix of rank one, for which there is Sherman and Morrison's formula.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.system.memory import require_room
from loglin.families.poisson import poisson_deviances
from loglin.formula.model import Model
from loglin.population.lists import Lists

# In place of a count of 0, this keeps every parameter finite, and changes G² by next to nothing.
_NEARLY_ZERO = 1e-11
_TOLERANCE = 1e-8
_LONGEST_STEP = 4.0
_MOST_STEPS = 2000


@dataclass(frozen=True)
class StratifiedTable:
    """A table with the design of a model. Arrays of cells have the shape (blocks, cells)."""

    counts: Floats
    strata: Integers
    """The stratum of each hidden cell, (blocks, strata in a block). Those cells come first."""
    local: Floats
    """The columns that each block has for itself, (cells, columns)."""
    shared: Floats
    """The columns that all blocks share, (blocks, cells, columns)."""
    local_model: Model
    """What `local` is the design of."""
    variables: Sequence[str]
    """The axes of a block."""

    @classmethod
    def of(cls, model: Model, lists: Lists) -> "StratifiedTable":
        table = lists.cells.observed
        sizes = dict(zip(table.variables, table.shape, strict=True))
        named = [name for name in lists.strata if name in model.variables]
        largest = sorted(named, key=sizes.__getitem__)[-1:]
        holders = [g for g in model.generators if set(largest) <= set(g)]
        outer = [name for name in named if all(name in g for g in holders)]
        inner = [name for name in sizes if name not in outer]
        n_blocks = math.prod(sizes[name] for name in outer)

        def in_blocks(array: np.ndarray) -> np.ndarray:
            return array.transpose(table.axes([*outer, *inner])).reshape(n_blocks, -1)

        local_model = Model.assemble(inner, [set(g) - set(outer) for g in holders])
        shared_terms = [term for term in model.terms if not model.includes([*term, *largest])]
        n_columns = local_model.n_params(sizes) + sum(
            math.prod(sizes[name] - 1 for name in term) for term in shared_terms
        )
        require_room(3 * table.array.size * n_columns, "This model", "Use fewer lists or terms.")
        cells = in_blocks(np.arange(table.array.size).reshape(table.shape))

        def design(terms: Sequence[Sequence[str]], at: Integers) -> Floats:
            codes = dict(zip(sizes, np.unravel_index(at, table.shape), strict=True))
            columns = [
                np.all([codes[name] == k for name, k in zip(term, levels, strict=True)], axis=0)
                for term in terms
                for levels in product(*(range(1, sizes[name]) for name in term))
            ]
            return np.stack([np.ones(at.shape), *columns], axis=-1)

        return cls(
            in_blocks(table.array),
            cells[:, : lists.n_strata // n_blocks],
            design(local_model.terms, cells[0]),
            design(shared_terms, cells)[..., 1:],
            local_model,
            inner,
        )

    @property
    def is_separable(self) -> bool:
        """Whether each block can be fitted alone."""
        return not self.shared.size

    def hidden(self, cells: Floats) -> Floats:
        """A view of the hidden cells in an array of cells."""
        return cells[:, : self.strata.shape[1]]

    def around(self, block: int) -> tuple["StratifiedTable", Integers]:
        """A smaller table that gives one block the same likelihood, and the blocks it keeps."""
        if self.is_separable:
            kept, counts = np.array([block]), self.counts[[block]]
        elif len(self.counts) > 2 and self._can_pool:
            kept = np.array([block, block - 1])
            counts = np.stack([self.counts[block], self.counts.sum(axis=0) - self.counts[block]])
        else:
            return self, np.arange(len(self.counts))
        table = replace(self, counts=counts, strata=self.strata[kept], shared=self.shared[kept])
        return table, kept

    @cached_property
    def _can_pool(self) -> bool:
        """Whether all blocks have the same multinomial distribution, given one local margin."""
        return len(self.local_model.generators) < 2 and bool((self.shared == self.shared[0]).all())

    def fit(
        self, start: Floats | None = None, filled: Floats | None = None, sharing: Mask | None = None
    ) -> tuple[Floats, Floats]:
        """The log means, and half of each block's G².

        Args:
            start: Log means that satisfy the model.
            filled: Counts for the hidden cells, with NaN for those that stay out of the fit.
            sharing: The hidden cells of which only the total is given.
        """
        counts = np.maximum(self.counts, _NEARLY_ZERO)
        self.hidden(counts)[:] = np.nan if filled is None else np.maximum(filled, _NEARLY_ZERO)
        used = ~np.isnan(counts)
        counts[~used] = 0
        total = 0.0 if sharing is None else self.hidden(counts)[sharing].sum()

        def evaluated(eta: Floats) -> tuple[Floats, Floats, Floats]:
            mean, completed = np.exp(np.clip(eta, -300, 300)) * used, counts.copy()
            if sharing is not None:
                means = self.hidden(mean)[sharing]
                self.hidden(completed)[sharing] = total * means / means.sum()
            return mean, completed, poisson_deviances(completed, mean).sum(axis=1) / 2

        if start is None:
            weights = (counts + 0.5) * used
            [start] = self._solve(weights, [weights * np.log(counts + 0.5)])
        eta = start
        mean, completed, losses = evaluated(eta)
        for _ in range(_MOST_STEPS):
            step, path = self._step(mean, completed, sharing)
            length = _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
            tolerance = _TOLERANCE + 1e-12 * losses.sum()
            is_last = np.vdot(step, completed - mean) < tolerance
            limit = losses.sum() + tolerance / 10
            while (trial := evaluated(eta + path(length)))[2].sum() > limit:
                length /= 2
            eta, (mean, completed, losses) = eta + path(length), trial
            if is_last or (length < 1 and losses.sum() > limit - tolerance / 5):
                return eta, losses
        raise LoglinError("The population's likelihood did not converge. Try fewer terms.")

    def _step(
        self, mean: Floats, completed: Floats, sharing: Mask | None
    ) -> tuple[Floats, Callable[[float], Floats]]:
        """Newton's change in the log means, and the change to make for any fraction of it."""
        residuals = completed - mean
        if sharing is None:
            [step] = self._solve(mean, [residuals])
            return step, lambda length: length * step
        weights, filled = mean.copy(), np.zeros(mean.shape)
        self.hidden(filled)[sharing] = parts = self.hidden(completed)[sharing]
        # A negative weight could lead uphill, and one of 0 arbitrarily far.
        excess, least = self.hidden(residuals)[sharing], 1e-6 * np.minimum(parts, 1)
        self.hidden(weights)[sharing] = np.maximum(-excess, excess / 4) + least
        step, response = self._solve(weights, [residuals, filled])
        response *= parts.sum() / (parts.sum() + np.vdot(filled, response))
        shares = parts / parts.sum()
        step -= response * (shares @ self.hidden(step)[sharing])

        def path(length: float) -> Floats:
            """Curved, since along a straight line a large M would soon stray from T."""
            changes = length * self.hidden(step)[sharing]
            drift = math.log1p(shares @ np.expm1(changes - shares @ changes))
            return length * step - drift * response

        return step, path

    def _solve(self, weights: Floats, vectors: Sequence[Floats]) -> Floats:
        """X (X'WX)⁻¹ X' times each of some arrays of cells."""
        right, n = np.stack(vectors, axis=-1), len(vectors)
        weighted = weights[..., None] * self.shared
        information = (self.local.T * weights[:, None]) @ self.local
        moments = self.local.T @ np.concatenate([right, weighted], axis=-1)
        fitted = self.local @ _solved(information, moments)
        change = fitted[..., :n]
        if not self.is_separable:
            # What is left of the shared columns once the local ones are fitted to them.
            left = (self.shared - fitted[..., n:]).reshape(weights.size, -1)
            beta = _solved((left.T * weights.ravel()) @ left, left.T @ right.reshape(-1, n))
            change = change + (left @ beta).reshape(change.shape)
        return change.transpose(2, 0, 1)


def _solved(information: Floats, right: Floats) -> Floats:
    """Solve with a slight ridge, since emptied cells leave the information all but singular."""
    ridge = np.eye(information.shape[-1]) * (1e-13 * information + 1e-16)
    return np.linalg.solve(information + ridge, right).astype(np.float64, copy=False)
