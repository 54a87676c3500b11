"""A hierarchical log-linear model, apart from any data."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, islice
from numbers import Integral
from typing import Any, Self

from loglin.core.errors import LoglinError
from loglin.core.labels import match_name, natural_key
from loglin.core.table import names_in
from loglin.formula.generators import Containers, count_parameters, maximal
from loglin.formula.graph import graph_of, maximal_cliques, perfect_sequence
from loglin.formula.hierarchy import table_terms
from loglin.formula.independence import independences
from loglin.formula.parser.limits import MAX_DEGREE, MAX_IMPLIED_TERMS, MAX_TERMS
from loglin.formula.parser.syntax import read_syntax
from loglin.formula.parser.tokens import quoted
from loglin.formula.usual_names import usual_name
from loglin.terms import term_of
from loglin.terms.atom import Atom, Interaction, columns_in, term_name

Names = tuple[str, ...]


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Model:
    """A model for a table, from a formula, a generating class or lists of variables.

    >>> model = Model("a*b + b*c")
    >>> model == Model("[a,b][b,c]") == Model([["a", "b"], ["b", "c"]])
    True
    >>> model.independences()
    ['a is independent of c given b']
    """

    variables: Names
    """In order of first mention."""
    generators: tuple[Names, ...]
    """The terms that no other implies."""
    special: tuple[Interaction, ...]
    """The terms outside the hierarchy, such as those with score, diag or cell."""

    def __init__(self, model: str | Model | Iterable[Iterable[str]]) -> None:
        if isinstance(model, Model):
            self._set(model.variables, model.generators, model.special)
        elif isinstance(model, str):
            syntax = read_syntax(model)
            if syntax.dot:
                raise syntax.error(
                    syntax.dot,
                    "A Model has no data, so . stands for nothing. "
                    "Name the variables, or give the formula to ll.fit.",
                )
            self._set(*table_terms(syntax, ()))
        else:
            generators = _name_lists(model)
            self._set(chain(*generators), generators, ())

    @classmethod
    def from_cliques(cls, cliques: Iterable[Iterable[str]]) -> Self:
        """The model with these sets of variables as its generators."""
        return cls(_name_lists(cliques))

    @classmethod
    def from_edges(cls, edges: Any, variables: Iterable[str] | None = None) -> Self:
        """The graphical model of a graph: pairs of names, or an object like a NetworkX graph.

        `variables` lists all the variables in order, so it can add ones that have no edge.
        """
        nodes, pairs = _nodes_and_edges(edges)
        if variables is not None:
            declared = _names(names_in(variables))
            known = set(declared)
            rename = {n: n if n in known else match_name(n, declared, "variable") for n in nodes}
            nodes, pairs = declared, [(rename[a], rename[b]) for a, b in pairs]
        graph = graph_of(nodes, pairs)
        cliques = list(islice(maximal_cliques(graph), MAX_TERMS + 1))
        if len(cliques) > MAX_TERMS:
            raise LoglinError(
                f"The graph has more than {MAX_TERMS:,} maximal cliques, which is the limit. "
                "Use a sparser graph, or Model.from_cliques(edges) for its two-way terms alone."
            )
        position = {node: at for at, node in enumerate(graph)}
        cliques.sort(key=lambda clique: sorted(position[node] for node in clique))
        return cls.assemble(graph, cliques)

    @classmethod
    def assemble(
        cls,
        order: Iterable[str],
        terms: Iterable[Iterable[str]],
        special: Sequence[Interaction] = (),
    ) -> Self:
        """The model of terms that are already read. `order` holds at least their variables."""
        model = cls.__new__(cls)
        model._set(order, terms, special)
        return model

    def _set(
        self, order: Iterable[str], terms: Iterable[Iterable[str]], special: Sequence[Interaction]
    ) -> None:
        implied = (margin for term in special for atom in term for margin in term_of(atom).implied)
        generators = maximal(map(frozenset, chain(terms, implied)))
        if max(map(len, generators), default=0) > MAX_DEGREE:
            raise LoglinError(
                f"A term of the model has more than {MAX_DEGREE:,} variables, which is the limit. "
                "Use interactions of lower order."
            )
        used = set().union(*generators, *map(columns_in, special))
        position = {name: at for at, name in enumerate(dict.fromkeys(order)) if name in used}

        def place(atom: Atom) -> float:
            return math.inf if atom.is_descriptor else position[atom.columns[0]]

        vars(self).update(
            variables=tuple(position),
            generators=tuple([tuple(sorted(g, key=position.__getitem__)) for g in generators]),
            special=tuple(tuple(sorted(term, key=place)) for term in special),
        )

    @property
    def descriptors(self) -> Names:
        """The columns that `cell()` terms name, which are no variables."""
        return tuple({a.name: None for term in self.special for a in term if a.is_descriptor})

    @cached_property
    def terms(self) -> tuple[Names, ...]:
        """Every term that the generators imply, but for the intercept: by degree, then in order."""
        at_most = sum(2 ** len(generator) for generator in self.generators)
        # With two levels to each variable, each term has one parameter.
        if at_most > MAX_IMPLIED_TERMS and (
            self.n_params(dict.fromkeys(self.variables, 2)) > MAX_IMPLIED_TERMS
        ):
            raise LoglinError(
                f"The model has more than {MAX_IMPLIED_TERMS:,} terms, too many to list. "
                "Work with its generators, or use interactions of lower order."
            )
        ordered = [sorted(generator) for generator in self._generators]
        name_at = self.variables.__getitem__
        return tuple(
            tuple(map(name_at, term))
            for degree in range(1, max(map(len, ordered), default=0) + 1)
            for term in sorted({term for g in ordered for term in combinations(g, degree)})
        )

    @cached_property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """The pairs of variables that share a term."""
        names = self.variables
        return tuple(
            (names[a], names[b]) for a, near in self._graph.items() for b in sorted(near) if a < b
        )

    @property
    def is_hierarchical(self) -> bool:
        """Whether the generators are the whole model."""
        return not self.special

    @property
    def scopes(self) -> tuple[Names, ...]:
        """The variables of each generator and special term."""
        return (*self.generators, *map(columns_in, self.special))

    def without(self, term: Iterable[str]) -> Self:
        """The model less the term of these variables, and all terms that contain it."""
        names = list(term)
        special = [other for other in self.special if not set(names) <= set(columns_in(other))]
        left = [own for other in self.special if other not in special for own in _remainder(other)]
        terms = [
            [name for name in generator if name != dropped]
            for generator in (*self.generators, *left)
            for dropped in (names if set(names) <= set(generator) else (None,))
        ]
        return self.assemble(self.variables, filter(None, terms), special)

    def reductions(self) -> dict[str, Self]:
        """By name, each term that no other contains, with the model that lacks it."""
        found = {
            ":".join(generator): self.without(generator)
            for generator in self.generators
            if not any({*generator} <= {*columns_in(term)} for term in self.special)
        }
        for term in self.special:
            if not any(set(term) < set(other) for other in self.special):
                rest = [other for other in self.special if other != term]
                found[term_name(term)] = self.assemble(
                    self.variables, [*self.generators, *_remainder(term)], rest
                )
        return found

    def with_main_effects(self) -> Self:
        """The model with a term for each variable, where a special term stood in for it."""
        terms = [*self.generators, *([name] for name in self.variables)]
        return self.assemble(self.variables, terms, self.special)

    @cached_property
    def is_graphical(self) -> bool:
        """Whether the generators are the maximal cliques of the model's graph."""
        generators = set(self._generators)
        return not self.special and all(c in generators for c in maximal_cliques(self._graph))

    @property
    def is_decomposable(self) -> bool:
        """Whether the model is graphical and its graph chordal, so that it has a closed form."""
        return self._junction_order is not None

    def junction_order(self) -> tuple[tuple[Names, Names], ...]:
        """Each generator with its separator: all that it shares with the generators before it.

        The order is such that every separator lies within a single earlier generator.
        """
        if self._junction_order is None:
            raise LoglinError(
                "The model is not decomposable, so it has no junction order. "
                "Check is_decomposable first."
            )
        return self._junction_order

    def n_params(self, levels: Mapping[str, int | Sized]) -> int:
        """The parameters of the generators, with the intercept. Special terms are not counted."""
        size = {name: _n_levels(name, levels) for name in self.variables}
        if self._junction_order is None:
            return count_parameters(self._generators, list(size.values()))
        return 1 + sum(
            math.prod(size[name] for name in clique) - math.prod(size[name] for name in separator)
            for clique, separator in self._junction_order
        )

    def includes(self, variables: str | Iterable[str]) -> bool:
        """Whether a generator implies the term of these variables."""
        term = frozenset(names_in(variables))
        return not term or self._containers.first_holding(term) is not None

    def independences(self) -> list[str]:
        """What the model says is independent, in sentences that together give its graph."""
        # Until it is fitted, a cell() term may join any variables.
        if any(not atom.columns for term in self.special for atom in term):
            return []
        return independences(self._graph, self.variables)

    @property
    def name(self) -> str | None:
        """What textbooks call the model, if they have a name for it."""
        return usual_name(len(self.variables), self.generators, self.special)

    @cached_property
    def formula(self) -> str:
        """The right side of a formula for this model."""
        plain = ["*".join(map(quoted, generator)) for generator in self.generators]
        return " + ".join([*plain, *map(_typed, self.special)]) or "1"

    def __str__(self) -> str:
        brackets = "".join(f"[{','.join(map(quoted, g))}]" for g in self.generators)
        return " + ".join(filter(None, [brackets, *map(_typed, self.special)])) or "[]"

    def __repr__(self) -> str:
        return f"Model({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).assemble, (self.variables, self.generators, self.special)

    @cached_property
    def _identity(self) -> Hashable:
        special = frozenset(
            frozenset(
                a.name
                if a.is_descriptor
                else (a.kind, a.columns[:-2], frozenset(a.columns[-2:]), a.constants)
                for a in term
            )
            for term in self.special
        )
        return frozenset(map(frozenset, self.generators)), special

    @cached_property
    def _generators(self) -> list[frozenset[int]]:
        return self._positions(self.generators)

    @cached_property
    def _containers(self) -> Containers[str]:
        return Containers(map(frozenset, self.generators))

    @cached_property
    def _graph(self) -> dict[int, set[int]]:
        return graph_of(range(len(self.variables)), self._positions(self.scopes))

    @cached_property
    def _junction_order(self) -> tuple[tuple[Names, Names], ...] | None:
        sequence = None if self.special else perfect_sequence(self._graph)
        if sequence is None or {clique for clique, _ in sequence} != set(self._generators):
            return None
        return tuple((self._named(clique), self._named(shared)) for clique, shared in sequence)

    def _positions(self, terms: Iterable[Names]) -> list[frozenset[int]]:
        position = {name: at for at, name in enumerate(self.variables)}
        return [frozenset(map(position.__getitem__, term)) for term in terms]

    def _named(self, positions: Iterable[int]) -> Names:
        return tuple([self.variables[at] for at in sorted(positions)])


def _remainder(term: Interaction) -> list[Names]:
    return [own for atom in term for own in term_of(atom).remainder]


def _typed(term: Interaction) -> str:
    return ":".join(map(_typed_atom, term))


def _typed_atom(atom: Atom) -> str:
    if atom.is_descriptor:
        return f"cell({quoted(atom.name)})"
    return atom.name if atom.is_special else quoted(atom.name)


def _n_levels(variable: str, levels: Mapping[str, int | Sized]) -> int:
    if variable not in levels:
        raise LoglinError(f"No levels are given for {variable}. Give them for every variable.")
    given = levels[variable]
    return len(given) if isinstance(given, Sized) else int(given)


def _nodes_and_edges(source: Any) -> tuple[Names, list[Names]]:
    nodes: Names = ()
    if hasattr(source, "nodes") and hasattr(source, "edges"):
        if hasattr(source, "is_directed") and source.is_directed():
            raise LoglinError("The graph is directed. Give an undirected one: its moral graph.")
        nodes = _names(source.nodes() if callable(source.nodes) else source.nodes)
        source = source.edges() if callable(source.edges) else source.edges
    pairs = _name_lists(source)
    for pair in pairs:
        if len(pair) != 2:
            raise LoglinError(
                f"An edge joins two variables, but {list(pair)} has {len(pair)}. "
                "For larger sets, use Model.from_cliques."
            )
    return tuple(dict.fromkeys(chain(nodes, *pairs))), pairs


def _name_lists(lists: object) -> list[Names]:
    names = [_names(members) for members in _members(lists)]
    return sorted(names) if isinstance(lists, set | frozenset) else names


def _names(members: object) -> Names:
    names = []
    for member in _members(members):
        if not isinstance(member, str | Integral):
            raise LoglinError(f"A variable is named by a string, not by {member!r:.60}.")
        names.append(str(member))
    # A set's own order changes from run to run.
    return tuple(sorted(names, key=natural_key) if isinstance(members, set | frozenset) else names)


def _members(collection: object) -> Iterable[object]:
    if isinstance(collection, str | bytes) or not isinstance(collection, Iterable):
        raise LoglinError(
            'A model is a formula such as "a*b + c", a Model, or lists of variables such as '
            f'[["a", "b"], ["c"]]. Found {collection!r:.60} where a list should be.'
        )
    return collection
