"""Newton's method on a junction tree, for what proportional fitting leaves slow or unsettled.

The cells are those of all cliques, end to end. Each term adds to the log potential of one clique,
and the means are the clique margins of the potentials' product.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from loglin.core.arrays import Axes, Floats, Integers
from loglin.core.margins import margin
from loglin.design.base import DirectDesign
from loglin.design.equations import Cholesky
from loglin.design.table.yates import YatesDesign
from loglin.families.objective import Objective, Point
from loglin.families.poisson import times_log
from loglin.solvers.junction.tree import Distribution, Tree
from loglin.solvers.newton import newton_steps

_MAX_ROUNDS = 12
# An unobserved cell is taken to vanish once it is this small beside the least observed count, and
# has shrunk this much in one round.
_TINY, _SHRUNK = 1e-3, 0.05


class JunctionDesign(DirectDesign):
    """A hierarchical model in treatment coding, with the intercept first."""

    def __init__(self, tree: Tree, terms: Sequence[Axes]) -> None:
        self.tree = tree
        ends = np.cumsum([1, *(math.prod(size - 1 for size in tree.sizes(t)) for t in terms)])
        self.n_columns = int(ends[-1])
        held: list[list[int]] = [[] for _ in tree.cliques]
        for number, term in enumerate(terms):
            held[tree.first_holding(term)].append(number)
        self._parts: list[tuple[Integers, Floats]] = []
        for at, numbers in enumerate(held):
            shape = tree.sizes(tree.cliques[at])
            design = YatesDesign(shape, [tree.within(at, terms[number]) for number in numbers])
            columns = np.concatenate([[0], *(np.arange(ends[n], ends[n + 1]) for n in numbers)])
            values = np.stack(
                [design.times(unit).reshape(shape) for unit in np.eye(len(columns))], -1
            )
            # The intercept is the root's.
            self._parts.append((columns[bool(at) :], values[..., bool(at) :]))

    def times(self, beta: Floats) -> Floats:
        return np.concatenate([values @ beta[own] for own, values in self._parts], axis=None)

    def transposed(self, values: Floats) -> Floats:
        product = np.empty(self.n_columns)
        for (own, columns), table in zip(self._parts, self.tree.split(values), strict=True):
            product[own] = np.tensordot(table, columns, table.ndim)
        return product

    def highest_row(self, beta: Floats) -> Floats:
        """The row of X for a cell of the whole table at which X b is greatest."""
        tree, tables = self.tree, self.tree.split(self.times(beta))
        for at in reversed(range(1, len(tables))):
            parent, shared = tree.parents[at], tree.separators[at]
            others = tuple(i for i, v in enumerate(tree.cliques[at]) if v not in shared)
            tables[parent] += tables[at].max(others).reshape(tree.spread_shape(parent, shared))
        row, levels = np.empty(self.n_columns), dict[int, int]()
        for clique, table, (own, columns) in zip(tree.cliques, tables, self._parts, strict=True):
            rest = table[tuple(levels.get(variable, slice(None)) for variable in clique)]
            best = map(int, np.unravel_index(rest.argmax(), rest.shape))
            levels |= zip([v for v in clique if v not in levels], best, strict=True)
            row[own] = columns[tuple(levels[variable] for variable in clique)]
        return row

    def gram(self, weights: Floats) -> Floats:
        """For weights that are the clique margins of one distribution.

        Given a clique, the branches below it are independent. So each branch passes up the expected
        value of its columns given its separator, and products across branches are taken there.
        """
        tree, fit = self.tree, Distribution(self.tree, self.tree.split(weights))
        gram = np.zeros((self.n_columns, self.n_columns))
        inbox: dict[int, list[tuple[Integers, Floats]]] = {}
        for at, table in reversed(list(enumerate(fit.margins))):
            groups, axes = [self._parts[at], *inbox.pop(at, ())], list(range(table.ndim))
            for (down, first), (across, second) in [(groups[0],) * 2, *combinations(groups, 2)]:
                second = np.broadcast_to(second, (*table.shape, len(across)))
                block = np.tensordot(first * table[..., None], second, (axes, axes))
                gram[np.ix_(down, across)], gram[np.ix_(across, down)] = block, block.T
            if at:
                parent, shared = tree.parents[at], tree.separators[at]
                summed = tuple(i for i, v in enumerate(tree.cliques[at]) if v not in shared)
                means = [(part * fit.conditionals[at][..., None]).sum(summed) for _, part in groups]
                passed = np.concatenate([own for own, _ in groups])
                shape = (*tree.spread_shape(parent, shared), len(passed))
                inbox.setdefault(parent, []).append(
                    (passed, np.concatenate(means, -1).reshape(shape))
                )
        return gram


@dataclass(frozen=True)
class _CliqueCounts(Objective):
    can_overflow = False

    response: Floats
    tree: Tree

    def at(self, eta: Floats) -> Point:
        """Sum from the leaves up, in logs so that nothing underflows, and then spread down."""
        tree, tables = self.tree, self.tree.split(eta.copy())
        for at in reversed(range(len(tables))):
            table, shared = tables[at], tree.within(at, tree.separators[at])
            summed = tuple(axis for axis in range(table.ndim) if axis not in shared)
            logs = _log_sum(table, summed)
            tables[at] = np.exp(table - np.where(logs > -np.inf, logs, 0))
            if at:
                tables[tree.parents[at]] += logs.reshape(
                    tree.spread_shape(tree.parents[at], tree.separators[at])
                )
        total = math.exp(min(logs.item(), 700))
        tables[0] *= total
        for at in range(1, len(tables)):
            parent, shared = tree.parents[at], tree.separators[at]
            above = margin(tables[parent], tree.within(parent, shared))
            tables[at] *= above.reshape(tree.spread_shape(at, shared))
        mean = np.concatenate(tables, axis=None)
        loglik = float(times_log(self.response, eta).sum()) - total
        return Point(mean, self.response - mean, mean, loglik)


def _log_sum(logs: Floats, axes: Axes) -> Floats:
    largest = logs.max(axes, keepdims=True)
    largest = np.where(largest > -np.inf, largest, 0)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(logs - largest).sum(axes, keepdims=True))


def refined(
    design: JunctionDesign, observed: Sequence[Floats], fit: Distribution, beta: Floats
) -> tuple[Distribution, bool] | None:
    """The fit, from a rough one whose coefficients are `beta`; None if it does not converge.

    `beta` is updated. The flag says whether the maximum is proven to exist on the rough fit's
    cells. Otherwise cells that kept shrinking were emptied, which is right but not proven.
    """
    objective = _CliqueCounts(np.concatenate(observed, axis=None), design.tree)
    rows, is_whole = np.concatenate(fit.margins, axis=None) > 0, True
    tiny = _TINY * objective.response[objective.response > 0].min()
    eta = np.where(rows, design.times(beta), -np.inf)
    for _ in range(_MAX_ROUNDS):
        before = objective.at(eta).mean
        design.rows, design.columns = before > 0, np.sort(Cholesky(design.gram(before)).kept)
        if optimum := newton_steps(design, objective, eta, beta, exists=False):
            found = Distribution(design.tree, design.tree.split(optimum.mean))
            return found, is_whole and optimum.is_proven
        after = objective.at(eta).mean
        vanishing = (objective.response == 0) & (after < np.minimum(tiny, _SHRUNK * before))
        eta[vanishing], is_whole = -np.inf, is_whole and not vanishing.any()
    return None
