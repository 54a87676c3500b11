"""The treatment-coded design of a hierarchical model on a complete table, by Yates's transform.

Along each axis of a table, replace the first level by the total over the axis. The cell (i, 0, k)
of the result then holds the sum over all cells with levels i and k, which is the product of the
table with the design's column for a[i]:c[k]. The product of two columns is another such column,
or nothing if they ask for different levels of one variable. So every entry of X'w and of X'WX is a
look-up in the transformed table, and the transposed transform gives X b.

Neighbouring axes are transformed together, by one matrix product that computes only the sums that
will be looked up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Axes, Floats, Integers, Mask, Shape, sums_by
from loglin.core.system.parallel import tall_product
from loglin.design.base import DirectDesign

_GROUP_CELLS = 32
_WIDEST_MATRIX = 64


class YatesDesign(DirectDesign):
    """Columns: the intercept, then each term's, with its first variable running fastest."""

    def __init__(self, shape: Shape, terms: Sequence[Axes]) -> None:
        groups, cells = _grouped(shape), _column_cells(shape, terms)
        self.n_columns = len(cells)
        within = np.unravel_index(cells, [math.prod(group) for group in groups])
        distinct = [np.unique(local, return_inverse=True) for local in within]
        self._sums = _Transform(groups, [needed for needed, _ in distinct])
        self._positions = np.ravel_multi_index([at for _, at in distinct], self._sums.shape)
        self._products = _Products(groups, distinct)

    def times(self, beta: Floats) -> Floats:
        sums = np.zeros(self._sums.size)
        sums[self._positions] = beta
        return self._sums.backward(sums)

    def transposed(self, values: Floats) -> Floats:
        return self._sums.forward(values)[self._positions]

    def gram(self, weights: Floats) -> Floats:
        transform, positions = self._products.plan
        gram = transform.forward(weights).take(positions, mode="clip")
        gram *= positions < transform.size
        return gram

    def quadratic(self, matrix: Floats) -> Floats:
        """x'Mx for each row x."""
        transform, positions = self._products.plan
        sums = sums_by(positions.ravel(), matrix.ravel(), transform.size + 1)
        return transform.backward(sums[:-1])

    def is_surely_full_rank(self, rows: Mask) -> bool:
        return bool(rows.all())


@dataclass(frozen=True)
class _Products:
    """The products of two columns. All copies of a design share the plan, once one has made it."""

    groups: Sequence[Shape]
    distinct: Sequence[tuple[Integers, Integers]]
    """For each group, the sums that the columns need, and which of them each column does."""

    @cached_property
    def plan(self) -> tuple["_Transform", Integers]:
        """The transform, and where it puts each product: just past the end, if that is nothing."""
        merged = [
            _merged(g, needed) for g, (needed, _) in zip(self.groups, self.distinct, strict=True)
        ]
        sums = [np.flatnonzero(np.bincount(table[table >= 0])) for table in merged]
        transform = _Transform(self.groups, sums)
        positions = np.zeros((len(self.distinct[0][1]),) * 2, np.intp)
        stride = transform.size
        for table, needed, (_, at) in zip(merged, sums, self.distinct, strict=True):
            stride //= len(needed)
            offsets = np.where(table < 0, transform.size, stride * np.searchsorted(needed, table))
            positions += offsets.take(at, axis=1).take(at, axis=0)
        return transform, np.minimum(positions, transform.size, out=positions)


class _Transform:
    """Yates's transform, cut down to the needed sums of each group of axes.

    Each step takes the leading group and leaves its result last, so nothing is ever transposed.
    """

    def __init__(self, groups: Sequence[Shape], needed: Sequence[Integers]) -> None:
        self.shape = tuple(map(len, needed))
        self.size = math.prod(self.shape)
        # A long single axis needs all its sums, and gets them sooner without a matrix.
        self._matrices = [
            _summing_matrix(group, sums) if len(sums) <= _WIDEST_MATRIX else None
            for group, sums in zip(groups, needed, strict=True)
        ]

    def forward(self, values: Floats) -> Floats:
        for matrix, size in zip(self._matrices, self.shape, strict=True):
            if matrix is None:
                values = values.reshape(size, -1).T.copy()
                values[:, 0] = values.sum(axis=1)
            else:
                values = tall_product(values.reshape(len(matrix), -1).T, matrix)
        return values.ravel()

    def backward(self, sums: Floats) -> Floats:
        for matrix, size in zip(self._matrices, self.shape, strict=True):
            if matrix is None:
                sums = sums.reshape(size, -1).T.copy()
                sums[:, 1:] += sums[:, :1]
            else:
                sums = tall_product(sums.reshape(size, -1).T, matrix.T)
        return sums.ravel()


def _grouped(shape: Shape) -> list[Shape]:
    groups: list[Shape] = [shape[:1] or (1,)]
    for size in shape[1:]:
        if math.prod(groups[-1]) * size <= _GROUP_CELLS:
            groups[-1] += (size,)
        else:
            groups.append((size,))
    return groups


def _column_cells(shape: Shape, terms: Sequence[Axes]) -> Integers:
    """For each column, the flat position of its sum in the fully transformed table."""
    steps = [
        range(stride, stride * size, stride)
        for axis, size in enumerate(shape)
        for stride in [math.prod(shape[axis + 1 :])]
    ]
    cells = [0]
    for term in terms:
        block = [0]
        for axis in term:
            block = [cell + step for step in steps[axis] for cell in block]
        cells += block
    return np.array(cells)


def _summing_matrix(group: Shape, sums: Integers) -> Floats:
    """1 where the row's cell belongs to the column's sum."""
    belongs = np.ones((math.prod(group), len(sums)), bool)
    cells = np.unravel_index(np.arange(len(belongs)), group)
    for level, asked in zip(cells, np.unravel_index(sums, group), strict=True):
        belongs &= (asked == 0) | (asked == level[:, None])
    return belongs.astype(np.float64)


def _merged(group: Shape, sums: Integers) -> Integers:
    """For each two sums, the sum over the cells common to both; -1 if there are none."""
    merged = np.zeros((len(sums), len(sums)), np.intp)
    clash = np.zeros(merged.shape, bool)
    for size, asked in zip(group, np.unravel_index(sums, group), strict=True):
        clash |= (asked != asked[:, None]) & (asked > 0) & (asked[:, None] > 0)
        merged = merged * size + np.maximum(asked, asked[:, None])
    return np.where(clash, -1, merged)
