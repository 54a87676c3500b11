"""What is asked of a fit: which covariates are set to which values, and in which groups of rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from loglin.core.arrays import Integers
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor, Grouping
from loglin.core.labels import match_name
from loglin.core.table import names_in
from loglin.models.covariates import Covariate, Values, quantiles
from loglin.models.observations import Observations

MAX_MEANS = 10_000
_MOST_GROUPS = 200
# A number with more values than this is set to some of its quantiles.
_FEW_VALUES = 12
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


class Setting(NamedTuple):
    labels: Mapping[str, str]
    values: Values

    def __or__(self, other: "Setting") -> "Setting":
        return Setting({**self.labels, **other.labels}, {**self.values, **other.values})


@dataclass(frozen=True, eq=False)
class Question:
    fit: Observations
    variables: Sequence[Covariate]
    levels: Sequence[Setting]
    """Of the variables, which contrasts compare."""
    others: Sequence[Setting]
    """Of the rest of `at=`."""
    groups: Integers
    group_labels: Sequence[Mapping[str, str]]
    is_ordered: bool
    reference: int
    """The level that the others are compared with."""
    n_means: int

    @classmethod
    def of(
        cls,
        fit: Observations,
        variables: str | Sequence[str] | None,
        by: str | Sequence[str] | None,
        at: Mapping[str, object] | None,
        change: float | None = None,
        compares: bool = False,
    ) -> "Question":
        """If it `compares`, a number without values in `at` is moved by `change`, or by 1."""
        if not isinstance(at, Mapping | None):
            raise LoglinError('at must be a dict, such as {"age": 50} or {"age": [40, 60]}.')
        asked, splits = ([covariate(fit, n) for n in names_in(own)] for own in (variables, by))
        given = {covariate(fit, name): _listed(name, value) for name, value in (at or {}).items()}
        named = [own.name for own in (*splits, *(set(given) - set(asked)), *asked)]
        if len(set(named)) < len(named):
            twice = max(named, key=named.count)
            raise LoglinError(f"{twice} is named twice. Set it, or group by it, but not both.")
        if change is not None and (len(asked) != 1 or asked[0].levels or asked[0] in given):
            raise LoglinError("change= moves one numeric variable, which has no values in at=.")
        listed = set(given)
        levels = [
            _at(own, given.pop(own)) if own in given else _usual(fit, own, change, compares)
            for own in asked
        ]
        others = [_at(own, values) for own, values in given.items()]
        groups, labels = _groups(splits, len(fit.sizes))
        size = math.prod(map(len, [*levels, *others])) * len(labels) * max(len(fit.outcomes) - 1, 1)
        if size > MAX_MEANS:
            raise LoglinError(
                f"That is {size:,} means, and the limit is {MAX_MEANS:,}. Choose levels with at=."
            )
        settings = _crossed(levels)
        is_ordered = len(asked) == 1 and (asked[0].has_order or asked[0] in listed)
        bases = {
            own.name: fit.references.get(own.band_name or own.name)
            for own in asked
            if own not in listed
        }
        reference = next((i for i, own in enumerate(settings) if own.labels == bases), 0)
        return cls(
            fit, asked, settings, _crossed(others), groups, labels, is_ordered, reference, size
        )

    @property
    def set_names(self) -> list[str]:
        return [*self.levels[0].values, *self.others[0].values]


def covariate(fit: Observations, name: str) -> Covariate:
    """The one that a name means, which may be a term of it alone, such as `C(x)`."""
    known, typed = fit.covariates, str(name).replace(" ", "")
    for own in known.values():
        if name not in known and typed in (f"C({own.name})", f"{own.band_name}".replace(" ", "")):
            return own
    if name not in known and any(name in own.parts for own in fit.groupings):
        raise LoglinError(
            f"Means are over the population of {name}, which has a random intercept. For single "
            "groups, use predict() or group_effects()."
        )
    return known[match_name(name, tuple(known), "predictor")]


def _listed(name: str, value: Any) -> list[object]:
    if isinstance(value, np.ndarray):
        value = value.ravel()
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    values = [*value] if is_several else [value]
    if not values:
        raise LoglinError(f"at= has no value for {name}. Give one, or leave it out.")
    return values


def _at(own: Covariate, given: Iterable[object]) -> list[Setting]:
    settings = []
    for typed in given:
        value = own.value_of(typed)
        is_band = own.bands is not None and typed in own.bands.levels
        settings.append(
            Setting({own.name: str(typed) if is_band else own.label(value)}, {own.name: value})
        )
    return settings


def _usual(
    fit: Observations, own: Covariate, change: float | None, compares: bool
) -> list[Setting]:
    categories = None if change is not None else own.categories(2 if compares else _FEW_VALUES)
    if categories is not None:
        example = np.empty(categories.n_levels, own.values.dtype)
        example[categories.codes] = own.values
        pairs = zip(categories.levels, example.tolist(), strict=True)
        return [Setting({own.name: label}, {own.name: value}) for label, value in pairs]
    if not compares:
        weights = np.ones(len(own.values)) if fit.frequency is None else fit.frequency
        values = np.unique(quantiles(own.values, _QUANTILES, weights)).tolist()
        return [Setting({own.name: own.label(value)}, {own.name: value}) for value in values]
    step = 1 if change is None else change
    if (
        isinstance(step, bool)
        or not isinstance(step, int | float | np.number)
        or not 0 < abs(step) < math.inf
    ):
        raise LoglinError(f"change must be a number other than 0, not {change!r}.")
    shifts = {"observed": 0, f"{step:+g}": step}
    return [Setting({own.name: name}, {own.name: own.values + by}) for name, by in shifts.items()]


def _crossed(choices: Sequence[Sequence[Setting]]) -> list[Setting]:
    found = [Setting({}, {})]
    for own in choices:
        found = [first | second for first, second in product(found, own)]
    return found


def _groups(by: Sequence[Covariate], n_rows: int) -> tuple[Integers, list[dict[str, str]]]:
    """Each row's group, and the labels of each."""
    if not by:
        return np.zeros(n_rows, np.intp), [{}]
    parts: dict[str, Factor] = {}
    for own in by:
        if (categories := own.categories(_MOST_GROUPS)) is None:
            raise LoglinError(
                f"{own.name} has over {_MOST_GROUPS} values, too many to group by. Set it to a "
                "few with at=."
            )
        parts[own.name] = categories
    grouping = Grouping.of(parts)
    example = np.empty(grouping.size, np.intp)
    example[grouping.codes] = np.arange(n_rows)
    labels = [{n: own.levels[own.codes[row]] for n, own in parts.items()} for row in example]
    return grouping.codes, labels
