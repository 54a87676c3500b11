"""The terms of a regression as blocks of columns: which factors get contrasts, and the names."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise, product

import numpy as np

from loglin.core.labels import Levels
from loglin.design.coding import (
    TREATMENT,
    Coding,
    Scheme,
    TermLabels,
    contrast_matrix,
    listing_matrix,
)
from loglin.design.matrices import Matrix, kronecker, placed


@dataclass(frozen=True)
class CodedFactor:
    name: str
    n_levels: int
    scheme: Scheme | None
    """None if every level has a column."""
    reference: int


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
        return math.prod(f.n_levels - (f.scheme is not None) for f in self.factors)

    def matrix_on(self, grid: Mapping[str, int]) -> Matrix:
        """The columns without their slopes, on a table of factors that includes the block's."""
        sizes = tuple(grid.values())
        positions = dict(
            zip(grid, np.indices(sizes).reshape(len(sizes), math.prod(sizes)), strict=True)
        )
        cells = np.zeros(math.prod(sizes), np.intp)
        for factor in reversed(self.factors):
            cells = cells * factor.n_levels + positions[factor.name]
        matrices = [contrast_matrix(f.n_levels, f.scheme, f.reference) for f in self.factors]
        return _product(matrices)[cells]

    def listing(self) -> Matrix:
        return _product([listing_matrix(f.n_levels, f.scheme) for f in self.factors])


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

    def spans(self) -> list[tuple[TermLabels, slice]]:
        """Each term's labels, and its columns. A term with several slopes has a block for each."""
        firsts = {block.labels.name: at for at, block in reversed(list(enumerate(self.blocks)))}
        return [
            (self.blocks[first].labels, slice(self.starts[first], self.starts[last]))
            for first, last in pairwise([*sorted(firsts.values()), len(self.blocks)])
        ]

    def outermost_spans(self) -> list[tuple[str, slice]]:
        """The name and the columns of each term that no other contains."""
        spans = {frozenset(name for name, _ in own.parts): (own, at) for own, at in self.spans()}
        return [
            (labels.name, span)
            for term, (labels, span) in spans.items()
            if term and not any(term < other for other in spans)
        ]

    def listing(self) -> Matrix:
        """From the coefficients of the columns to those that are listed."""
        parts = [block.listing() for block in self.blocks]
        tops = [0, *accumulate(part.shape[0] for part in parts)]
        return placed(list(zip(tops, self.starts, parts, strict=False)), (tops[-1], self.n_columns))


def lay_out(
    terms: Sequence[Sequence[str]],
    levels: Levels,
    intercept: bool,
    coding: Coding,
    implied: Sequence[frozenset[str]] = (),
    with_baseline: Collection[str] = (),
    bases: Mapping[str, Sequence[str]] = {},
) -> ColumnLayout:
    """Names that have `levels` are factors, those in `bases` several slopes, and the rest one.

    As in R, a factor gets contrasts if the rest of its term is part of an earlier term, and
    otherwise a column for every level. With no intercept, the first factor stands in for it.
    `implied` terms count as earlier. Factors `with_baseline` always get treatment contrasts.
    """
    blocks = [ColumnBlock((), (), TermLabels(()))] if intercept else []
    earlier = list(implied)
    exactly: set[frozenset[str]] = set()
    has_constant = intercept
    for term in terms:
        factors, listed = [], {}
        for name in filter(levels.__contains__, term):
            rest = frozenset(term) - {name}
            is_implied = rest in exactly or not rest or any(rest <= other for other in earlier)
            own = TREATMENT if name in with_baseline else coding
            scheme = own.scheme if is_implied and has_constant else None
            factors.append(CodedFactor(name, len(levels[name]), scheme, own.reference(name)))
            listed[name] = own.listed(name, levels[name]) if scheme else levels[name]
            has_constant = True
        # Blocks follow each other, so the labels of a basis must run slowest.
        names = sorted(term, key=bases.__contains__)
        labels = TermLabels(tuple((name, listed.get(name, bases.get(name))) for name in names))
        choices = [
            [f"{name}[{label}]" for label in bases[name]] if name in bases else [name]
            for name in reversed(names)
            if name not in levels
        ]
        blocks += [ColumnBlock(tuple(factors), s[::-1], labels) for s in product(*choices)]
        earlier.append(frozenset(term))
        exactly.add(earlier[-1])
    return ColumnLayout(tuple(blocks), levels)


def _product(matrices: Sequence[Matrix]) -> Matrix:
    """The Kronecker product in which the first factor runs fastest."""
    return reduce(lambda inner, outer: kronecker(outer, inner), matrices, np.ones((1, 1)))
