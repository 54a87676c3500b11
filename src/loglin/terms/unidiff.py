"""`unidiff(layer, a, b)`: one pattern of association, with a strength for each layer.

θ has the strengths, and then the pattern row by row. In its normal form the reference layer has
strength 1, and the pattern is that layer's log odds ratios against the reference levels.

Beside `a:b`, which takes up any constant added to the strengths, it is Goodman and Hout's model of
how the layers depart from a common association. The strengths then have no zero, and so no ratios.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio
from loglin.terms.base import CellData, State
from loglin.terms.product import Block, Product


class Unidiff(Product):
    parameters = ("layer", "a", "b")

    @property
    def implied(self) -> Sequence[tuple[str, ...]]:
        layer, a, b = self.atom.columns
        return [(layer, a), (layer, b)]

    @property
    def remainder(self) -> Sequence[tuple[str, ...]]:
        return [self.atom.columns[1:]]

    def learn(self, data: CellData) -> State:
        names, table = self.atom.columns, data.table
        return {
            "labels": [list(table.levels[name]) for name in names],
            "weights": [(table.margin(name).array / table.total).tolist() for name in names],
            "is_departure": data.has_term(names[1:]),
        }

    def columns(self, state: State, data: CellData) -> Integers:  # type: ignore[override]
        n_layers, _, n_columns = map(len, state["labels"])
        layer, a, b = (data.factor(name).codes.astype(np.intp) for name in self.atom.columns)
        return np.array([[layer], [n_layers + a * n_columns + b]])

    def n_positive(self, state: State) -> int:
        return 0 if state["is_departure"] else len(state["labels"][0])

    def _split(self, state: State, theta: Any) -> tuple[Any, Any]:
        n_layers, *shape = map(len, state["labels"])
        return theta[:n_layers], theta[n_layers:].reshape(shape)

    def start(
        self, state: State, excess: Floats, sign: int, random: np.random.Generator | None
    ) -> Floats:
        layers = np.array(state["weights"][0])
        strengths = (
            np.ones(len(layers)) if random is None else random.exponential(size=len(layers)) ** 2
        )
        _, rows, columns = map(np.array, state["weights"])
        excess = excess - (rows @ excess)[:, None]
        excess -= (excess @ columns)[:, :, None]
        pattern = np.tensordot(layers * strengths, excess, 1) / (layers @ strengths**2)
        if random is None and (weighted := pattern * np.outer(rows, columns)).any():
            strengths = np.maximum(np.tensordot(excess, weighted) / (pattern * weighted).sum(), 0.2)
        return np.concatenate([strengths, pattern], axis=None)

    def _anchor(self, state: State, strengths: Floats) -> int:
        """The layer of strength 1: the reference, unless that has none."""
        known = strengths * (np.array(state["weights"][0]) > 0)
        return int(state["reference"][0] if known[state["reference"][0]] else known.argmax())

    def normalised(self, state: State, theta: Floats) -> Floats:
        strengths, pattern = self._split(state, theta)
        _, row, column = state["reference"]
        pattern = pattern - pattern[row]
        pattern, scale = (
            pattern - pattern[:, [column]],
            strengths[self._anchor(state, strengths)] or 1,
        )
        return np.concatenate([strengths / scale, pattern * scale], axis=None)

    def constraints(self, state: State, theta: Floats) -> Floats:
        strengths, _ = self._split(state, theta)
        is_fixed = np.zeros(len(theta))
        of_layers, of_pattern = self._split(state, is_fixed)
        of_layers[strengths == 0] = of_layers[self._anchor(state, strengths)] = 1
        of_pattern[state["reference"][1]] = of_pattern[:, state["reference"][2]] = 1
        return np.eye(len(theta))[is_fixed > 0]

    def coefficients(self, state: State, theta: Floats, sign: int) -> tuple[Floats, Floats]:
        (strengths, _), (layer, row, column) = self._split(state, theta), state["reference"]
        layers, cells = self._split(state, np.arange(len(theta)))
        layers = np.delete(layers, layer)
        cells = np.delete(np.delete(cells, row, 0), column, 1).T.ravel()
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(strengths[layers] / strengths[layer])
        values = np.r_[logs, theta[cells] * (strengths[layer] or np.nan)]
        if state["is_departure"] or not state["weights"][0][layer]:
            values[:] = np.nan
        slopes = np.r_[ratio(np.ones(1), strengths[layers]), np.full(len(cells), strengths[layer])]
        return values, np.eye(len(theta))[np.r_[layers, cells]] * slopes[:, None]

    def blocks(self, state: State) -> list[Block]:
        listed = [
            own[:at] + own[at + 1 :]
            for own, at in zip(state["labels"], state["reference"], strict=True)
        ]
        sides = zip(self.atom.columns[1:], listed[1:], strict=True)
        return [
            Block("strength", (("unidiff", listed[0]),)),
            Block("pattern", (("pattern", None), *sides)),
        ]

    def noise_shape(self, state: State, n_used: int) -> tuple[int, int]:
        n_layers, n_rows, n_columns = (int(np.count_nonzero(own)) for own in state["weights"])
        return n_layers - state["is_departure"], (n_rows - 1) * (n_columns - 1)

    def notes(self, state: State) -> list[str]:
        (layer, a, b), at = self.atom.columns, state["reference"][0]
        base = f"{layer}={state['labels'][0][at]}"
        if state["is_departure"]:
            return [
                f"With {a}:{b} beside it, {self.atom.name} is Goodman and Hout's layer effect "
                f"model, whose strengths have no ratios. For UNIDIFF, leave out {a}:{b}."
            ]
        if not state["weights"][0][at]:
            return [f"Strengths are against {base}, which has no counts. Give another reference=."]
        return [
            f"The pattern is the log odds ratios for {base}. In another layer they are all "
            "exp(unidiff) times as large."
        ]
