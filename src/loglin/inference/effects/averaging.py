"""Means of a fit's predictions under each setting, with their gradients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.system.memory import require_room
from loglin.core.system.parallel import own_threads
from loglin.covariance.estimates import Estimates
from loglin.inference.effects.question import Question
from loglin.inference.effects.standard import Population, population_of
from loglin.models.covariates import Values, patterns


@dataclass(frozen=True, eq=False)
class Means:
    question: Question
    population: Population
    keys: Sequence[Mapping[str, str]]
    """The outcome, other settings and group of each run of means, which has one for each level."""
    estimates: Estimates
    is_on_boundary: Mask


def means_of(question: Question, standard: object) -> Means:
    fit, population = question.fit, population_of(question, standard)
    settings = [(other | level).values for other in question.others for level in question.levels]
    n_groups, n_columns = len(question.group_labels), len(fit.parameters.values)
    shape = len(question.others), len(question.levels), len(_outcomes(question)), n_groups
    require_room(4 * int(np.prod(shape)) * n_columns, "So many means", "Choose levels with at=.")
    with own_threads(len(question.groups), n_columns), np.errstate(all="ignore"):
        found = _summed(question, population.weights, settings)
        if population.borrowed:
            strata, shares = zip(*population.borrowed, strict=True)
            within = [{**own, **stratum} for stratum in strata for own in settings]
            each = _summed(question, population_of(question, None).weights, within)
            for part, share in zip(np.split(each, len(strata)), shares, strict=True):
                found += np.where(share[:, None] > 0, part * share[:, None], 0)
    found = found.reshape(*shape, -1).transpose(2, 0, 3, 1, 4).reshape(-1, 1 + n_columns)
    is_empty = np.tile(
        np.repeat(sums_by(question.groups, fit.sizes, n_groups) == 0, shape[1]), shape[2] * shape[0]
    )
    values = np.where(is_empty, np.nan, found[:, 0])
    # Probabilities that are all 1 lie on the boundary, however their weights' sum is rounded.
    values[(np.abs(values - 1) < 1e-12) & ~found[:, 1:].any(axis=1)] = 1
    estimates = fit.linear(np.where(np.isfinite(values)[:, None], found[:, 1:], 0))
    keys = [
        {**outcome, **other.labels, **group}
        for outcome in _outcomes(question).values()
        for other in question.others
        for group in question.group_labels
    ]
    with np.errstate(all="ignore"):
        is_on_boundary = np.isinf(fit.family.link.of(values))
    if not fit.mle_exists:
        # A limit that no coefficient moves, such as a truncated count's mean of 1.
        is_on_boundary |= np.isfinite(values) & ~found[:, 1:].any(axis=1)
    return Means(question, population, keys, replace(estimates, values=values), is_on_boundary)


def _outcomes(question: Question) -> dict[int, dict[str, str]]:
    """The position of each outcome that is shown, and its label if there are several."""
    fit = question.fit
    if not (fit.family.shows_each_outcome and fit.origin.count_column):
        return {max(len(fit.outcomes) - 1, 0): {}}
    return {at: {fit.origin.count_column: own} for at, own in enumerate(fit.outcomes)}


def _summed(question: Question, weights: Floats, settings: Sequence[Values]) -> Floats:
    """Σ weight × mean, then its gradient, for each setting, outcome and group."""
    fit, groups, n_groups = question.fit, question.groups, len(question.group_labels)
    shown, family = _outcomes(question), fit.family
    found = np.zeros((len(settings), len(shown), n_groups, 1 + len(fit.parameters.values)))
    if not weights.any():
        return found
    free = {name: own for name, own in fit.covariates.items() if name not in settings[0]}
    columns = [(own.values, len(own.levels) if own.levels else None) for own in free.values()]
    log_sizes = fit.log_sizes
    columns += [] if log_sizes is None else [(log_sizes, None)]
    is_by_row = any(np.ndim(value) for value in settings[0].values())
    at: Integers = np.arange(len(weights))
    if not is_by_row and (alike := patterns([*columns, (groups, n_groups)], len(weights))):
        weights, at = sums_by(alike[0], weights, 0), alike[1]
    at, weights = at[weights > 0], weights[weights > 0]
    is_every_row = len(at) == len(groups) and (at[1:] > at[:-1]).all()

    def taken(values: Any) -> Any:
        return values if is_every_row or not np.ndim(values) else values[at]

    groups = taken(groups)
    under = fit.counterfactual({name: taken(own.values) for name, own in free.items()}, len(at))
    for setting, results in zip(settings, found, strict=True):
        rows = under({name: taken(value) for name, value in setting.items()})
        means, slopes_of = family.averaged(rows.predictors, len(fit.outcomes), taken(log_sizes))
        for outcome, result in zip(shown, results, strict=True):
            own = means[outcome]
            result[:, 0] = (
                sums_by(groups, weights * own, n_groups) if n_groups > 1 else weights @ own
            )
            slopes = slopes_of(outcome) * weights
            if not np.isfinite(slopes.sum()):
                slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
            result[:, 1:] = rows.gradients(groups, n_groups, slopes)
    return found
