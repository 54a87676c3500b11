"""A model's ratios by factor, beside each level's events and exposure."""

from collections.abc import Iterator

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.errors import LoglinError
from loglin.core.words import listing, places_apart
from loglin.design.coding import TermLabels
from loglin.inference.coefficients import (
    ON_RATIO_SCALE,
    coefficient_columns,
    exponentiated,
    step_of,
)
from loglin.inference.findings import Findings, Part, Row
from loglin.models.observations import Observations

_BASE = {"estimate": 1.0, "conf_low": None, "conf_high": None, "p_value": None}


def ratio_table(fit: Observations, level: float) -> Findings:
    outcome = fit.outcome
    if outcome is None:
        raise LoglinError("ratios needs a response or an exposure. For a table, use odds_ratios.")
    if fit.coding.scheme != "treatment":
        raise LoglinError('ratios are against a reference level. Fit with coding="treatment".')
    columns, totals = coefficient_columns(fit, level), _totals(fit)
    rows: list[Row] = []
    others, start, lone = [], 0, fit.lone_terms
    for term in fit.effects.terms:
        own = {name: values[start : start + term.size] for name, values in columns.items()}
        start += term.size
        if len(term.parts) == 1 and term.name in lone:
            rows += _rows(fit, term, own, totals)
        elif term.name not in fit.baselines:
            others.append(term.name)
    advice = "coefficients(exponentiate=True) has all terms; contrast(by=) gives an interaction's."
    if not rows:
        raise LoglinError(f"No main effect of this model has a ratio to list alone. {advice}")
    notes = [f"Not listed: {listing(others, most=6)}. {advice}"] * bool(others)
    title = f"{outcome.ratio_name.capitalize()}s"
    fixed = ", with the other terms fixed" * (len(fit.model.variables) > 1)
    lead = f"Ratios of {outcome.quantity}{fixed}."
    if fit.origin.survey:
        notes.append(
            f"The {listing(totals)} are weighted. A regression's weights sum to its records."
        )
    places = max(places_apart(row["conf_low"] or 0, row["conf_high"] or 0, 3) for row in rows)
    return Findings({"ratios": Part(title, rows, lead=lead)}, notes, level=level, places=places)


def _rows(
    fit: Observations, term: TermLabels, columns: dict[str, Floats], totals: dict[str, Floats]
) -> Iterator[Row]:
    [(name, listed)] = term.parts
    _, step = step_of(name)
    if listed is None:
        columns = columns | {key: columns[key] * step for key in ON_RATIO_SCALE}
    columns = exponentiated(columns)
    ratios = [{key: float(columns[key][at]) for key in _BASE} for at in range(term.size)]
    if listed is None:
        label = "per doubling" if step != 1 else "per unit"
        yield {"term": name, "level": label, **dict.fromkeys(totals), **ratios[0]}
        return
    levels, codes = fit.levels[name], _codes(fit, name)
    sums = {key: np.bincount(codes, values, len(levels)) for key, values in totals.items()}
    by_level = dict(zip(listed, ratios, strict=True))
    for at, label in enumerate(levels):
        # An exposure is kept as its logarithm, which rounds the last digits.
        own = {key: float(f"{values[at]:.12g}") for key, values in sums.items()}
        yield {"term": name, "level": label, **own, **by_level.get(label, _BASE)}


def _totals(fit: Observations) -> dict[str, Floats]:
    """What each row adds to its level's columns, under their names."""
    frequency = 1.0 if fit.frequency is None else fit.frequency
    if len(fit.outcomes) > 2:
        return {"n": fit.counts.sum(axis=0) * frequency}
    if fit.outcomes:
        return {"events": fit.counts[1] * frequency, "trials": fit.counts.sum(axis=0) * frequency}
    events = fit.counts * frequency
    if fit.outcome and fit.outcome.unit:
        sizes = np.exp(fit.offset) * fit.possible.reshape(-1, len(events)).any(axis=0)
        return {"events": events, "exposure": sizes * frequency}
    return {"total": events, "n": np.ones(len(events)) * frequency}


def _codes(fit: Observations, factor: str) -> Integers:
    """Each row's position among the factor's levels."""
    for covariate in fit.covariates.values():
        if covariate.bands is not None and covariate.band_name == factor:
            return covariate.bands.codes
    return np.asarray(fit.covariates[factor].values, np.intp)
