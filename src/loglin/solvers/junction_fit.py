"""Fitting on a junction tree: proportional fitting by local updates, and X'WX from the tree."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from loglin.core.arrays import Axes, Floats, ratio
from loglin.core.errors import LoglinError
from loglin.core.margins import margin
from loglin.design.yates import YatesDesign
from loglin.solvers import ipf
from loglin.solvers.junction_tree import Distribution, Tree

_MAX_SWEEPS = 5000


def fit_on_tree(
    tree: Tree, generators: Sequence[Axes], targets: Sequence[Floats]
) -> tuple[Distribution, list[Floats]]:
    """The fit to the generators' margins, and the log of the factor that each has applied.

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

    if not ipf.iterate(sweep, _MAX_SWEEPS):
        raise LoglinError(
            "The fit did not converge: some variables all but determine others around a cycle of "
            "the graph. Drop an edge of the cycle, or add chords until the model is decomposable."
        )
    sweep(scales=False)
    return Distribution(tree, tables), logs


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


def information(fit: Distribution, terms: Sequence[Axes]) -> Floats:
    """X'WX of a hierarchical model in treatment coding, with the intercept first.

    Given a clique, the branches below it are independent. So each branch passes up the expected
    value of its columns given its separator, and products across branches are taken there.
    """
    tree = fit.tree
    ends = np.cumsum([1, *(math.prod(size - 1 for size in tree.sizes(term)) for term in terms)])
    held: list[list[int]] = [[] for _ in tree.cliques]
    for number, term in enumerate(terms):
        held[tree.first_holding(term)].append(number)
    gram = np.zeros((ends[-1], ends[-1]))
    inbox: list[list[tuple[Floats, Floats]]] = [[] for _ in tree.cliques]
    for at in reversed(range(len(tree.cliques))):
        table = fit.margins[at]
        design = YatesDesign(table.shape, [tree.within(at, terms[number]) for number in held[at]])
        columns = np.concatenate([[0], *(np.arange(ends[n], ends[n + 1]) for n in held[at])])
        own = np.stack(
            [design.times(unit).reshape(table.shape) for unit in np.eye(len(columns))], -1
        )
        # The intercept is the root's.
        groups = [(columns[bool(at) :], own[..., bool(at) :]), *inbox[at]]
        inbox[at] = []
        for (down, first), (across, second) in [(groups[0], groups[0]), *combinations(groups, 2)]:
            axes = list(range(table.ndim))
            block = np.tensordot(
                first * table[..., None],
                np.broadcast_to(second, (*table.shape, len(across))),
                (axes, axes),
            )
            gram[np.ix_(down, across)], gram[np.ix_(across, down)] = block, block.T
        if at:
            parent, shared = tree.parents[at], tree.separators[at]
            summed = tuple(i for i, v in enumerate(tree.cliques[at]) if v not in shared)
            means = [(values * fit.conditionals[at][..., None]).sum(summed) for _, values in groups]
            passed = np.concatenate([positions for positions, _ in groups])
            inbox[parent].append(
                (
                    passed,
                    np.concatenate(means, -1).reshape(
                        *tree.spread_shape(parent, shared), len(passed)
                    ),
                )
            )
    return gram
