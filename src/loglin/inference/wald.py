"""Wald tests and intervals for coefficients."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import critical_value, two_sided_tail

ON_RATIO_SCALE = ("estimate", "conf_low", "conf_high")


def wald_columns(
    estimate: Floats, std_error: Floats, level: float = 0.95, t_df: float | None = None
) -> dict[str, Floats]:
    """The columns of a coefficient table."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / np.where(std_error > 0, std_error, np.nan)
    reach = critical_value(level, t_df) * std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "z": z,
        "p_value": two_sided_tail(z, t_df),
        "conf_low": estimate - reach,
        "conf_high": estimate + reach,
    }


def exponentiated(columns: dict[str, Floats]) -> dict[str, Floats]:
    """Ratios with their limits. Errors and tests stay on the log scale, where they are valid."""
    with np.errstate(over="ignore"):
        return columns | {name: np.exp(columns[name]) for name in ON_RATIO_SCALE}
