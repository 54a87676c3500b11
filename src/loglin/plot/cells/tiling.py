"""Where the tiles of a mosaic lie: x grows rightwards and y downwards."""

import math
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats

_INNERMOST_GAP = 4.2
_GAP_GROWTH = 1.4
_MOST_GAP_SHARE = 0.3


@dataclass(frozen=True)
class Tiling:
    """Even-numbered variables divide the width, and odd-numbered ones the height."""

    counts: Floats
    horizontal: Floats
    """Each cell's left and right edge, on a last axis."""
    vertical: Floats
    """Each cell's top and bottom edge."""

    def rows(self) -> Floats:
        """The top and bottom of the second variable's levels, within each level of the first."""
        edges = self.vertical.reshape(*self.counts.shape[:2], -1)
        return np.stack([edges.min(-1), edges.max(-1)], -1)

    def spans(self, depth: int, *, from_end: bool) -> Floats:
        """The start and stop of each part of a split, as seen from one side of the mosaic.

        The side is the top or left, or else the opposite one. Empty parts do not block the view.
        """
        inner = tuple(range(depth + 1, self.counts.ndim))
        along = [*range(depth % 2, depth, 2)]
        across = [*range(1 - depth % 2, depth, 2)]

        def grouped(values: Floats) -> Floats:
            n_groups = math.prod(values.shape[axis] for axis in along)
            ordered = values.transpose(*along, *across, depth)
            parts = ordered.reshape(n_groups, -1, values.shape[depth])
            return parts[:, ::-1] if from_end else parts

        edges = self.vertical if depth % 2 else self.horizontal
        nearest = grouped(self.counts.sum(inner)).any(axis=2).argmax(axis=1)
        spans = np.stack([grouped(edges.min((*inner, -1))), grouped(edges.max((*inner, -1)))], -1)
        return spans[np.arange(len(spans)), nearest].reshape(-1, 2)


def tile(counts: Floats, width: float, height: float, gutter: float = 0) -> Tiling:
    """Divide a rectangle, measured in points, into tiles with areas proportional to the counts.

    The `gutter` widens each gap between the levels of the first variable.
    """
    shifts = gutter * np.arange(len(counts)).reshape(-1, *[1] * counts.ndim)
    return Tiling(
        counts, _edges(counts, 0, width - shifts.max()) + shifts, _edges(counts, 1, height)
    )


def _edges(counts: Floats, first_depth: int, length: float) -> Floats:
    # Gaps are inserted into a gapless mosaic. Taking them out of each tile would distort areas.
    start, size = np.zeros(counts.shape), np.ones(counts.shape)
    depths = range(first_depth, counts.ndim, 2)
    for depth in depths:
        shares = _shares(counts, depth)
        start += size * (shares.cumsum(depth) - shares)
        size *= shares
    gaps, positions = np.zeros(counts.shape), np.indices(counts.shape, sparse=True)
    for depth in reversed(depths):
        gap = _INNERMOST_GAP * _GAP_GROWTH ** (counts.ndim - 1 - depth)
        gaps += positions[depth] * (gap + gaps.max())
    gaps /= max(1, gaps.max() / (_MOST_GAP_SHARE * length))
    return np.stack([start, start + size], -1) * (length - gaps.max()) + gaps[..., None]


def _shares(counts: Floats, depth: int) -> Floats:
    """Of each level within the splits before it."""
    parts = counts.sum(tuple(range(depth + 1, counts.ndim)), keepdims=True)
    # An empty part divides as its siblings do, so that its marks line up with their labels.
    for outer in reversed(range(depth)):
        pooled = parts.sum(tuple(range(outer, depth)), keepdims=True)
        parts = np.where(parts.any(depth, keepdims=True), parts, pooled)
    return parts / parts.sum(depth, keepdims=True)
