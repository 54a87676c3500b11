"""Split a generating class where it can be fitted in parts."""

from collections.abc import Collection, Hashable, Iterator
from typing import TypeVar

from loglin.formula.generators import Containers, maximal
from loglin.formula.graph import graph_of, perfect_sequence, triangulated
from loglin.formula.model import Model

N = TypeVar("N", bound=Hashable)


def pieces(
    order: Collection[N], generators: Collection[frozenset[N]]
) -> list[tuple[frozenset[N], frozenset[N]]]:
    """Split the variables into pieces that can be fitted apart, each with its overlap.

    An overlap is what a piece shares with all earlier ones, and lies within a generator. The fit is
    the product of the pieces' fits over the overlaps' observed margins. `order` breaks ties.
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
    """The generators of the model on a piece: the maximal intersections with its variables."""
    return maximal(generator & piece for generator in generators if not generator.isdisjoint(piece))


def split(model: Model) -> Iterator[tuple[Model, tuple[str, ...]]]:
    """The model of each piece, and its overlap with the earlier ones."""
    position = {name: at for at, name in enumerate(model.variables)}
    generators = [frozenset(generator) for generator in model.generators]
    holders: dict[str, list[int]] = {name: [] for name in position}
    for at, generator in enumerate(generators):
        for name in generator:
            holders[name].append(at)
    for piece, overlap in pieces(model.variables, generators):
        # Any other generator meets the piece only within its overlap.
        near = sorted({at for name in piece - overlap for at in holders[name]})
        terms = restricted([*(generators[at] for at in near), overlap], piece)
        order = sorted(piece, key=position.__getitem__)
        yield Model.assemble(order, terms), tuple(name for name in order if name in overlap)
