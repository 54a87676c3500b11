"""The columns of a fit's coefficient table."""

from loglin.core.arrays import Floats
from loglin.core.errors import require_choice
from loglin.inference.wald import wald_columns
from loglin.models.fitted import Fitted


def coefficient_columns(
    estimate: Fitted, level: float = 0.95, interval: str = "wald", rows: list[int] | None = None
) -> dict[str, Floats]:
    """For the coefficients at `rows`, by default all."""
    require_choice("interval", interval, ("wald", "profile"))
    effects, at = estimate.effects, slice(None) if rows is None else rows
    columns = wald_columns(effects.estimate[at], effects.std_error[at], level, estimate.t_df)
    if interval == "profile":
        from loglin.inference.profile import profile_limits

        columns |= profile_limits(
            estimate, level, range(len(effects.estimate)) if rows is None else rows
        )
    return columns
