import random
from itertools import combinations

import pytest

from loglin.formula.graph import components, graph_of, maximal_cliques, perfect_sequence

NODES = "abcdefgh"


def random_graph(seed):
    rng = random.Random(seed)
    density = rng.random()
    return graph_of(NODES, [edge for edge in combinations(NODES, 2) if rng.random() < density])


def is_complete(graph, nodes):
    return all(b in graph[a] for a, b in combinations(nodes, 2))


def can_be_eliminated(graph):
    """A graph is chordal if nodes whose neighbours are all joined can be removed to the last."""
    left = set(graph)
    while simplicial := [node for node in left if is_complete(graph, graph[node] & left)]:
        left.remove(simplicial[0])
    return not left


@pytest.mark.parametrize("seed", range(60))
def test_cliques_and_chordality_against_brute_force(seed):
    graph = random_graph(seed)
    subsets = [frozenset(c) for size in range(1, 9) for c in combinations(NODES, size)]
    complete = [subset for subset in subsets if is_complete(graph, subset)]
    expected = sorted(sorted(c) for c in complete if not any(c < other for other in complete))
    assert sorted(map(sorted, maximal_cliques(graph))) == expected
    sequence = perfect_sequence(graph)
    assert (sequence is not None) == can_be_eliminated(graph)
    assert sequence is None or sorted(sorted(clique) for clique, _ in sequence) == expected


def test_components():
    graph = graph_of("abcde", ["ab", "bd", "ce"])
    assert components(graph) == [set("abd"), set("ce")]
    assert components(graph, without="b") == [set("a"), set("ce"), set("d")]


def test_a_large_clique_does_not_recurse():
    assert list(maximal_cliques(graph_of(range(1100), [range(1100)]))) == [set(range(1100))]
