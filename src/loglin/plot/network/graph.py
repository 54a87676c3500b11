"""A model's independence graph."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.formula.model import Model
from loglin.inference.findings import Row
from loglin.inference.hypotheses.term_tests import edge_tests
from loglin.plot.drawing.canvas import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    PublicFit,
    fitted_of,
    lettered_axes,
)
from loglin.plot.drawing.chart_style import SMALL, wrapped
from loglin.plot.drawing.lettering import Type
from loglin.plot.network.positions import MOST_ON_A_CIRCLE, node_positions

Style = Mapping[str, Any]

_ALPHA = 0.05
_KEY_SIZE = (2.0, 1.7)
_PADDING = 0.35
_POINTS_PER_INCH = 72
_PLAIN: Style = {"color": GREY, "linewidth": 1.3}
_WEAK: Style = {"color": VERMILION, "linewidth": 1.1, "linestyle": (0, (4, 3))}
_UNTESTED: Style = {"color": GREY, "linewidth": 1.3, "linestyle": ":"}


def graph(fit_or_model: PublicFit | Model, *, ax: Axes | None = None) -> Axes:
    """Draw the independence graph: two variables are joined if a term holds both.

    For a fit, an edge's width grows with the rise in G² when it is dropped, and an edge that
    could be dropped (p ≥ 0.05) is dashed.
    """
    if isinstance(fit_or_model, Model):
        model, tests = fit_or_model, None
    else:
        fit = fitted_of(fit_or_model)
        model, tests = fit.model, edge_tests(fit).parts["edges"].rows
    if not model.variables:
        raise LoglinError("The model names no variable, so it has no graph. Add a term to it.")
    is_small = len(model.variables) <= MOST_ON_A_CIRCLE
    font_size, widest = (10, 7) if is_small else (8, 4.5)
    labels = [wrapped(name, 18) for name in model.variables]
    boxes = np.array([_box(label, font_size) for label in labels])
    numbers = {name: at for at, name in enumerate(model.variables)}
    edges = np.array([[numbers[a], numbers[b]] for a, b in model.edges], np.intp).reshape(-1, 2)
    points = node_positions(edges, boxes)
    low, high = (points - boxes / 2).min(axis=0) - 0.1, (points + boxes / 2).max(axis=0) + 0.1
    styles, key = ([_PLAIN] * len(edges), {}) if tests is None else _styles(model, tests, widest)
    is_given = ax is not None
    if key:
        high[0] += _KEY_SIZE[0]
        spare = max(_KEY_SIZE[1] - (high[1] - low[1]), 0) / 2
        low[1], high[1] = low[1] - spare, high[1] + spare
    with lettered_axes(ax, tuple(high - low + 0.1)) as ax:
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        ax.set_axis_off()
        # On axes that are too small, the text shrinks with the layout and so stays apart.
        scale = min(1, *(np.array(ax.bbox.size) / ax.figure.dpi / (high - low))) if is_given else 1
        for ends, names, style in zip(edges, model.edges, styles, strict=True):
            ax.plot(*points[ends].T, gid=":".join(names), **style)
        box = {"boxstyle": f"round,pad={_PADDING}", "fc": "white", "ec": INK, "lw": 0.8}
        for (x, y), label in zip(points, labels, strict=True):
            ax.text(
                x, y, label, ha="center", va="center", size=font_size * scale, color=INK, bbox=box
            )
        if key:
            ax.legend(
                [Line2D([], [], **style) for style in key.values()],
                list(key),
                title="If the edge is dropped",
                loc="center right",
                frameon=False,
                fontsize=SMALL * scale,
                title_fontsize=SMALL * scale,
                handlelength=2.6,
                labelspacing=0.8,
            )
    return ax


def _box(label: str, font_size: float) -> Floats:
    """The width and height of a label with its frame, in inches."""
    text = np.array([Type(font_size).width(label), Type(font_size).height(label)])
    return (text + 2 * _PADDING * font_size) / _POINTS_PER_INCH


def _styles(
    model: Model, tests: Sequence[Row], widest: float
) -> tuple[list[Style], dict[str, Style]]:
    """A style for each edge, and the entries of the key."""
    tested = {(test["a"], test["b"]): test for test in tests if test["df"]}
    strong = {edge: test["statistic"] for edge, test in tested.items() if test["p_value"] < _ALPHA}
    # The floor keeps the best of a set of marginal edges from looking decisive.
    top = max([50, *strong.values()])

    def solid(statistic: float) -> Style:
        width = 0.6 + (widest - 0.6) * math.sqrt(statistic / top)
        return {"color": BLUE, "linewidth": width, "solid_capstyle": "butt"}

    styles = [
        solid(strong[edge]) if edge in strong else _WEAK if edge in tested else _UNTESTED
        for edge in model.edges
    ]
    ranked = sorted(strong.values(), reverse=True)
    examples = [ranked[at] for at in (0, len(ranked) // 2, -1)] if ranked else []
    key = {f"G² rises by {value:,.{int(value < 100)}f}": solid(value) for value in examples}
    for label, style in ((f"weak: p ≥ {_ALPHA}", _WEAK), ("cannot be tested", _UNTESTED)):
        if style in styles:
            key[label] = style
    return styles, key
