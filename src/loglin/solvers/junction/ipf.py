"""Proportional fitting on a junction tree, by local updates."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from loglin.core.arrays import Axes, Floats, ratio
from loglin.core.margins import margin
from loglin.solvers import ipf
from loglin.solvers.junction.tree import Distribution, Tree


def fit_on_tree(
    tree: Tree, generators: Sequence[Axes], targets: Sequence[Floats], budget: int
) -> tuple[Distribution, list[Floats], bool]:
    """The fit to the generators' margins, the log factor of each, and whether they converged.

    A sweep walks round the tree. Only the clique where it stands need be up to date, and one
    message along each step keeps that so.
    """
    total = float(targets[0].sum())
    tables = [np.full(tree.sizes(c), total / math.prod(tree.sizes(c))) for c in tree.cliques]
    held: list[list[tuple[int, Axes, Floats]]] = [[] for _ in tables]
    for number, (generator, target) in enumerate(zip(generators, targets, strict=True)):
        at = tree.first_holding(generator)
        held[at].append(
            (number, tree.within(at, generator), target.reshape(tree.spread_shape(at, generator)))
        )
    route = [
        (
            here,
            there,
            tree.within(here, shared),
            tree.within(there, shared),
            tree.spread_shape(there, shared),
        )
        for here, there in _tour(tree)
        for shared in [tree.separators[max(here, there)]]
    ]
    logs = [np.zeros(target.shape) for target in targets]

    def scale(at: int) -> Iterator[Floats]:
        for number, axes, target in held[at]:
            factor = ratio(target, margin(tables[at], axes))
            tables[at] *= factor
            logs[number] += np.log(factor + (factor == 0)).reshape(logs[number].shape)
            yield factor

    def sweep(scales: bool = True) -> list[Floats]:
        factors = list(scale(0)) if scales else []
        for here, there, own, other, shape in route:
            tables[there] *= ratio(
                margin(tables[here], own).reshape(shape), margin(tables[there], other)
            )
            if scales and there > here:
                factors += scale(there)
        return factors

    converged = ipf.iterate(sweep, budget)
    sweep(scales=False)
    return Distribution(tree, tables), logs, converged


def _tour(tree: Tree) -> Iterator[tuple[int, int]]:
    """Each edge of the tree, down and back up, depth first."""
    children: list[list[int]] = [[] for _ in tree.cliques]
    for child, parent in enumerate(tree.parents[1:], start=1):
        children[parent].append(child)
    here = 0
    while here or children[here]:
        there = children[here].pop() if children[here] else tree.parents[here]
        yield here, there
        here = there


def is_surely_interior(fit: Distribution) -> bool:
    """Whether every clique's counts exceed any change that would make the margins exact.

    Positive clique tables with the observed margins then exist, and so does the estimate.
    """
    return all(
        table.min() > 10 * ipf.TOLERANCE * table.max() * 3**table.ndim for table in fit.margins
    )
