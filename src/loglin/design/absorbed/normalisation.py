"""One choice among the absorbed effects that give the same fitted values.

Rows link the levels of two factors into connected sets. Within one, a constant can move from the
second factor's effects to the first's, and is chosen to put the second's first level at 0.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from loglin.core.arrays import Floats, Integers, Mask
from loglin.design.absorbed.equations import Absorbed


class Normalisation:
    """The first factor holds the constant, and each of the others is normalised against it."""

    def __init__(self, factors: Sequence[Absorbed], rows: Mask) -> None:
        """Only the `rows` link levels."""
        self._components = [_components(factors[0], other, rows) for other in factors[1:]]

    def applied(self, effects: Sequence[Floats], constant: Floats) -> list[Floats]:
        """Each factor's effects have a row for each level, and a column for each `constant`."""
        first, others = effects[0] + constant, []
        for own, (of_first, of_own) in zip(effects[1:], self._components, strict=True):
            shifts = np.zeros((max(of_first.max(), of_own.max()) + 1, own.shape[1]))
            components, references = np.unique(of_own, return_index=True)
            shifts[components] = own[references]
            first += shifts[of_first]
            others.append(own - shifts[of_own])
        return [first, *others]

    def linked_sets(self, free: Sequence[Floats]) -> list[Integers]:
        """For each factor, a number that levels share if the rows determine their difference.

        `free` are normalised random effects that add up to 0 on the rows. With three factors or
        more, they show the freedom that the connected sets do not.
        """
        of_first = [own for own, _ in self._components]
        keys = [of_first, *([own] for _, own in self._components)]
        return [
            reduce(_crossed, own, _ties(values)) for own, values in zip(keys, free, strict=True)
        ]


def _components(first: Absorbed, second: Absorbed, rows: Mask) -> tuple[Integers, Integers]:
    edges = first.codes[rows], second.codes[rows] + first.size
    graph = sparse.coo_array((np.ones(len(edges[0]), bool), edges), (first.size + second.size,) * 2)
    _, labels = connected_components(graph, directed=False)
    return labels[: first.size], labels[first.size :]


def _crossed(outer: Integers, inner: Integers) -> Integers:
    return np.unique(outer * (int(inner.max()) + 1) + inner, return_inverse=True)[1]


def _ties(values: Floats) -> Integers:
    """A number for each value, which those that are equal but for a solver's error share."""
    order, numbers = np.argsort(values), np.empty(len(values), np.intp)
    numbers[order] = np.cumsum(np.diff(values[order], prepend=-np.inf) > 1e-7)
    return numbers
