"""The numbers of the classes, which the likelihood leaves open."""

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio
from loglin.models.latent.design import BlockDesign
from loglin.solvers.latent.likelihood import Completion, PatternLikelihood
from loglin.solvers.latent.peak import Peak, peak_from


def relabelled(design: BlockDesign, likelihood: PatternLikelihood, peak: Peak) -> Peak:
    """The same peak, with each latent variable's classes numbered from the largest.

    Groups with classes of their own are first matched, and scored classes can only be reversed.
    """
    asked, blocks = design.specification, design.sloped
    eta = (likelihood.design @ peak.beta).reshape(blocks.shape)
    means = Completion(likelihood.blanks, eta + peak.offset).expected(likelihood.totals)
    sizes = means.ravel()[blocks.cells(0)].ravel()
    answers = means[:, blocks.starts[1] : blocks.starts[-1]]
    cells: Integers = np.arange(blocks.n_core).reshape(blocks.shape_of(blocks.core))
    for axis, name in enumerate(asked.classes):
        if groups := [*map(blocks.core.index, asked.groups_of(name))]:
            cells = _matched(cells, [*groups, axis], sizes, answers)
        own = np.moveaxis(sizes[cells], axis, 0).reshape(cells.shape[axis], -1).sum(axis=1)
        if asked.is_exchangeable(name):
            cells = cells.take(np.argsort(-own, kind="stable"), axis)
        elif own[-1] > own[0] and not any(name in zero for zero in asked.zeros):
            cells = np.flip(cells, axis)
    if (np.diff(order := cells.ravel()) > 0).all():
        return peak
    beta = likelihood.projected(design.permuted(eta, order), design.widened(design.offset))
    moved = peak_from(likelihood, beta, design.permuted(peak.offset, order), design.n_slopes)
    # A term such as X:score(a) alone may leave one class special.
    return moved if moved.loglik > peak.loglik - 1e-6 else peak


def _matched(cells: Integers, axes: list[int], sizes: Floats, answers: Floats) -> Integers:
    """The core's cells, with each group's classes in the order most like the largest group's.

    The `axes` are those of the groups, and then that of the classes.
    """
    from scipy.optimize import linear_sum_assignment

    moved = np.moveaxis(cells, axes, range(len(axes)))
    grouped = moved.reshape(np.prod(moved.shape[: len(axes) - 1]), cells.shape[axes[-1]], -1)
    totals = sizes[grouped].sum(axis=2)
    profiles = ratio(answers[grouped].sum(axis=2), totals[..., None])
    largest = profiles[totals.sum(axis=1).argmax()]
    orders = [linear_sum_assignment(largest @ own.T, maximize=True)[1] for own in profiles]
    matched = np.take_along_axis(grouped, np.array(orders)[..., None], axis=1)
    return np.moveaxis(matched.reshape(moved.shape), range(len(axes)), axes)
