"""The equations of absorbed factors whose effects have a normal penalty: random intercepts.

With effects Λu, for standard deviations Λ and standard normal u, the matrix is M = I + ΛZ'WZΛ.
As for fixed effects, the largest factor's block is diagonal, and is eliminated exactly. But the
likelihood needs M's determinant and part of its inverse, so the rest, the Schur complement, is
factored. It falls into blocks that share no row, which are small when the factors are nested.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.errors import LoglinError
from loglin.design.absorbed.equations import MAX_DENSE_LEVELS, Absorbed
from loglin.design.matrices import Matrix

_LEAST_BLOCK = 64
_CHUNK = 2**16
# Above this share of filled entries, dense products beat sparse ones.
_DENSE = 0.03


class _Block(NamedTuple):
    """Levels of the largest factor, and those of the others that share rows with them."""

    first: slice
    rest: slice
    start: int
    """Of its square matrix, among all that are laid end to end."""

    @property
    def order(self) -> int:
        return self.rest.stop - self.rest.start

    def of(self, squares: Floats) -> Floats:
        return squares[self.start : self.start + self.order**2].reshape(self.order, -1)


class Levels:
    """The effects of all factors as one vector: the largest's first, each part block by block."""

    def __init__(self, factors: Sequence[Absorbed]) -> None:
        sizes = [factor.size for factor in factors]
        self.largest, self.size = int(np.argmax(sizes)), sum(sizes)
        self.n_first, starts = max(sizes), np.cumsum([0, *sizes])
        self.others = [k for k in range(len(factors)) if k != self.largest]
        owners = np.repeat(np.arange(len(factors)), sizes)
        is_rest = owners != self.largest
        blocks = self._block_numbers(factors, starts, is_rest)
        order = np.lexsort((blocks, is_rest))
        self.owners = owners[order]
        """Each effect's factor."""
        self.positions = np.split(np.argsort(order).astype(np.int32), starts[1:-1])
        """Where each factor's levels are in the vector."""
        self.codes = [at[factor.codes] for at, factor in zip(self.positions, factors, strict=True)]
        self.blocks: list[_Block] = []
        if self.others:
            self._lay_out(blocks[~is_rest], blocks[is_rest])

    @property
    def largest_block(self) -> int:
        return max((block.order for block in self.blocks), default=1)

    def _block_numbers(
        self, factors: Sequence[Absorbed], starts: Integers, is_rest: Integers
    ) -> Integers:
        """Connected sets of levels, with the small ones pooled."""
        first = factors[self.largest].codes + starts[self.largest]
        links = sparse.csr_array((self.size, self.size), dtype=bool)
        for k in self.others:
            ends = first, factors[k].codes + starts[k]
            links += sparse.csr_array((np.ones(len(first), bool), ends), links.shape)
        _, sets = connected_components(links, directed=False)
        sizes = np.bincount(sets, is_rest).astype(np.intp)
        if sizes.max() > MAX_DENSE_LEVELS:
            raise LoglinError(
                f"Besides the largest grouping, {sizes.max():,} groups are crossed with each "
                f"other, and the limit is {MAX_DENSE_LEVELS:,}. Leave a grouping out, or absorb "
                'them all: "y ~ x | a + b".'
            )
        return np.unique(np.cumsum(sizes) // _LEAST_BLOCK, return_inverse=True)[1][sets]

    def _lay_out(self, of_first: Integers, of_rest: Integers) -> None:
        n_first, n_rest, orders = self.n_first, len(of_rest), np.bincount(of_rest)
        ends = (np.cumsum([0, *own]).tolist() for own in (np.bincount(of_first), orders, orders**2))
        for first, rest, (start, _) in zip(*map(pairwise, ends), strict=True):
            self.blocks.append(_Block(slice(*first), slice(*rest), start))
        self.n_squared = int((orders**2).sum())
        # The entry (i, j) of a block is at row_starts[i] + j.
        row_starts = np.concatenate(
            [b.start + b.order * np.arange(b.order) - b.rest.start for b in self.blocks]
        )
        self.diagonal = row_starts + np.arange(n_rest)
        self.pairs = {
            (j, k): row_starts[self.codes[j] - n_first] + (self.codes[k] - n_first)
            for j, k in combinations(self.others, 2)
        }
        down = self.codes[self.largest].astype(np.int64) * n_rest - n_first
        cells = np.concatenate([down + self.codes[k] for k in self.others])
        del down
        order = np.argsort(cells)
        cells = cells[order]
        is_new = np.r_[True, cells[1:] != cells[:-1]]
        cells, entries = cells[is_new], np.empty(len(order), np.int32)
        entries[order] = np.cumsum(is_new, dtype=np.int32) - 1
        self.entries = dict(zip(self.others, np.split(entries, len(self.others)), strict=True))
        """Each row's entry in the sparse table of the largest factor by the rest."""
        self.indices = (cells % n_rest).astype(np.int32)
        self.indptr = cells.searchsorted(np.arange(n_first + 1) * n_rest).astype(np.int32)

    def times(self, effects: Floats, rows: slice = slice(None)) -> Floats:
        """Z b."""
        first, *others = (effects.take(codes[rows], mode="clip") for codes in self.codes)
        for own in others:
            first += own
        return first

    def transposed(self, values: Floats, rows: slice = slice(None)) -> Floats:
        """Z'r."""
        return np.sum([sums_by(codes[rows], values, self.size) for codes in self.codes], axis=0)


class PenalisedEquations:
    """M, factored, for the rows' weights and each factor's standard deviation."""

    def __init__(self, levels: Levels, weights: Floats, sds: Floats) -> None:
        self._levels, self._sds, n_first = levels, sds, levels.n_first
        self.scales = sds[levels.owners]
        diagonal = 1 + self.scales**2 * levels.transposed(weights)
        self._pivots, self._roots = diagonal[:n_first], []
        self.log_determinant = float(np.log(self._pivots).sum())
        if not levels.others:
            return
        # The table holds M's entries, each divided by the root of its pivot.
        table = np.zeros(len(levels.indices))
        for k, entries in levels.entries.items():
            np.add.at(table, entries, weights * sds[k])
        table *= np.repeat(sds[levels.largest] / np.sqrt(self._pivots), np.diff(levels.indptr))
        shape = n_first, levels.size - n_first
        self._table = sparse.csr_array((table, levels.indices, levels.indptr), shape)
        squares = np.zeros(levels.n_squared)
        for (j, k), at in levels.pairs.items():
            np.add.at(squares, at, weights * (sds[j] * sds[k]))
        squares[levels.diagonal] = diagonal[n_first:] / 2
        for block in levels.blocks:
            schur = block.of(squares) + block.of(squares).T
            self._eliminate(block, schur)
            root = linalg.cholesky(schur, lower=True, overwrite_a=True, check_finite=False)
            self._roots.append(root)
            self.log_determinant += 2 * float(np.log(root.diagonal()).sum())

    def _chunks(self, block: _Block, step: int) -> Iterator[tuple[slice, slice, Matrix]]:
        """So many of the block's rows of the table at a time: their levels, entries and matrix."""
        table = self._table
        for start in range(block.first.start, block.first.stop, step):
            own = slice(start, min(start + step, block.first.stop))
            ends = table.indptr[own.start : own.stop + 1]
            at = slice(ends[0], ends[-1])
            parts = table.data[at], table.indices[at] - block.rest.start, ends - ends[0]
            yield own, at, sparse.csr_array(parts, (len(ends) - 1, block.order))

    def _is_dense(self, block: _Block) -> bool:
        first, ends = block.first, self._table.indptr
        area = (first.stop - first.start) * block.order
        return bool(ends[first.stop] - ends[first.start] > _DENSE * area)

    def _eliminate(self, block: _Block, schur: Floats) -> None:
        if not self._is_dense(block):
            for _, _, chunk in self._chunks(block, len(self._pivots)):
                schur -= (chunk.T @ chunk).toarray()
            return
        for _, _, chunk in self._chunks(block, max(2 * _CHUNK // block.order, 256)):
            filled = chunk.toarray()
            schur -= filled.T @ filled

    def solve(self, right: Floats) -> Floats:
        """M⁻¹ times a vector."""
        if not self._roots:
            return right / self._pivots
        roots, n_first = np.sqrt(self._pivots), len(self._pivots)
        first = right[:n_first] / roots
        rest = right[n_first:] - first @ self._table
        for block, root in zip(self._levels.blocks, self._roots, strict=True):
            rest[block.rest] = linalg.cho_solve((root, True), rest[block.rest], check_finite=False)
        return np.concatenate([(first - self._table @ rest) / roots, rest])

    def draw(self, random: np.random.Generator) -> Floats:
        """A normal vector with covariance M⁻¹."""
        first, rest = np.split(random.standard_normal(self._levels.size), [len(self._pivots)])
        if self._roots:
            for block, root in zip(self._levels.blocks, self._roots, strict=True):
                rest[block.rest] = linalg.solve_triangular(root, rest[block.rest], "T", lower=True)
            first -= self._table @ rest
        return np.concatenate([first / np.sqrt(self._pivots), rest])

    def _schur_inverse(self) -> Floats:
        squares = np.empty(self._levels.n_squared)
        for block, root in zip(self._levels.blocks, self._roots, strict=True):
            lower = linalg.lapack.dpotri(root, lower=True)[0]
            block.of(squares)[:] = lower + np.tril(lower, -1).T
        return squares

    def variances(self) -> tuple[Floats, Floats]:
        """The diagonal of M⁻¹, and the variance that M⁻¹ gives each row's sum of effects."""
        levels, sds = self._levels, self._sds
        if not self._roots:
            return 1 / self._pivots, levels.times(self.scales**2 / self._pivots)
        inverse, first = self._schur_inverse(), np.ones(len(self._pivots))
        crossed = np.empty(len(levels.indices))
        for block in levels.blocks:
            for own, at, chunk in self._chunks(block, max(_CHUNK // block.order, 64)):
                down = np.repeat(np.arange(chunk.shape[0]), np.diff(chunk.indptr))
                left = chunk.toarray() if self._is_dense(block) else chunk
                found = (left @ block.of(inverse)).ravel()[down * block.order + chunk.indices]
                first[own] += sums_by(down, found * chunk.data, chunk.shape[0])
                crossed[at] = found / np.sqrt(self._pivots[own])[down]
        diagonal = np.concatenate([first / self._pivots, inverse[levels.diagonal]])
        of_rows, of_levels = np.empty(len(levels.codes[0])), self.scales**2 * diagonal
        for start in range(0, len(of_rows), _CHUNK // 8):
            rows = slice(start, start + _CHUNK // 8)
            of_rows[rows] = levels.times(of_levels, rows)
            for k, entries in levels.entries.items():
                of_rows[rows] -= 2 * sds[levels.largest] * sds[k] * crossed[entries[rows]]
            for (j, k), pairs in levels.pairs.items():
                of_rows[rows] += 2 * sds[j] * sds[k] * inverse[pairs[rows]]
        return diagonal, of_rows

    def variances_of(self, sums: Matrix) -> Floats:
        """The same for any sums of effects, given as a sparse row of weights for each."""
        n_first, scaled = len(self._pivots), sparse.csr_array(sums * self.scales)
        first = sparse.csr_array(scaled[:, :n_first] / np.sqrt(self._pivots))
        variances = (first * first).sum(axis=1)
        inverse = self._schur_inverse() if self._roots else variances[:0]
        step = max(4 * _CHUNK // self._levels.largest_block, 64)
        for start in range(0, len(variances) * bool(self._roots), step):
            rows = slice(start, start + step)
            rest = sparse.csc_array(scaled[rows, n_first:] - first[rows] @ self._table)
            for block in self._levels.blocks:
                if rest.indptr[block.rest.start] < rest.indptr[block.rest.stop]:
                    own = rest[:, block.rest]
                    product = own @ block.of(inverse)
                    variances[rows] += (own * product).sum(axis=1)
        return variances
