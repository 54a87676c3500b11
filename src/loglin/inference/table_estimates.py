"""A survey's totals and shares, with errors, intervals and design effects, cell by cell."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.distributions import critical_value
from loglin.core.margins import margin
from loglin.survey.weighted_table import WeightedTable, share_deviations


def total_columns(table: WeightedTable, level: float) -> dict[str, Floats]:
    errors = _errors(table._deviations, table.array)
    half_width = np.where(table.array > 0, critical_value(level, table._facts.df) * errors, np.nan)
    low, high = np.maximum(table.array - half_width, 0), table.array + half_width
    return {"std_error": errors, "conf_low": low, "conf_high": high}


def share_columns(table: WeightedTable, given: Sequence[str], level: float) -> dict[str, Floats]:
    """Limits are on the logit's scale. A design effect is against sampling with replacement."""
    axes = table.axes(given)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = table.array / margin(table.array, axes)
        errors = _errors(share_deviations(table, given), shares) + 0 * shares
        spread = np.where((shares > 0) & (shares < 1), shares * (1 - shares), np.nan)
        factor = np.exp(critical_value(level, table._facts.df) * errors / spread)
        odds = ratio(shares, 1 - shares)
        low, high = 1 / (1 + factor / odds), 1 / (1 + 1 / (factor * odds))
    effects = errors**2 / spread * (margin(table._records, axes) - 1)
    return {"std_error": errors, "conf_low": low, "conf_high": high, "design_effect": effects}


def _errors(deviations: Floats, values: Floats) -> Floats:
    """What the strata or the raking determine has no error, only rounding."""
    errors = np.sqrt(np.einsum("k...,k...->...", deviations, deviations))
    return np.where(errors > 1e-7 * values, errors, 0)
