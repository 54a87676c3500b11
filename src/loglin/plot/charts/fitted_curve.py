"""A regression's fitted mean along one predictor, with the others held fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.errors import LoglinError
from loglin.core.labels import level_position, match_name, number_in
from loglin.inference.prediction import predict
from loglin.io.columns.times import EPOCH, days_in
from loglin.models.fitted import Fitted
from loglin.models.observations import Regressors

MOST_CURVES = 7
_MOST_LEVELS = 40
_STEADY_COUNT = 15
_GRID = 200


@dataclass(frozen=True)
class Predictor:
    name: str
    values: Floats | Integers
    """For a factor, positions among its levels."""
    levels: Sequence[str] | None = None
    is_date: bool = False
    """Whether the values are days since 1970."""

    def as_data(self, values: Any) -> list[Any]:
        return [v if self.levels is None else self.levels[int(v)] for v in values]

    def label(self, value: float) -> str:
        if self.is_date:
            return (EPOCH + timedelta(value)).date().isoformat()
        return f"{value:,.6g}" if self.levels is None else self.levels[int(value)]

    def typical(self, weights: Floats) -> float:
        """The median, or the most frequent level."""
        if self.levels is None:
            return float(_quantiles(self.values, [0.5], weights)[0])
        return int(sums_by(self.values.astype(np.intp), weights, len(self.levels)).argmax())

    def value_of(self, given: object) -> float:
        if self.levels is not None:
            return level_position(self.name, self.levels, given)
        if (number := days_in(given)) is None and (number := number_in(str(given))) is None:
            raise LoglinError(f"{self.name} is numeric, so at= needs a number, not {given!r}.")
        return number


@dataclass(frozen=True)
class Curve:
    label: str
    x: Floats
    estimate: Floats
    low: Floats
    high: Floats
    rows: tuple[Floats, Floats]
    """The predictor and the observed value of each row."""
    binned: tuple[Floats, Floats]
    """The same, pooled over rows with like values of the predictor."""


@dataclass(frozen=True)
class FittedCurves:
    along: Predictor
    quantity: str
    key: str | None
    """What tells the curves apart."""
    curves: Sequence[Curve]
    held: Mapping[str, str]
    n_shown: int
    n_rows: int
    has_like_rows: bool
    """Whether all rows carry the same weight, so that they can be shown one by one."""


def fitted_curves(
    fitted: Fitted, along: str | None, by: str | None, at: Mapping[str, object], level: float
) -> FittedCurves:
    fit = fitted.require(Regressors, "A curve")
    sample, others = fit.sample, _predictors(fit)
    if not others:
        raise LoglinError("The model has no predictor to draw a curve along. Add one.")
    names, is_multinomial = list(others), fit.family.shows_each_outcome
    if by is not None and is_multinomial:
        raise LoglinError("A multinomial fit has a curve for each outcome. Use at=, not by=.")

    def take(name: str) -> Predictor:
        if (name := match_name(name, names, "predictor")) not in others:
            raise LoglinError(f"{name} is named twice. Give it as only one of along, by and at.")
        return others.pop(name)

    split = None if by is None else take(by)
    fixed = [(take(name), value) for name, value in at.items()]
    x = take(next(iter(others or names)) if along is None else along)
    frequency = sample.weighted(np.ones(sample.n_rows))[sample.excerpt.rows]
    held = [(predictor, predictor.value_of(value)) for predictor, value in fixed]
    held += [(predictor, predictor.typical(frequency)) for predictor in others.values()]
    quantity, events, sizes = _observations(fit)
    kind = fit.family.per_unit

    curves, grid = [], _grid(x)
    for label, setting, rows in _groups(split, frequency):
        data = {p.name: p.as_data([value]) * len(grid) for p, value in (*held, *setting)}
        found = predict(fit, data | {x.name: x.as_data(grid)}, kind, level, {"missing": ()})
        bands = np.reshape([found.estimate, found.conf_low, found.conf_high], (3, len(grid), -1))
        where, weights = x.values[rows].astype(np.float64), frequency[rows]
        for column, name in enumerate(found.outcomes or [label]):
            middle, low, high = bands[..., column]
            y, size = events[column, rows], sizes[rows]
            binned = _binned(where, y, size, weights, x.levels is not None)
            curves.append(Curve(name, grid, middle, low, high, (where, y / size), binned))
    return FittedCurves(
        x,
        quantity,
        sample.response if is_multinomial else split.name if split else None,
        curves,
        {predictor.name: predictor.label(value) for predictor, value in held},
        len(frequency),
        sample.n_rows,
        np.ptp(sizes) == 0 and np.ptp(frequency) == 0 and not is_multinomial,
    )


def _predictors(fit: Regressors) -> dict[str, Predictor]:
    """Numeric ones first. The offsets of counts have no part in a rate."""
    sample, excerpt = fit.sample, fit.sample.excerpt
    in_terms = {name for term in sample.terms.terms for atom in term for name in atom.columns}
    found = [
        Predictor(name, values, is_date=name in sample.dates)
        for name, values in excerpt.numbers.items()
        if name in in_terms or fit.outcomes
    ]
    found += [
        Predictor(name, excerpt.codes[name], labels)
        for name, labels in sample.levels.items()
        if name in in_terms
    ]
    for grouping in sample.absorbed:
        found += [Predictor(n, f.codes[excerpt.rows], f.levels) for n, f in grouping.parts.items()]
    return {predictor.name: predictor for predictor in found}


def _observations(fit: Regressors) -> tuple[str, Floats, Floats]:
    """What is modelled, a row of events for each outcome, and the exposure or trials."""
    sample, name = fit.sample, fit.sample.response
    counts = fit.counts[..., sample.excerpt.rows].astype(np.float64)
    if fit.outcomes:
        if fit.family.shows_each_outcome:
            return "Probability", counts, counts.sum(axis=0)
        event = name if sample.size_column else f"{name} = {fit.outcomes[1]}"
        return f"Probability of {event}", counts[1:], counts.sum(axis=0)
    if not (sample.size_column or sample.terms.offsets):
        return f"Mean of {name}", counts[None], np.ones(len(counts))
    unit = "exposure" if sample.terms.offsets else sample.size_column
    sizes = np.exp(fit.offset[sample.excerpt.rows])
    return f"Rate of {name} per unit of {unit}", counts[None], sizes


def _grid(x: Predictor) -> Floats:
    if x.levels is None:
        # Quantiles add detail where a skewed predictor, as under a logarithm, has its data.
        even = np.linspace(x.values.min(), x.values.max(), _GRID)
        return np.union1d(even, np.quantile(x.values, np.linspace(0, 1, _GRID // 4)))
    if len(x.levels) > _MOST_LEVELS:
        raise LoglinError(f"{x.name} has too many levels to draw along. Choose another predictor.")
    return np.arange(len(x.levels), dtype=np.float64)


def _groups(
    by: Predictor | None, weights: Floats
) -> list[tuple[str, list[tuple[Predictor, float]], Mask]]:
    """Each curve's label, setting and rows. A number with many values is set at three of them."""
    if by is None:
        return [("", [], np.ones(len(weights), bool))]
    values: Any = np.unique(by.values) if by.levels is None else np.arange(len(by.levels))
    if len(values) > MOST_CURVES:
        if by.levels is not None:
            raise LoglinError(
                f"{by.name} has {len(values):,} levels, and the limit is {MOST_CURVES} curves. "
                "Choose one level with at=."
            )
        values = np.unique(_quantiles(by.values, [1 / 6, 1 / 2, 5 / 6], weights))
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, by.values)
    return [(by.label(v), [(by, v)], nearest == at) for at, v in enumerate(values.tolist())]


def _binned(
    x: Floats, events: Floats, sizes: Floats, weights: Floats, is_factor: bool
) -> tuple[Floats, Floats]:
    n_bins = int(np.clip(np.sqrt(weights.sum()) / 1.5, 3, 25))
    values, bins = np.unique(x, return_inverse=True)
    # Values that each have many rows or events are steady enough without pooling.
    support = max(weights.sum(), weights @ events)
    is_grouped = len(values) <= min(_MOST_LEVELS, support / _STEADY_COUNT)
    if not (is_factor or is_grouped):
        bins = np.searchsorted(_quantiles(x, np.arange(1, n_bins) / n_bins, weights * sizes), x)
    sums = np.array([np.bincount(bins, weights * part) for part in (sizes, sizes * x, events)])
    exposure, places, totals = sums[:, sums[0] > 0]
    return places / exposure, totals / exposure


def _quantiles(values: Floats | Integers, shares: Any, weights: Floats) -> Floats:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")
