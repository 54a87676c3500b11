"""`rc(a, b, M)` and `rc_equal(a, b)`: Goodman's association models, whose scores are estimated.

θ has a row for each score and a column for each dimension. In its normal form each set's columns
have mean 0 and are orthogonal, and their variance is the dimension's φ, largest first.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio
from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.terms.base import CellData, State
from loglin.terms.product import Block, Product
from loglin.terms.square import shared_scale


class RowColumn(Product):
    parameters = ("a", "b")
    constants: ClassVar[tuple[str, ...]] = ("dimensions",)
    default_constants: ClassVar[tuple[float, ...]] = (1.0,)

    def check(self) -> None:
        if self.dimensions < 1 or self.dimensions != self.atom.constants[0]:
            raise LoglinError("The dimensions of rc() are a whole number, 1 or more.")

    @property
    def dimensions(self) -> int:
        return int(self.atom.constants[0]) if self.atom.constants else 1

    @property
    def implied(self) -> Sequence[tuple[str, ...]]:
        return [(name,) for name in self.atom.columns]

    def learn(self, data: CellData) -> State:
        margins = [data.table.margin(name) for name in self.atom.columns]
        for name, margin in zip(self.atom.columns, margins, strict=True):
            if (n_levels := int(np.count_nonzero(margin.array))) <= self.dimensions:
                raise LoglinError(
                    f"{self.atom.name} needs more levels than dimensions, and {name} has counts "
                    f"in {counted(n_levels, 'level')}. Use fewer dimensions, or leave it out."
                )
        sizes = [len(margin.array) for margin in margins]
        return {
            "labels": [list(data.table.levels[name]) for name in self.atom.columns],
            "weights": [(margin.array / margin.total).tolist() for margin in margins],
            "rows": [[*range(sizes[0])], [*range(sizes[0], sum(sizes))]],
        }

    def columns(self, state: State, data: CellData) -> Integers:  # type: ignore[override]
        sides = zip(state["rows"], self.atom.columns, strict=True)
        rows = np.array([np.take(own, data.factor(name).codes) for own, name in sides])
        return rows[:, None] * self.dimensions + np.arange(self.dimensions)[:, None]

    def _sets(self, state: State, theta: Any) -> list[tuple[Any, Floats]]:
        """Each set of scores, with its weights."""
        weights = [*map(np.array, state["weights"])]
        scores = np.split(theta.reshape(-1, self.dimensions), [len(weights[0])])
        return list(zip(scores, weights, strict=False))

    def start(
        self, state: State, excess: Floats, sign: int, random: np.random.Generator | None
    ) -> Floats:
        rows, columns = map(np.array, state["weights"])
        excess = excess - rows @ excess
        excess -= (excess @ columns)[:, None]
        scaled = excess * np.sqrt(np.outer(rows, columns))
        _, sizes, right = np.linalg.svd(scaled, full_matrices=False)
        if random is not None:
            # Any mixture of the leading dimensions, each column taking its scores from the rows'.
            mixture = (
                random.standard_normal((len(sizes), self.dimensions)) * np.sqrt(sizes)[:, None]
            )
            right = np.linalg.qr(right.T @ mixture)[0].T
        second = ratio(right[: self.dimensions].T, np.sqrt(columns)[:, None])
        return self.normalised(state, np.vstack([excess * columns @ second, second]))

    def normalised(self, state: State, theta: Floats) -> Floats:
        (first, rows), (second, columns) = self._sets(state, theta)
        first, second = first - rows @ first, second - columns @ second
        one, other = (
            np.linalg.qr(np.sqrt(w)[:, None] * x)[1] for x, w in ((first, rows), (second, columns))
        )
        left, phi, right = np.linalg.svd(one @ other.T)
        scale = np.where(phi > 1e-12, ratio(np.ones(1), np.sqrt(phi)), 0)
        first, second = first @ other.T @ right.T * scale, second @ one.T @ left * scale
        return (np.vstack([first, second]) * _rising(first, rows)).ravel()

    def constraints(self, state: State, theta: Floats) -> Floats:
        sets, unit = self._sets(state, theta), np.eye(self.dimensions)

        def row(side: int, entries: Floats) -> Floats:
            parts = [entries if at == side else 0 * own for at, (own, _) in enumerate(sets)]
            return np.concatenate(parts, axis=None)

        found = [row(at, np.outer(w, one)) for at, (_, w) in enumerate(sets) for one in unit]
        for m, k in combinations_with_replacement(range(self.dimensions * (len(sets) > 1)), 2):
            pair = np.outer(unit[m], unit[k]) + np.outer(unit[k], unit[m])
            first, second = (row(at, w[:, None] * own @ pair) for at, (own, w) in enumerate(sets))
            found += [first - second] if m == k else [first, second]
        return np.array(found)

    def coefficients(self, state: State, theta: Floats, sign: int) -> tuple[Floats, Floats]:
        sets = self._sets(state, theta)
        phi = sets[0][1] @ sets[0][0] ** 2
        positions = self._sets(state, np.arange(len(theta)))
        of_phi, values, slopes = np.zeros((len(phi), len(theta))), [sign * phi], []
        for (own, weights), (at, _) in zip(sets, positions, strict=True):
            for m, root in enumerate(np.sqrt(phi)):
                scores = own[:, m] / root if root else np.full(len(own), np.nan)
                of_phi[m, at[:, m]] = 2 / len(sets) * sign * weights * own[:, m]
                slopes.append(np.zeros((len(own), len(theta))))
                if root:
                    slopes[-1][:, at[:, m]] = (
                        np.eye(len(own)) - np.outer(scores, weights * scores)
                    ) / root
                values.append(scores)
        return np.concatenate(values), np.vstack([of_phi, *slopes])

    def blocks(self, state: State) -> list[Block]:
        numbers = [str(m + 1) for m in range(self.dimensions)]
        sides = zip(self.atom.columns, state["labels"], strict=True)
        scores = [Block("score", (side, ("score", numbers))) for side in sides]
        return [Block("phi", (("phi", numbers),)), *scores]

    def noise_shape(self, state: State, n_used: int) -> tuple[int, int]:
        rows, columns = (int(np.count_nonzero(state["weights"][at])) for at in (0, -1))
        return rows - 1 - n_used, columns - 1 - n_used

    def without_free(self, state: State, information: Floats) -> State:
        kept = []
        for positions, weights in self._sets(state, np.arange(len(information))):
            least = np.linalg.eigvalsh(information[positions[:, :, None], positions[:, None]])[:, 0]
            own = weights * (least > 1e-9)
            kept.append(own / own.sum() if np.count_nonzero(own) > self.dimensions else weights)
        return {**state, "weights": [own.tolist() for own in kept]}

    def notes(self, state: State) -> list[str]:
        return [
            f"The scores of {self.atom.name} have mean 0 and variance 1 in the observed margins. "
            "They can fit noise, so phi has no z: test it against a model without it."
        ]


class EqualScores(RowColumn):
    """One set of scores for a square table's rows and columns, weighted by both margins."""

    constants = ()
    default_constants = ()
    signs = (1, -1)

    def check(self) -> None:
        pass

    def learn(self, data: CellData) -> State:
        own = super().learn(data)
        labels, *rows = shared_scale(data.table, *self.atom.columns)
        weights = np.bincount(np.concatenate(rows), np.concatenate(own["weights"])) / 2
        return {
            "labels": [labels],
            "weights": [weights.tolist()],
            "rows": [r.tolist() for r in rows],
        }

    def start(
        self, state: State, excess: Floats, sign: int, random: np.random.Generator | None
    ) -> Floats:
        [weights] = map(np.array, state["weights"])
        square, root = np.zeros((len(weights),) * 2), np.sqrt(weights)
        square[np.ix_(*state["rows"])] = sign * excess
        centring = root[:, None] * (np.eye(len(root)) - weights)
        sizes, vectors = np.linalg.eigh(centring @ (square + square.T) @ centring.T / 2)
        mixture = (
            np.arange(len(root)) == len(root) - 1
            if random is None
            else random.standard_normal(len(root))
        )
        scores = vectors @ (mixture / np.linalg.norm(mixture))
        return self.normalised(state, ratio(scores, root) * np.sqrt(max(sizes[-1], 1e-3)))

    def normalised(self, state: State, theta: Floats) -> Floats:
        [(scores, weights)] = self._sets(state, theta)
        return ((scores - weights @ scores) * _rising(scores, weights)).ravel()

    def blocks(self, state: State) -> list[Block]:
        return [Block("phi", (("phi", ["1"]),)), Block("score", (("score", state["labels"][0]),))]


def _rising(scores: Floats, weights: Floats) -> Floats:
    """For each dimension, the sign that makes the scores tend to rise with the levels."""
    ranks = np.arange(len(weights))
    trend = (weights * (ranks - weights @ ranks)) @ scores
    return np.where(trend < 0, -1.0, 1.0)
