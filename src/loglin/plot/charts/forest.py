"""Odds or rate ratios with their intervals, on a log axis."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from loglin.core.errors import LoglinError, require_choice
from loglin.plot.charts.interval_rows import interval_rows
from loglin.plot.charts.ratio_lists import coefficient_ratios, pair_ratios
from loglin.plot.drawing.canvas import PublicFit, fitted_of


def forest(
    fit: PublicFit,
    *,
    terms: str | Sequence[str] | None = None,
    pair: Sequence[str] | None = None,
    interval: str = "wald",
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw odds or rate ratios with their intervals. An open-ended interval is an arrow.

    Args:
        fit: A regression or a table of rates shows its coefficients without the intercept, and a
            table of counts its association terms.
        terms: The terms to show instead, such as `["stage", "a:b"]`.
        pair: Two variables of a table, to show their conditional and marginal odds ratios.
        interval: `"wald"` or `"profile"`. An infinite coefficient always has a profile interval.
        level: The confidence level.
        ax: The axes to draw on; by default new ones.
    """
    require_choice("interval", interval, ("wald", "profile"))
    fitted = fitted_of(fit)
    if pair is None:
        names = [terms] if isinstance(terms, str) else terms
        found = coefficient_ratios(fitted, names, level, interval)
    elif terms is not None or interval != "wald":
        raise LoglinError("pair= has its own rows, with Wald intervals. Leave out terms, interval.")
    else:
        found = pair_ratios(fitted, pair, level)
    kind = "profile interval" if interval == "profile" else "interval"
    return interval_rows(found, f"{100 * level:g}% {kind}", ax, has_headings=pair is not None)
