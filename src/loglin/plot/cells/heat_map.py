"""The heat map of residuals, for tables too large for a mosaic."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from loglin.core.arrays import Floats, Mask, Shape
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels, n_cells
from loglin.core.table import Table
from loglin.core.words import amount, decimal
from loglin.plot.cells.shaded_cells import (
    ShadedCells,
    chosen_variables,
    shaded_cells,
    table_fit_of,
)
from loglin.plot.cells.shading import (
    BLANK,
    STRIKING,
    UNUSUAL,
    colours_of,
    explain,
    explain_zeros,
    mark_zeros,
    write_in_cells,
)
from loglin.plot.drawing.canvas import GREY, PublicFit, axes_for
from loglin.plot.drawing.label_rows import SMALL_LABEL
from loglin.plot.drawing.sheet import Box, Sheet, rectangles, show
from loglin.plot.drawing.sides import Band, Side, label_sides

MAX_CELLS = 5_000_000
_MOST_BANDS = 4
_MOST_OUTER_LABELS, _MOST_INNER_LABELS = 64, 36
# In points: the least cell that survives printing, and the least that has room for a mark.
_LEAST_DOT, _LEAST_MARKED_CELL = 1.2, 7


def heatmap(
    fit_or_table: PublicFit | Table,
    *,
    variables: str | Sequence[str] | None = None,
    residuals: str = "pearson",
    ax: Axes | None = None,
) -> Axes:
    """Draw a grid of cells coloured by residual, with variables nested on rows and columns.

    Args:
        fit_or_table: A fit from `ll.fit`, or a `Table` to shade against mutual independence.
        variables: Those of the rows, outermost first, then those of the columns, divided so that
            the grid is nearly square. The others are summed over.
        residuals: `"pearson"`, `"deviance"` or `"adjusted"`. A margin has only the first.
        ax: The axes to fill; by default those of a new figure.
    """
    fit = table_fit_of(fit_or_table)
    names = chosen_variables(fit, variables)
    if (size := n_cells(fit.levels, names)) > MAX_CELLS:
        raise LoglinError(
            f"A heat map shows up to {MAX_CELLS:,} cells, and this table has {amount(size)}. "
            "Choose a margin with variables=."
        )
    cells = shaded_cells(fit, names, residuals)
    return show(axes_for(ax, (6.5, 5.6) if size <= 200 else (8.5, 8)), partial(_paint, cells))


def _paint(cells: ShadedCells, sheet: Sheet) -> None:
    shape, levels = cells.observed.shape, list(cells.observed.levels.items())
    split = _n_row_variables(shape)
    grid = cells.residuals.reshape(math.prod(shape[:split]), -1)
    # Labels take up to a third of the sheet.
    most_dots = np.array([sheet.height, sheet.width]) * 2 / 3 / _LEAST_DOT
    block = tuple(np.ceil(grid.shape / most_dots).astype(int).tolist())
    remark = (
        f"A dot blends {math.prod(block):,} cells, or shows their extreme if beyond ±{STRIKING}."
    )
    outer = explain(sheet, cells, remark if math.prod(block) > 1 else "")
    bands = [*_bands("left", dict(levels[:split])), *_bands("top", dict(levels[split:]))]
    box = label_sides(sheet, outer, bands)
    colours = _dots(grid, cells.possible.reshape(grid.shape), block)
    sheet.image(colours, box)
    _rule(sheet, box, shape[:split], shape[split:])
    is_roomy = min(box.height / grid.shape[0], box.width / grid.shape[1]) >= _LEAST_MARKED_CELL
    if is_roomy:
        _annotate(sheet, box, cells, colours)
    explain_zeros(sheet, cells, are_marked=is_roomy)


def _n_row_variables(shape: Shape) -> int:
    """As many as make the grid most nearly square."""
    splits = range(1, max(len(shape), 2))
    return min(splits, key=lambda at: max(math.prod(shape[:at]), math.prod(shape[at:])))


def _dots(grid: Floats, possible: Mask, block: Shape) -> Floats:
    """A colour for each block of cells.

    Blending alone would hide a lone outlier, and the extreme alone would magnify noise.
    """
    blend = np.where(possible[..., None], colours_of(grid), BLANK)
    high = low = grid
    for axis, step in enumerate(block):
        starts = np.arange(0, grid.shape[axis], step)
        sizes = np.diff(starts, append=grid.shape[axis])
        blend = np.add.reduceat(blend, starts, axis) / np.expand_dims(sizes, (1 - axis, 2))
        high, low = np.fmax.reduceat(high, starts, axis), np.fmin.reduceat(low, starts, axis)
    extreme = np.where(high >= -low, high, low)
    return np.where(np.abs(extreme[..., None]) >= STRIKING, colours_of(extreme), blend.clip(0, 1))


def _bands(side: Side, levels: Levels) -> list[Band]:
    """Labels for the outermost variable, and for inner ones while all of theirs have room."""
    bands: list[Band] = []
    n_parts = 1
    for labels in list(levels.values())[:_MOST_BANDS]:
        n_parts *= len(labels)
        if bands and n_parts > _MOST_INNER_LABELS:
            break
        shown = range(0, n_parts, math.ceil(n_parts / _MOST_OUTER_LABELS))
        title = "" if bands else " / ".join(levels)
        texts = [labels[at % len(labels)] for at in shown]
        bands.append(Band(side, title, texts, partial(_spans, shown)))
    return bands


def _spans(parts: range, length: float) -> Floats:
    return np.add.outer(parts, [0, 1]) * (length / parts.stop)


def _rule(sheet: Sheet, box: Box, rows: Shape, columns: Shape) -> None:
    """Lines between levels, bolder for outer variables, while they leave room for the cells."""
    for is_rows, shape, length in ((True, rows, box.height), (False, columns, box.width)):
        for depth, n_parts in enumerate(np.cumprod(shape, dtype=int).tolist()):
            if length / n_parts < SMALL_LABEL.line_height:
                break
            cuts = np.arange(1, n_parts) * length / n_parts
            paths = [
                [(box.left, box.top + at), (box.right, box.top + at)]
                if is_rows
                else [(box.left + at, box.top), (box.left + at, box.bottom)]
                for at in cuts
            ]
            is_outer = depth == 0 and len(shape) > 1
            sheet.lines(paths, "white", min(3, length / n_parts / 12) if is_outer else 0.6)
    frame = rectangles(np.array([box.left, box.right]), np.array([box.top, box.bottom]))
    sheet.polygons(frame, "none", GREY, 0.4, "frame")


def _annotate(sheet: Sheet, box: Box, cells: ShadedCells, colours: Floats) -> None:
    """Mark the zeros, and write the residuals that are large enough to be shaded."""
    n_rows, n_columns, _ = colours.shape
    horizontal = box.left + _spans(range(n_columns), box.width)[None]
    vertical = box.top + _spans(range(n_rows), box.height)[:, None]
    corners, fills = rectangles(*np.broadcast_arrays(horizontal, vertical)), colours.reshape(-1, 4)
    zeros = cells.sampling_zeros.ravel()
    is_written = (np.abs(cells.residuals.ravel()) >= UNUSUAL) & ~zeros
    texts = [decimal(value, 1).replace("-", "−") for value in cells.residuals.ravel()[is_written]]
    write_in_cells(sheet, corners[is_written], texts, fills[is_written])
    mark_zeros(sheet, corners.mean(axis=1), zeros, ~cells.possible.ravel(), fills)
