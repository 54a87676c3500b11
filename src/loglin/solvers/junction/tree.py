"""A distribution over many variables, held as one small table for each clique of a tree."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loglin.core.arrays import Axes, Floats, Integers, Shape, ratio
from loglin.core.margins import margin
from loglin.core.records import joint_codes


@dataclass(frozen=True)
class Tree:
    """Cliques in an order in which each meets all earlier ones within one of them, its parent."""

    shape: Shape
    cliques: Sequence[Axes]
    """Each with its variables in ascending order, which is that of its table's axes."""

    @cached_property
    def homes(self) -> dict[int, int]:
        """The first clique that holds each variable."""
        homes: dict[int, int] = {}
        for at, clique in enumerate(self.cliques):
            for variable in clique:
                homes.setdefault(variable, at)
        return homes

    @cached_property
    def separators(self) -> list[Axes]:
        return [tuple(v for v in c if self.homes[v] < at) for at, c in enumerate(self.cliques)]

    @cached_property
    def parents(self) -> list[int]:
        """A clique that meets no earlier one hangs from the first, which has no parent: −1."""
        return [-1, *map(self.first_holding, self.separators[1:])]

    def first_holding(self, variables: Axes) -> int:
        """Of variables that lie in one clique."""
        return max((self.homes[variable] for variable in variables), default=0)

    def sizes(self, variables: Iterable[int]) -> Shape:
        return tuple([self.shape[variable] for variable in variables])

    def split(self, flat: Floats) -> list[Floats]:
        """Views of the cliques' tables, which are laid end to end."""
        shapes = list(map(self.sizes, self.cliques))
        parts = np.split(flat, np.cumsum(list(map(math.prod, shapes)))[:-1])
        return list(map(np.reshape, parts, shapes))

    def within(self, at: int, variables: Axes) -> Axes:
        """The axes of some variables in a clique's table."""
        return tuple([self.cliques[at].index(variable) for variable in variables])

    def spread_shape(self, at: int, variables: Axes) -> Shape:
        """The shape in which a table of some variables broadcasts against a clique's."""
        return tuple([self.shape[v] if v in variables else 1 for v in self.cliques[at]])


@dataclass(frozen=True)
class Distribution:
    tree: Tree
    margins: Sequence[Floats]
    """The expected counts of each clique. They agree wherever cliques overlap."""

    @cached_property
    def conditionals(self) -> list[Floats]:
        """Each clique's probabilities given its separator. Their product is the distribution."""
        tree = self.tree
        return [
            ratio(table, margin(table, tree.within(at, tree.separators[at])))
            for at, table in enumerate(self.margins)
        ]

    def rooted_at(self, variables: Axes) -> "Distribution":
        """The same, with a clique that holds these variables first."""
        tree, path = self.tree, [self.tree.first_holding(variables)]
        while path[-1]:
            path.append(tree.parents[path[-1]])
        order = list(dict.fromkeys([*path, *range(len(tree.cliques))]))
        cliques = [tree.cliques[at] for at in order]
        return Distribution(Tree(tree.shape, cliques), [self.margins[at] for at in order])

    def probabilities(self, variables: Axes) -> Floats:
        """The margin of any few variables, in the order given."""
        return self._eliminate(self.conditionals, variables, skips_the_rest=True)

    def n_positive_cells(self) -> int:
        """Exactly, however many there are."""
        if all(table.all() for table in self.margins):
            return math.prod(self.tree.shape)
        supports = [(table > 0).astype(np.int64).astype(object) for table in self.margins]
        return int(self._eliminate(supports, (), skips_the_rest=False))

    def _eliminate(self, factors: Sequence[Any], kept: Axes, skips_the_rest: bool) -> Any:
        """Sum a product of clique factors from the leaves up, keeping some variables.

        A branch of conditionals that holds no kept variable sums to 1, and can be skipped.
        """
        tree = self.tree
        inbox: dict[int, list[tuple[Axes, Any]]] = {tree.homes[v]: [] for v in kept}
        for at in reversed(range(len(factors))):
            if skips_the_rest and at and at not in inbox:
                continue
            parts = [(tree.cliques[at], factors[at]), *inbox.pop(at, ())]
            joint = sorted({variable for variables, _ in parts for variable in variables})
            product = math.prod(
                np.reshape(values, [tree.shape[v] if v in variables else 1 for v in joint])
                for variables, values in parts
            )
            passed = tuple(v for v in joint if v in kept or v in tree.separators[at])
            summed = np.sum(product, tuple(i for i, v in enumerate(joint) if v not in passed))
            inbox.setdefault(tree.parents[at], []).append(
                (passed, np.asarray(summed, factors[at].dtype))
            )
        [(order, values)] = inbox[-1]
        return values.transpose([order.index(variable) for variable in kept])

    def log_probabilities(self, codes: Sequence[Integers]) -> Floats:
        """Of each of some cells, given by a column of levels for each variable."""
        total = np.zeros(len(codes[0]))
        for clique, conditional in zip(self.tree.cliques, self.conditionals, strict=True):
            cells = joint_codes([codes[v] for v in clique], conditional.shape, len(total))
            with np.errstate(divide="ignore"):
                total += np.log(conditional).take(cells)
        return total

    def sample(
        self, n: int, random: np.random.Generator, given: Mapping[int, Integers]
    ) -> Mapping[int, Integers]:
        """Each variable's level in n records, drawn clique by clique. The first holds `given`."""
        tree, codes = self.tree, dict(given)
        for at, clique in enumerate(tree.cliques):
            shared = tuple(variable for variable in clique if variable in codes)
            if not (new := tuple(variable for variable in clique if variable not in codes)):
                continue
            rows = self.margins[at].transpose(tree.within(at, shared + new))
            cumulative = rows.reshape(-1, math.prod(tree.sizes(new))).cumsum(axis=1)
            # Row r's probabilities are laid end to end between r and r + 1.
            ends = ratio(cumulative, cumulative[:, -1:]) + np.arange(len(cumulative))[:, None]
            row = joint_codes([codes[v] for v in shared], tree.sizes(shared), n)
            drawn = (
                np.searchsorted(ends.ravel(), row + random.uniform(1e-9, 1 - 1e-9, n))
                % ends.shape[1]
            )
            for variable, levels in zip(new, np.unravel_index(drawn, tree.sizes(new)), strict=True):
                codes[variable] = levels.astype(np.min_scalar_type(-tree.shape[variable]))
        return codes
