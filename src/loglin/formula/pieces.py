"""Split a generating class where it can be fitted in parts."""

from collections.abc import Collection, Hashable
from typing import TypeVar

from loglin.formula.generators import Containers, maximal
from loglin.formula.graph import graph_of, perfect_sequence, triangulated

N = TypeVar("N", bound=Hashable)


def pieces(
    order: Collection[N], generators: Collection[frozenset[N]]
) -> list[tuple[frozenset[N], frozenset[N]]]:
    """Sets of variables, each with its overlap with all the earlier ones.

    Every overlap lies within a generator. The fit is then the product of the fits to the pieces'
    margins, over the observed margins of the overlaps. `order` breaks ties.
    """
    graph = graph_of(order, generators)
    sequence = perfect_sequence(graph) or perfect_sequence(triangulated(graph)) or []
    holders = Containers(generators)
    found: list[tuple[set[N], frozenset[N]]] = []
    piece_of: dict[N, int] = {}
    for clique, separator in sequence:
        if not separator or holders.first_holding(separator) is not None:
            at = len(found)
            found.append((set(clique), separator))
        else:
            at = max(piece_of[node] for node in separator)
            found[at][0].update(clique)
        piece_of.update(dict.fromkeys(clique - separator, at))
    return [(frozenset(piece), separator) for piece, separator in found]


def restricted(generators: Collection[frozenset[N]], piece: frozenset[N]) -> list[frozenset[N]]:
    """The generators of the model on a piece."""
    return maximal(generator & piece for generator in generators if not generator.isdisjoint(piece))
