"""The terms of a regression as blocks of columns: which factors get contrasts, and the names."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np

from loglin.core.labels import Levels
from loglin.design.coding import (
    Coding,
    TermLabels,
    contrast_matrix,
    listed_levels,
    listing_matrix,
)
from loglin.design.matrices import Matrix, kronecker, placed


@dataclass(frozen=True)
class CodedFactor:
    name: str
    n_levels: int
    coding: Coding | None
    """None if every level has a column."""


@dataclass(frozen=True)
class ColumnBlock:
    """One term's columns: the product of its slopes, within each combination of its factors."""

    factors: tuple[CodedFactor, ...]
    slopes: tuple[str, ...]
    labels: TermLabels

    @property
    def factor_names(self) -> frozenset[str]:
        return frozenset(factor.name for factor in self.factors)

    @property
    def n_columns(self) -> int:
        return math.prod(f.n_levels - (f.coding is not None) for f in self.factors)

    def matrix_on(self, grid: Mapping[str, int]) -> Matrix:
        """The columns without their slopes, on a table of factors that includes the block's."""
        sizes = tuple(grid.values())
        positions = dict(
            zip(grid, np.indices(sizes).reshape(len(sizes), math.prod(sizes)), strict=True)
        )
        cells = np.zeros(math.prod(sizes), np.intp)
        for factor in reversed(self.factors):
            cells = cells * factor.n_levels + positions[factor.name]
        return _product([contrast_matrix(f.n_levels, f.coding) for f in self.factors])[cells]

    def listing(self) -> Matrix:
        return _product([listing_matrix(f.n_levels, f.coding) for f in self.factors])


@dataclass(frozen=True)
class ColumnLayout:
    """All the columns of a regression, in order."""

    blocks: tuple[ColumnBlock, ...]
    levels: Levels

    @cached_property
    def starts(self) -> list[int]:
        """Each block's first column, and then the number of columns."""
        return [0, *accumulate(block.n_columns for block in self.blocks)]

    @property
    def n_columns(self) -> int:
        return self.starts[-1]

    def listing(self) -> Matrix:
        """From the coefficients of the columns to those that are listed."""
        tops = [0, *accumulate(block.labels.size for block in self.blocks)]
        blocks = zip(tops, self.starts, [block.listing() for block in self.blocks], strict=False)
        return placed(list(blocks), (tops[-1], self.n_columns))


def lay_out(
    terms: Sequence[Sequence[str]],
    levels: Levels,
    intercept: bool,
    coding: Coding,
    implied: Sequence[frozenset[str]] = (),
    with_baseline: Collection[str] = (),
) -> ColumnLayout:
    """Names that have `levels` are factors, and the others slopes.

    As in R, a factor gets contrasts if the rest of its term is part of an earlier term, and
    otherwise a column for every level. With no intercept, the first factor stands in for it.
    `implied` terms count as earlier. Factors `with_baseline` always get treatment contrasts.
    """
    blocks = [ColumnBlock((), (), TermLabels(()))] if intercept else []
    earlier = list(implied)
    exactly: set[frozenset[str]] = set()
    has_constant = intercept
    for term in terms:
        factors = []
        for name in filter(levels.__contains__, term):
            rest = frozenset(term) - {name}
            is_implied = rest in exactly or not rest or any(rest <= other for other in earlier)
            use: Coding | None = "treatment" if name in with_baseline else coding
            use = use if is_implied and has_constant else None
            factors.append(CodedFactor(name, len(levels[name]), use))
            has_constant = True
        listed = {
            f.name: listed_levels(levels[f.name], f.coding) if f.coding else levels[f.name]
            for f in factors
        }
        slopes = tuple(name for name in term if name not in levels)
        labels = TermLabels(tuple((name, listed.get(name)) for name in term))
        blocks.append(ColumnBlock(tuple(factors), slopes, labels))
        earlier.append(frozenset(term))
        exactly.add(earlier[-1])
    return ColumnLayout(tuple(blocks), levels)


def _product(matrices: Sequence[Matrix]) -> Matrix:
    """The Kronecker product in which the first factor runs fastest."""
    return reduce(lambda inner, outer: kronecker(outer, inner), matrices, np.ones((1, 1)))
