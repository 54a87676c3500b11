"""Undirected graphs, as mappings from each node to the set of its neighbours.

Every summary needs components and cliques, and importing NetworkX would add a quarter (90 ms) to
the time of a small `loglin fit`. So they are written here.
"""

import heapq
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import TypeVar

N = TypeVar("N", bound=Hashable)
Graph = Mapping[N, AbstractSet[N]]
_LARGEST_CLIQUE = 32


def graph_of(nodes: Iterable[N], cliques: Iterable[Collection[N]]) -> dict[N, set[N]]:
    """The graph that joins two nodes if they share one of the cliques. An edge is a clique."""
    graph: dict[N, set[N]] = {node: set() for node in nodes}
    for clique in cliques:
        for node in clique:
            graph[node].update(clique)
    for node, neighbours in graph.items():
        neighbours.discard(node)
    return graph


def components(graph: Graph[N], without: Iterable[N] = ()) -> list[frozenset[N]]:
    """The connected pieces once some nodes are taken out, in the order of their first nodes."""
    seen = set(without)
    pieces = []
    for start in graph:
        if start in seen:
            continue
        seen.add(start)
        piece = [start]
        for node in piece:
            unseen = graph[node] - seen
            seen |= unseen
            piece.extend(unseen)
        pieces.append(frozenset(piece))
    return pieces


def maximal_cliques(graph: Graph[N]) -> Iterator[frozenset[N]]:
    """Each maximal clique once, in no set order: Bron and Kerbosch's search, with a pivot.

    There can be exponentially many, so they are found only as they are asked for.
    """
    # A frame: a clique, the nodes that can extend it, those already tried, and those yet to try.
    stack: list[tuple[frozenset[N], set[N], set[N], list[N]]]
    stack = [(frozenset(), set(graph), set(), _branches(graph, set(graph), set()))]
    while stack:
        clique, candidates, tried, branches = stack[-1]
        if not branches:
            stack.pop()
            continue
        node = branches.pop()
        candidates.remove(node)
        if further := candidates & graph[node]:
            excluded = tried & graph[node]
            stack.append((clique | {node}, further, excluded, _branches(graph, further, excluded)))
        elif tried.isdisjoint(graph[node]):
            yield clique | {node}
        tried.add(node)


def _branches(graph: Graph[N], candidates: set[N], tried: set[N]) -> list[N]:
    """The candidates that are not next to the node with the most neighbours among them."""
    most: set[N] = set()
    for pivot in (*tried, *candidates):
        most = max(most, candidates & graph[pivot], key=len)
        if len(most) >= len(candidates) - 1:
            break
    return list(candidates - most)


def perfect_sequence(graph: Graph[N]) -> list[tuple[frozenset[N], frozenset[N]]] | None:
    """A chordal graph's maximal cliques, each with its separator; None if it is not chordal.

    A separator is what the clique shares with all earlier ones, and it lies within one of them.
    """
    sequence: list[tuple[set[N], frozenset[N]]] = []
    for node, earlier in _maximum_cardinality_search(graph):
        if earlier and not graph[earlier[-1]] >= set(earlier[:-1]):
            return None
        if sequence and len(earlier) == len(sequence[-1][0]):
            sequence[-1][0].add(node)
        else:
            sequence.append(({node, *earlier}, frozenset(earlier)))
    return [(frozenset(clique), separator) for clique, separator in sequence]


def _maximum_cardinality_search(graph: Graph[N]) -> Iterator[tuple[N, list[N]]]:
    """Visit next the node with the most visited neighbours; yield it with them, oldest first."""
    nodes = list(graph)
    rank = {node: position for position, node in enumerate(nodes)}
    waiting: dict[N, list[N]] = {node: [] for node in nodes}
    heap = [(0, position) for position in range(len(nodes))]
    while waiting:
        node = nodes[heapq.heappop(heap)[1]]
        if node not in waiting:
            continue
        yield node, waiting.pop(node)
        for neighbour in graph[node]:
            if neighbour in waiting:
                waiting[neighbour].append(node)
                heapq.heappush(heap, (-len(waiting[neighbour]), rank[neighbour]))


def triangulated(graph: Graph[N]) -> dict[N, set[N]]:
    """A chordal graph that holds this one, by eliminating the node that adds the fewest edges."""
    left = {node: set(neighbours) for node, neighbours in graph.items()}
    chordal = {node: set(neighbours) for node, neighbours in graph.items()}

    def cost(node: N) -> tuple[int, int]:
        around = left[node]
        if len(around) > 4 * _LARGEST_CLIQUE:
            return len(around) ** 2, len(around)
        return sum(len(around - left[other]) - 1 for other in around), len(around)

    costs = {node: cost(node) for node in left}
    while costs:
        node = min(costs, key=costs.__getitem__)
        adds_edges = costs.pop(node)[0] > 0
        if adds_edges and len(left[node]) > _LARGEST_CLIQUE:
            # No table of so many variables can be built, so the rest become one clique.
            return {
                n: around | left.keys() - {n} if n in left else around
                for n, around in chordal.items()
            }
        around = left.pop(node)
        for other in around:
            left[other] = (left[other] | around) - {node, other}
            chordal[other] |= left[other]
        affected = around.union(*(left[other] for other in around)) if adds_edges else around
        costs.update({other: cost(other) for other in affected})
    return chordal
