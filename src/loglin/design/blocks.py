"""The design of a model with several linear predictors for each row.

Each predictor of each row is a cell, and cells are laid out predictor by predictor. A predictor is
a signed sum of parts, which are designs on the rows, and parts may share coefficients. The
information of a row is a block, with an entry for each pair of its predictors.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations_with_replacement, pairwise
from typing import Self

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.design.base import DirectDesign
from loglin.design.equations import Cholesky
from loglin.design.matrices import Matrix, dense, side_by_side
from loglin.design.rows import RowDesign

Blocks = Mapping[tuple[int, int], Floats]
"""Entry i ≤ j of a symmetric matrix for each row. An entry that is left out is 0."""


class BlockDesign(DirectDesign):
    signs: Floats | None = None
    """A factor for each cell, as (predictors, rows)."""

    def __init__(
        self, parts: Sequence[RowDesign], loadings: Floats, coding: Floats | None = None
    ) -> None:
        """`loadings` is (predictors, parts), and `coding` is (all parts' columns, coefficients)."""
        ends = np.cumsum([0, *(part.n_columns for part in parts)]).tolist()
        self.parts, self.loadings = parts, loadings
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self._uses = [[(a, own[a]) for a in np.flatnonzero(own).tolist()] for own in loadings]
        self.coding = np.eye(ends[-1]) if coding is None else coding
        self.n_columns, self.rounding = self.coding.shape[1], max(p.rounding for p in parts)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of predictors and of rows."""
        return len(self.loadings), self.parts[0].n_rows

    def select(self, rows: Integers | slice) -> Self:
        design, chosen = copy.copy(self), {id(p): p for p in self.parts}
        chosen = {key: part.select(rows) for key, part in chosen.items()}
        design.parts = [chosen[id(part)] for part in self.parts]
        design.signs = None if self.signs is None else self.signs[:, rows]
        return design

    def recoded(self, recoding: Matrix) -> "BlockDesign":
        return BlockDesign(self.parts, self.loadings, self.coding @ dense(recoding))

    def signed(self, signs: Floats) -> Self:
        design = copy.copy(self)
        design.signs = signs
        return design

    def combination(self, weights: Floats, beta: Floats) -> Floats:
        """A weighted sum of each row's predictors."""
        own, total = self.coding @ beta, np.zeros(self.shape[1])
        for part, span, weight in zip(
            self.parts, self._spans, weights @ self.loadings, strict=True
        ):
            if weight:
                total += part.times(weight * own[span])
        return total

    def times(self, beta: Floats) -> Floats:
        own = self.coding @ beta
        products = [part.times(own[at]) for part, at in zip(self.parts, self._spans, strict=True)]
        cells = self.loadings @ np.array(products)
        return (cells if self.signs is None else cells * self.signs).ravel()

    def _by_part(self, values: Floats) -> Iterator[tuple[RowDesign, Floats]]:
        values = values.reshape(self.shape)
        values = values if self.signs is None else values * self.signs
        return zip(self.parts, self.loadings.T @ values, strict=True)

    def transposed(self, values: Floats) -> Floats:
        sums = [part.transposed(own) for part, own in self._by_part(values)]
        return np.concatenate(sums) @ self.coding

    def cross(self, codes: Integers, size: int, values: Floats) -> Matrix:
        sums = [part.cross(codes, size, own) for part, own in self._by_part(values)]
        return side_by_side(sums) @ self.coding

    def gram(self, weights: Floats) -> Floats:
        return self.information({(i, i): own for i, own in enumerate(weights.reshape(self.shape))})

    def information(self, blocks: Blocks) -> Floats:
        """X'WX, where W has a block for each row."""
        of_parts: dict[tuple[int, int], Floats] = {}
        for pair, entry in blocks.items():
            for i, j in {pair, pair[::-1]}:
                for a, first in self._uses[i]:
                    for b, second in self._uses[j]:
                        if a <= b:
                            own = entry if first * second == 1 else entry * (first * second)
                            of_parts[a, b] = of_parts[a, b] + own if (a, b) in of_parts else own
        return self._assembled(of_parts)

    def products(self, values: Floats) -> Floats:
        """The sum over the rows of ss', where s sums the row's cells of X times their values."""
        sums = [own for _, own in self._by_part(values)]
        pairs = combinations_with_replacement(range(len(sums)), 2)
        return reduce(np.add, (self._assembled({(a, b): sums[a] * sums[b]}) for a, b in pairs))

    def _assembled(self, of_parts: Blocks) -> Floats:
        gram = np.zeros((len(self.coding),) * 2)
        for (a, b), weights in of_parts.items():
            block = self.parts[a].gram_with(self.parts[b], weights)
            gram[self._spans[a], self._spans[b]] = block
            gram[self._spans[b], self._spans[a]] = block.T
        return self.coding.T @ gram @ self.coding

    def sample(self) -> Integers | None:
        """Enough rows for a rough fit; None if that would be much of the data."""
        return max(self.parts, key=lambda part: part.n_columns).sample()

    def is_surely_full_rank(self, rows: Mask) -> bool:
        if (sample := self.sample()) is None:
            return False
        weights = rows.reshape(self.shape)[:, sample[::4]].astype(np.float64)
        return Cholesky(self.select(sample[::4]).gram(weights)).is_exact
