"""How effects become coefficients, and what the coefficients are called.

Under treatment coding a variable's first level has effect 0 and is not listed. Under sum coding
the effects sum to 0, and all are listed. Within a term the first variable runs fastest.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.labels import Levels
from loglin.design.matrices import Matrix, from_entries, identity

Coding = Literal["treatment", "sum"]
CODINGS = ("treatment", "sum")
Variables = tuple[str, ...]


@dataclass(frozen=True)
class TermLabels:
    """The names of one term's coefficients."""

    parts: tuple[tuple[str, Sequence[str] | None], ...]
    """Each factor with its listed levels, and each slope with None."""

    @property
    def name(self) -> str:
        return ":".join(name for name, _ in self.parts) or "Intercept"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([len(labels) for _, labels in self.parts if labels is not None])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def names(self) -> Iterator[str]:
        pieces = [
            [name] if labels is None else [f"{name}[{label}]" for label in labels]
            for name, labels in reversed(self.parts)
        ]
        return (":".join(reversed(chosen)) or "Intercept" for chosen in product(*pieces))


def listed_levels(levels: Sequence[str], coding: Coding) -> Sequence[str]:
    """The levels that have a coefficient."""
    return levels if coding == "sum" and len(levels) > 1 else levels[1:]


def hierarchical_labels(
    terms: Sequence[Variables], levels: Levels, coding: Coding
) -> list[TermLabels]:
    """The labels of the intercept and of each term."""
    parts = {name: (name, listed_levels(labels, coding)) for name, labels in levels.items()}
    return [TermLabels(tuple([parts[name] for name in term])) for term in ((), *terms)]


def contrasts(
    values: Floats, variables: Variables, coding: Coding, power: int | None = None
) -> Iterator[tuple[Variables, Floats]]:
    """Split a function on a table into the coefficients of each subset of its variables.

    `values` has an axis for each variable, and may have one more that is carried along. With a
    `power`, each cell's weight is replaced by that power of its size: 2 takes the variances of
    independent cells to those of the coefficients.
    """
    for axis in range(len(variables)):
        values = np.moveaxis(_along_first(np.moveaxis(values, axis, 0), coding, power), 0, axis)
    carried = values.shape[len(variables) :]
    for degree in range(len(variables) + 1):
        for term in combinations(variables, degree):
            block = values[tuple([slice(1, None) if name in term else 0 for name in variables])]
            yield term, np.reshape(block, (math.prod(block.shape[:degree]), *carried), order="F")


def _along_first(values: Floats, coding: Coding, power: int | None) -> Floats:
    """The baseline, then the effect of each listed level."""
    k = len(values)
    if coding == "treatment" or k == 1:
        baseline = values[:1]
        effects = values[1:] + baseline if power else values[1:] - baseline
    elif power:
        baseline = values.sum(axis=0, keepdims=True) / k**power
        effects = values * (1 - 2 / k) + baseline
    else:
        baseline = values.mean(axis=0, keepdims=True)
        effects = values - baseline
    return np.concatenate([baseline, effects])


def term_slices(labels: Sequence[TermLabels]) -> Mapping[Variables, slice]:
    """Where each term's coefficients stand."""
    slices, start = {}, 0
    for term in labels:
        slices[tuple([name for name, _ in term.parts])] = slice(start, start := start + term.size)
    return slices


def treatment_to_sum(matrix: Floats, terms: Sequence[Variables], levels: Levels) -> Floats:
    """Recode each column of `matrix`, a vector of a hierarchical model's coefficients."""
    before = term_slices(hierarchical_labels(terms, levels, "treatment"))
    after = term_slices(hierarchical_labels(terms, levels, "sum"))
    recoded = np.zeros((max(rows.stop for rows in after.values()), matrix.shape[1]))
    for term, rows in before.items():
        effects = np.zeros([*(len(levels[name]) for name in term), matrix.shape[1]])
        listed = effects[(slice(1, None),) * len(term)]
        listed[...] = matrix[rows].reshape(listed.shape, order="F")
        for part, coefficients in contrasts(effects, term, "sum"):
            recoded[after[part]] += coefficients
    return recoded


def contrast_matrix(n_levels: int, coding: Coding | None) -> Matrix:
    """Each level's values in a factor's columns. With no coding, every level has a column."""
    if coding is None:
        return identity(n_levels)
    columns, shape = np.arange(n_levels - 1), (n_levels, n_levels - 1)
    if coding == "treatment":
        return from_entries(columns + 1, columns, np.ones(n_levels - 1), shape)
    rows = np.concatenate([columns, np.full(n_levels - 1, n_levels - 1)])
    return from_entries(rows, np.tile(columns, 2), np.repeat([1.0, -1.0], n_levels - 1), shape)


def listing_matrix(n_levels: int, coding: Coding | None) -> Matrix:
    """From the coefficients of a factor's columns to those that are listed."""
    if coding == "sum" and n_levels > 1:
        return contrast_matrix(n_levels, coding)
    return identity(n_levels - (coding is not None))
