"""The mosaic plot."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError, require_choice
from loglin.core.labels import Levels, n_cells
from loglin.core.table import Table
from loglin.core.words import amount, decimal
from loglin.plot.cells.layers import Gutters
from loglin.plot.cells.shaded_cells import (
    ShadedCells,
    chosen_variables,
    shaded_cells,
    table_fit_of,
)
from loglin.plot.cells.shading import colours_of, explain, explain_zeros, mark_zeros, write_in_cells
from loglin.plot.cells.tiling import tile
from loglin.plot.drawing.canvas import PublicFit, axes_for
from loglin.plot.drawing.sheet import Sheet, rectangles, show
from loglin.plot.drawing.sides import Band, Side, label_sides

_SIDES: tuple[Side, ...] = ("top", "left", "bottom", "right", "top")
MAX_VARIABLES = len(_SIDES)
MAX_TILES = 1_000


def mosaic(
    fit_or_table: PublicFit | Table,
    *,
    variables: str | Sequence[str] | None = None,
    areas: str = "observed",
    residuals: str = "pearson",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tile for each cell, with the area of its count and the colour of its residual.

    Args:
        fit_or_table: A fit from `ll.fit`, or a `Table` to shade against mutual independence.
            So is a saturated model, which has no residuals.
        variables: Up to five, in the order of the splits. The others are summed over.
        areas: `"observed"` or `"expected"` counts.
        residuals: `"pearson"`, `"deviance"` or `"adjusted"`. A margin has only the first.
        ax: The axes to fill; by default those of a new figure.
    """
    require_choice("areas", areas, ("observed", "expected"))
    fit = table_fit_of(fit_or_table)
    names = chosen_variables(fit, variables)
    _require_legible(len(names), n_cells(fit.levels, names))
    cells = shaded_cells(fit, names, residuals)
    size = (6.5, 5.6) if len(names) < 4 else (8, 7)
    return show(axes_for(ax, size), partial(_paint, cells, areas))


def _require_legible(n_variables: int, size: int) -> None:
    if n_variables > MAX_VARIABLES or size > MAX_TILES:
        raise LoglinError(
            f"A mosaic shows up to {MAX_VARIABLES} variables and {MAX_TILES:,} cells, and this "
            f"table has {n_variables} and {amount(size)}. "
            "Choose a margin with variables=, or use ll.plot.heatmap."
        )


def _paint(cells: ShadedCells, areas: str, sheet: Sheet) -> None:
    counts = cells.observed.array if areas == "observed" else cells.expected
    noun = "events" if cells.is_rates else "weighted totals" if cells.is_weighted else "counts"
    outer = explain(sheet, cells, f"Areas and numbers are {areas} {noun}.")
    levels = cells.observed.levels
    gutters = Gutters.of(counts, [*levels.values()][:2][-1], outer)
    box = label_sides(sheet, outer, _bands(counts, levels, gutters.width))
    tiling = tile(counts, box.width, box.height, gutters.width)
    gutters.draw(sheet, box, tiling)
    corners = rectangles(tiling.horizontal + box.left, tiling.vertical + box.top)
    fills, possible = colours_of(cells.residuals.ravel()), cells.possible.ravel()
    # An outline in the tile's own hue keeps the colour of a hairline tile visible.
    outlines = fills[possible] * [0.68, 0.68, 0.68, 1]
    sheet.polygons(corners[possible], fills[possible], outlines, 0.6, "tiles")
    texts = _numbers(np.where(cells.observed.array == 0, 0, counts).ravel())
    write_in_cells(sheet, corners, texts, fills)
    mark_zeros(sheet, corners.mean(axis=1), cells.sampling_zeros.ravel(), ~possible, fills)
    explain_zeros(sheet, cells)


def _numbers(counts: Floats) -> list[str]:
    """All to the same number of places, and blank for 0, where a mark goes."""
    places = 0 if (counts == counts.round()).all() else 1 if counts.max() > 1 else 3
    return [decimal(count, places) if count else "" for count in counts]


def _bands(counts: Floats, levels: Levels, gutter: float) -> list[Band]:
    bands = []
    for depth, (name, labels) in enumerate(levels.items()):
        repeats = math.prod(counts.shape[depth % 2 : depth : 2])
        spans = partial(_spans, counts, depth, gutter)
        bands.append(Band(_SIDES[depth], name, labels * repeats, spans))
    return bands


def _spans(counts: Floats, depth: int, gutter: float, length: float) -> Floats:
    from_end = _SIDES[depth] in ("bottom", "right")
    return tile(counts, length, length, gutter).spans(depth, from_end=from_end)
