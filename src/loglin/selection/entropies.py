"""Σ n log n over very many small margins of the same records."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from loglin.core.arrays import Floats
from loglin.core.records import Records
from loglin.core.system.memory import require_room

# Up to this size, counting the bits of each cell beats a pass over the records.
_BITWISE_CELLS = 100


def _n_log_n(counts: Floats) -> Floats:
    return counts * np.log(np.where(counts > 0, counts, 1))


def pairwise_statistics(records: Records) -> Floats:
    """G² of independence for every two variables, from one product of indicator matrices."""
    sizes = [len(labels) for labels in records.levels.values()]
    starts, order = np.cumsum([0, *sizes[:-1]]), sum(sizes)
    require_room(5 * order**2, f"Pairing {order:,} levels", "Leave out variables, or merge levels.")
    # The row of each variable's first level is left out, and one of ones comes first.
    later = np.delete(np.arange(order), starts)
    products = np.zeros((len(later) + 1,) * 2)
    step = max(2**23 // len(products), 256)
    # Single precision counts a batch of records exactly.
    dtype = np.float32 if records.counts is None else np.float64
    for start in range(0, records.n_rows, step):
        rows = slice(start, start + step)
        batch = np.ones((len(products), min(step, records.n_rows - start)), dtype)
        for at, (name, size) in enumerate(zip(records.levels, sizes, strict=True)):
            top, codes = starts[at] - at + 1, records.codes[name][rows]
            batch[top : top + size - 1] = codes == np.arange(1, size, dtype=codes.dtype)[:, None]
        if records.counts is not None:
            batch *= np.sqrt(records.counts[rows])
        products += batch @ batch.T

    def with_first_levels(matrix: Floats) -> Floats:
        full = np.zeros((order, matrix.shape[1]))
        full[later] = matrix[1:]
        full[starts] = matrix[0] - np.add.reduceat(full, starts)
        return full

    joint = _n_log_n(with_first_levels(with_first_levels(products).T))
    both = np.add.reduceat(np.add.reduceat(joint, starts), starts, axis=1)
    alone = both.diagonal()
    return 2 * (both - alone - alone[:, None] + records.total * math.log(records.total))


class Entropies:
    """`n_log_n(variables)` is Σ n log n over a margin: N log N, less N times its entropy."""

    def __init__(self, records: Records) -> None:
        self._records, self._names = records, records.variables
        self._sizes = [len(labels) for labels in records.levels.values()]
        self._bits = cache(self._bits_of)
        self.n_log_n = cache(self._margin_n_log_n)

    def _bits_of(self, variable: int) -> NDArray[np.uint64]:
        """For each level, one bit for each record."""
        codes = self._records.codes[self._names[variable]]
        bits = np.packbits(codes == np.arange(self._sizes[variable])[:, None], axis=1)
        return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)]).view(np.uint64)

    def _margin_n_log_n(self, variables: frozenset[int]) -> float:
        n_cells = math.prod([self._sizes[variable] for variable in variables])
        if self._records.counts is not None or n_cells > _BITWISE_CELLS:
            counts = self._records.margin(*(self._names[v] for v in variables)).array
            return float(_n_log_n(counts).sum())
        cells, *others = map(self._bits, variables)
        for bits in others:
            cells = (cells[:, None] & bits).reshape(-1, bits.shape[1])
        found = np.bitwise_count(cells).sum(axis=1, dtype=np.uint32).tolist()
        return sum([n * math.log(n) for n in found if n])
