"""How effects become coefficients, and what the coefficients are called.

Under treatment coding a variable's reference level has effect 0 and is not listed. Under sum coding
the effects sum to 0, and all are listed. Within a term the first variable runs fastest.

A reference belongs to the coding, so choosing one leaves the order of the levels as it is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Literal

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels, label_of, level_position, match_name
from loglin.design.matrices import Matrix, from_entries, identity

Scheme = Literal["treatment", "sum"]
SCHEMES = ("treatment", "sum")
References = Mapping[str, object]
"""A label for each of some factors, as `reference=` has them."""
Variables = tuple[str, ...]


@dataclass(frozen=True)
class Coding:
    scheme: Scheme = "treatment"
    chosen: Mapping[str, int] = field(default_factory=dict)
    """The position of each reference level that is not the first."""

    @classmethod
    def of(cls, scheme: Scheme, references: References | None, levels: Levels) -> "Coding":
        chosen = {}
        for given, label in checked_references(references).items():
            name = match_name(given, list(levels), "variable")
            chosen[name] = level_position(name, levels[name], label)
        return cls(scheme, {name: at for name, at in chosen.items() if at})

    def reference(self, name: str) -> int:
        """Where a factor's reference stands among its levels."""
        return self.chosen.get(name, 0)

    def reference_first(self, name: str, n_levels: int) -> list[int]:
        """The positions of a factor's levels: the reference, then the others in order."""
        at = self.reference(name)
        return [at, *range(at), *range(at + 1, n_levels)]

    def listed(self, name: str, levels: Sequence[str]) -> Sequence[str]:
        """The levels that have a coefficient."""
        if self.scheme == "sum" and len(levels) > 1:
            return levels
        at = self.reference(name)
        return (*levels[:at], *levels[at + 1 :])


TREATMENT = Coding()
"""Against each first level, as the designs of tables are."""


def checked_references(references: References | None) -> dict[str, object]:
    if not isinstance(references, Mapping | None):
        raise LoglinError('reference must be a dict, such as {"age": "<25"}.')
    return {label_of(name): label for name, label in (references or {}).items()}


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

    def is_named(self, text: str) -> bool:
        """Whether a user's text is its name: in any order and spacing, maybe with C()."""
        typed = {part.replace(" ", "") for part in text.split(":")}
        typed = {part[2:-1] if part.startswith("C(") else part for part in typed}
        return typed == set(self.name.replace(" ", "").split(":"))

    def names(self) -> Iterator[str]:
        return map(":".join, self.name_parts())

    def name_parts(self) -> Iterator[tuple[str, ...]]:
        """Each coefficient's name, split into its variables' parts."""
        pieces = [
            [name] if labels is None else [f"{name}[{label}]" for label in labels]
            for name, labels in reversed(self.parts)
        ]
        return (chosen[::-1] or ("Intercept",) for chosen in product(*pieces))


def hierarchical_labels(
    terms: Sequence[Variables], levels: Levels, coding: Coding
) -> list[TermLabels]:
    """The labels of the intercept and of each term."""
    parts = {name: (name, coding.listed(name, labels)) for name, labels in levels.items()}
    return [TermLabels(tuple([parts[name] for name in term])) for term in ((), *terms)]


def contrasts(
    values: Floats, variables: Variables, coding: Coding, power: int | None = None
) -> Iterator[tuple[Variables, Floats]]:
    """Split a function on a table into the coefficients of each subset of its variables.

    `values` has an axis for each variable, and may have one more that is carried along. With a
    `power`, each cell's weight is replaced by that power of its size: 2 takes the variances of
    independent cells to those of the coefficients.
    """
    for axis, name in enumerate(variables):
        values = np.moveaxis(values, axis, 0)
        if coding.scheme == "treatment" and coding.reference(name):
            values = values[coding.reference_first(name, len(values))]
        values = np.moveaxis(_along_first(values, coding.scheme, power), 0, axis)
    carried = values.shape[len(variables) :]
    for degree in range(len(variables) + 1):
        for term in combinations(variables, degree):
            block = values[tuple([slice(1, None) if name in term else 0 for name in variables])]
            yield term, np.reshape(block, (math.prod(block.shape[:degree]), *carried), order="F")


def _along_first(values: Floats, scheme: Scheme, power: int | None) -> Floats:
    """The baseline, then the effect of each listed level."""
    k = len(values)
    if scheme == "treatment" or k == 1:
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


def recoded(matrix: Floats, terms: Sequence[Variables], levels: Levels, coding: Coding) -> Floats:
    """Recode each column of `matrix`, a hierarchical model's coefficients under `TREATMENT`."""
    before = term_slices(hierarchical_labels(terms, levels, TREATMENT))
    after = term_slices(hierarchical_labels(terms, levels, coding))
    result = np.zeros((max(rows.stop for rows in after.values()), matrix.shape[1]))
    for term, rows in before.items():
        effects = np.zeros([*(len(levels[name]) for name in term), matrix.shape[1]])
        listed = effects[(slice(1, None),) * len(term)]
        listed[...] = matrix[rows].reshape(listed.shape, order="F")
        for part, coefficients in contrasts(effects, term, coding):
            result[after[part]] += coefficients
    return result


def contrast_matrix(n_levels: int, scheme: Scheme | None, reference: int = 0) -> Matrix:
    """Each level's values in a factor's columns. With no scheme, every level has a column."""
    if scheme is None:
        return identity(n_levels)
    columns, shape = np.arange(n_levels - 1), (n_levels, n_levels - 1)
    if scheme == "treatment":
        return from_entries(columns + (columns >= reference), columns, np.ones(n_levels - 1), shape)
    rows = np.concatenate([columns, np.full(n_levels - 1, n_levels - 1)])
    return from_entries(rows, np.tile(columns, 2), np.repeat([1.0, -1.0], n_levels - 1), shape)


def listing_matrix(n_levels: int, scheme: Scheme | None) -> Matrix:
    """From the coefficients of a factor's columns to those that are listed."""
    if scheme == "sum" and n_levels > 1:
        return contrast_matrix(n_levels, scheme)
    return identity(n_levels - (scheme is not None))
