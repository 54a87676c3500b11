"""The independences of a model's graph, in words.

Each statement says that a set of variables separates the others into independent groups. One
statement parts the connected pieces of the graph. Those about a piece cover every edge that
it lacks, and each covers one that no other does.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

from loglin.core.words import listing
from loglin.formula.graph import Graph, components

Group = frozenset[int]

# With more variables than this, a sentence that names them all is past reading.
_READABLE = 12


class _Statement(NamedTuple):
    groups: Sequence[Group]
    given: Group
    and_the_rest: bool = False
    """Whether all the variables that are not named form one more group."""


def independences(graph: Graph[int], names: Sequence[str]) -> list[str]:
    """Sentences for a graph whose nodes are positions in `names`."""
    pieces = components(graph)
    statements = [_Statement(pieces, frozenset())] if len(pieces) > 1 else []
    for piece in pieces:
        connected = {node: graph[node] for node in sorted(piece)}
        statements += (_by_separators if len(piece) <= _READABLE else _by_neighbours)(connected)
    return [_sentence(statement, names) for statement in statements]


def _by_separators(graph: Graph[int]) -> list[_Statement]:
    """A statement for each minimal separator next to a node, less those that add nothing."""
    separators = dict.fromkeys(
        frozenset(border for member in far for border in graph[member]) - far
        for node, neighbours in graph.items()
        for far in components(graph, {node, *neighbours})
    )
    statements = [_Statement(components(graph, given), given) for given in separators]
    times_parted = Counter(pair for statement in statements for pair in _parted(statement))
    for statement in sorted(statements, key=lambda s: len(s.given), reverse=True):
        pairs = _parted(statement)
        if all(times_parted[pair] > 1 for pair in pairs):
            times_parted.subtract(pairs)
            statements.remove(statement)
    return statements


def _parted(statement: _Statement) -> list[Group]:
    """The pairs of variables that a statement makes independent."""
    return [
        frozenset(pair) for groups in combinations(statement.groups, 2) for pair in product(*groups)
    ]


def _by_neighbours(graph: Graph[int]) -> list[_Statement]:
    """Each node is independent of the rest given its neighbours; like nodes share a statement."""
    twins = defaultdict(list)
    for node, neighbours in graph.items():
        twins[frozenset({node, *neighbours})].append(node)
    groups_given = defaultdict(list)
    for closed, nodes in twins.items():
        if len(closed) < len(graph):
            groups_given[closed.difference(nodes)].append(frozenset(nodes))
    # A group needs no statement if all that it is not joined to has one. Spare the longest.
    unstated: set[int] = set()
    for given in sorted(groups_given, key=len, reverse=True):
        if len(groups_given[given]) == 1 and unstated <= given:
            unstated |= groups_given.pop(given)[0]
    return [
        _Statement(groups, given, sum(map(len, groups)) + len(given) < len(graph))
        for given, groups in groups_given.items()
    ]


def _sentence(statement: _Statement, names: Sequence[str]) -> str:
    def named(group: Group) -> list[str]:
        return [names[position] for position in sorted(group)]

    groups, given = [named(group) for group in statement.groups], named(statement.given)
    condition = f" given {listing(given)}" if given else ""
    if statement.and_the_rest:
        return _against_the_rest(groups) + condition
    n_grouped = sum(map(len, groups))
    if n_grouped + len(given) == len(names):
        # Whatever is too long to list is simply all that the sentence does not name.
        largest = max(groups, key=len)
        if len(groups) == n_grouped > _READABLE:
            subject = "All other" if given else f"All {n_grouped:,}"
            return f"{subject} variables are mutually independent{condition}"
        if len(given) > max(_READABLE, len(largest)):
            condition = " given all other variables"
        elif len(largest) > _READABLE:
            groups.remove(largest)
            return _against_the_rest(groups) + condition
    return _among(groups) + condition


def _among(groups: Sequence[list[str]]) -> str:
    if len(groups) > 2:
        return f"{_bracketed(groups)} are mutually independent"
    smaller, larger = sorted(groups, key=len)
    jointly = "jointly " if len(larger) > 1 else ""
    return f"{_subject(smaller)} {jointly}independent of {listing(larger)}"


def _against_the_rest(groups: Sequence[list[str]]) -> str:
    if len(groups) > 1:
        return f"{_bracketed(groups)} are independent of each other and of all other variables"
    return f"{_subject(groups[0])} independent of all other variables"


def _subject(group: list[str]) -> str:
    return f"{listing(group)} {'is' if len(group) == 1 else 'are'}"


def _bracketed(groups: Sequence[list[str]]) -> str:
    return listing(group[0] if len(group) == 1 else f"({', '.join(group)})" for group in groups)
