"""The means, contrasts or linear combinations that a fit was asked for, with their intervals."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Protocol

import numpy as np
from matplotlib.axes import Axes

from loglin.core.errors import LoglinError
from loglin.core.labels import number_in
from loglin.core.words import cell_name
from loglin.inference.coefficients import ON_RATIO_SCALE
from loglin.inference.findings import Findings, Row
from loglin.plot.charts.interval_rows import interval_rows
from loglin.plot.charts.ratio_lists import MOST_RATIOS, Ratio, RatioList
from loglin.plot.drawing.canvas import COLOURS
from loglin.plot.drawing.chart_style import caption, chart, legend_beside, wrapped

# Means at so many values of a number are joined into a curve.
_FEWEST_POINTS = 6


class PublicResult(Protocol):
    """A `Result`, which lies in a layer above this one."""

    @property
    def _findings(self) -> Findings: ...


def estimates(result: PublicResult, *, ax: Axes | None = None) -> Axes:
    """Draw a `result` of a fit's `means`, `contrast` or `test`: a row for each estimate.

    Means at six or more values of a number are a curve with its band. `ax` is the axes to draw
    on; by default new ones.
    """
    findings = getattr(result, "_findings", None)
    if findings is None or (about := findings.intervals) is None:
        raise LoglinError("This figure is of a fit's means(), contrast() or test(). Give one.")
    part, interval = next(iter(findings.parts.values())), f"{100 * findings.level:g}% interval"
    labels = [name for name, value in part.rows[0].items() if isinstance(value, str)]
    along = about.along or labels[-1:]
    keys = [name for name in labels if name not in along]
    runs = groupby(part.rows, lambda row: cell_name({name: row[name] for name in keys}))
    groups, remarks = {key: list(rows) for key, rows in runs}, [part.lead] if part.lead else []
    first = next(iter(groups.values()))
    is_numeric = len(along) == 1 and all(number_in(row[along[0]]) is not None for row in first)
    if is_numeric and len(first) >= _FEWEST_POINTS and len(groups) <= len(COLOURS):
        with chart(ax, (7.2 if keys else 6.4, 4.5)) as ax:
            _curves(ax, groups, along[0], keys)
            ax.set(xlabel=wrapped(along[0], 60), ylabel=wrapped(about.quantity, 45))
            caption(ax, [f"With pointwise {interval}s.", *remarks], 90)
        return ax
    if len(part.rows) > MOST_RATIOS:
        raise LoglinError(
            f"{len(part.rows):,} estimates are too many to read; the limit is {MOST_RATIOS}. "
            "Choose levels with at=."
        )

    def label(row: Row) -> str:
        own = {name: row[name] for name in along}
        return own.get("hypothesis") or ", ".join(map(" ".join, own.items())) or "all"

    rows = [
        Ratio(key, label(row), *(row[name] for name in ON_RATIO_SCALE))
        for key, own in groups.items()
        for row in own
    ]
    found = RatioList(about.quantity, rows, remarks)
    return interval_rows(found, interval, ax, bool(keys), about.null, about.is_ratio)


def _curves(ax: Axes, groups: Mapping[str, Sequence[Row]], along: str, keys: Sequence[str]) -> None:
    lines = []
    for rows, colour in zip(groups.values(), COLOURS, strict=False):
        points = sorted(
            [float(row[along]), *(row[name] for name in ON_RATIO_SCALE)] for row in rows
        )
        x, middle, low, high = np.transpose(points)
        ax.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        lines += ax.plot(x, middle, color=colour, linewidth=2, gid="fitted")
    if keys:
        names = (", ".join(rows[0][name] for name in keys) for rows in groups.values())
        legend_beside(ax, lines, names, ", ".join(keys))
