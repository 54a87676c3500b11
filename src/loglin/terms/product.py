"""Terms that multiply parameters: in each cell, a sum of products θ[first] θ[second].

Many θ give the same model, so each term has a normal form, in which it is reported. Its state has
the `labels` and observed `weights` of each set of scores, and the position of each `reference`.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.terms.base import CellData, State, Term


class Block(NamedTuple):
    """Some of a product's coefficients."""

    role: str
    """`phi`, `score`, `strength` or `pattern`."""
    parts: tuple[tuple[str, Sequence[str] | None], ...]
    """Those of their names: each with its labels, of which the first runs fastest."""


class Product(Term):
    is_for_tables = True
    signs: ClassVar[tuple[int, ...]] = (1,)
    """What the sum may be multiplied by, where θ cannot turn it round."""

    @abstractmethod
    def columns(self, state: State, data: CellData) -> Integers:  # type: ignore[override]
        """The positions in θ of each product's two factors, with shape (2, products, cells)."""

    @abstractmethod
    def start(
        self, state: State, excess: Floats, sign: int, random: np.random.Generator | None
    ) -> Floats:
        """A θ for a table of its variables, `excess`, of log(observed/fitted); or a random one."""

    @abstractmethod
    def normalised(self, state: State, theta: Floats) -> Floats:
        """The normal form, which differs from θ only by what the implied margins take up."""

    @abstractmethod
    def constraints(self, state: State, theta: Floats) -> Floats:
        """Rows whose product with a small change of a normal θ is 0 if it stays normal."""

    @abstractmethod
    def coefficients(self, state: State, theta: Floats, sign: int) -> tuple[Floats, Floats]:
        """Those of a normal θ, and a row of each one's derivatives."""

    @abstractmethod
    def blocks(self, state: State) -> list[Block]: ...

    @abstractmethod
    def noise_shape(self, state: State, n_used: int) -> tuple[int, int]:
        """The shape of the residuals that its dimensions beyond `n_used` are free to fit."""

    @property
    def dimensions(self) -> int:
        """How many products it sums."""
        return 1

    def n_positive(self, state: State) -> int:
        """How many of θ, the first, cannot be negative."""
        return 0

    def without_free(self, state: State, information: Floats) -> State:
        """The state in which scores that the scaled `information` leaves free set no scale."""
        return state
