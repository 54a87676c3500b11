"""The spaces of models that can be searched, and the moves within them.

A model is a set of generators, and each is a set of axes. Every model has all main effects.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from loglin.formula.generators import maximal
from loglin.formula.graph import graph_of, maximal_cliques, perfect_sequence, triangulated

SPACES = ("hierarchical", "graphical", "decomposable")
AxisSet = frozenset[int]
Generators = frozenset[AxisSet]


@dataclass(frozen=True)
class Move:
    """Adding or dropping a term, or an edge with every term that holds it."""

    origin: Generators
    term: AxisSet
    adds: bool
    is_edge: bool

    @cached_property
    def model(self) -> Generators:
        if self.adds and self.is_edge:
            return frozenset(maximal_cliques(_graph(self.origin | {self.term})))
        if self.adds:
            return frozenset(g for g in self.origin if not g < self.term) | {self.term}
        kept = [g for g in self.origin if not self.term <= g]
        parts = [g - {axis} for g in self.origin if self.term <= g for axis in self.term]
        return frozenset([*kept, *(p for p in maximal(parts) if not any(p <= g for g in kept))])


@dataclass(frozen=True)
class Space:
    kind: str
    n_variables: int
    kept: Generators
    """The terms that every model must have."""
    largest_term: int

    def enclosing(self, terms: Iterable[AxisSet]) -> Generators:
        """A small model of the space that has these terms and the kept ones."""
        singles = (frozenset([axis]) for axis in range(self.n_variables))
        generators = frozenset(maximal([*terms, *self.kept, *singles]))
        if self.kind == "hierarchical":
            return generators
        graph = _graph(generators)
        graph = triangulated(graph) if self.kind == "decomposable" else graph
        return frozenset(maximal_cliques(graph))

    def moves(self, model: Generators, adds: bool) -> list[Move]:
        is_edge = self.kind != "hierarchical"
        terms = self._edges(model, adds) if is_edge else self._terms(model, adds)
        moves = [
            Move(model, term, adds, is_edge)
            for term in sorted(terms, key=lambda term: (len(term), sorted(term)))
            if adds or not any(term <= kept for kept in self.kept)
        ]
        if adds and self.largest_term < self.n_variables:
            limit = max(self.largest_term, *map(len, model))
            moves = [move for move in moves if max(map(len, move.model)) <= limit]
        if self.kind == "decomposable":
            return [move for move in moves if perfect_sequence(_graph(move.model)) is not None]
        return moves

    def _edges(self, model: Generators, absent: bool) -> Iterator[AxisSet]:
        graph = _graph(model)
        pairs = combinations(range(self.n_variables), 2)
        return (frozenset([a, b]) for a, b in pairs if (b in graph[a]) != absent)

    def _terms(self, model: Generators, absent: bool) -> Iterable[AxisSet]:
        if not absent:
            return [generator for generator in model if len(generator) > 1]
        present = closure(model)
        larger = {term | {axis} for term in present for axis in range(self.n_variables)} - present
        return [term for term in larger if all(term - {axis} in present for axis in term)]

    def everything(self) -> list[Generators]:
        """Every model of the space, from the smallest up."""
        wider = replace(self, kind="graphical") if self.kind == "decomposable" else self
        models = [wider.enclosing(())]
        seen = set(models)
        for model in models:
            for move in wider.moves(model, adds=True):
                if move.model not in seen:
                    seen.add(move.model)
                    models.append(move.model)
        return [m for m in models if wider is self or perfect_sequence(_graph(m)) is not None]


def closure(model: Generators) -> set[AxisSet]:
    """All subsets of the model's generators, including the empty one."""
    return {frozenset(t) for g in model for k in range(len(g) + 1) for t in combinations(g, k)}


def _graph(model: Generators) -> dict[int, set[int]]:
    return graph_of(sorted(frozenset().union(*model)), model)
