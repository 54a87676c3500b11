"""The colours of residuals, the marks of zeros, and the caption and legend that explain them."""

import numpy as np
from matplotlib.colors import to_rgba_array

from loglin.core.arrays import Floats, Mask
from loglin.plot.cells.shaded_cells import ShadedCells
from loglin.plot.drawing.canvas import BLUE, INK, VERMILION
from loglin.plot.drawing.lettering import Type
from loglin.plot.drawing.sheet import Box, Sheet, rectangles

# A residual beyond 2 is unusual at about the 5% level, and one beyond 4 at 0.01%.
UNUSUAL, STRIKING = 2, 4
_BREAKS = (UNUSUAL, STRIKING, 8)
_COLOURS = to_rgba_array(["#8a3500", VERMILION, "#f5bd91", "#ececec", "#9ccbe8", BLUE, "#003f6b"])
BLANK = (1.0, 1.0, 1.0, 1.0)
_MARK_RADIUS = 2.1
_TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_RING = np.stack([np.cos(_TURNS), np.sin(_TURNS)], -1)
_CROSS = np.array([[-1, -1], [1, 1], [0, 0], [-1, 1], [1, -1], [0, 0]]) * 0.9

_HEADING, _NOTE, _KEY = Type(10.5, "bold"), Type(8.5, colour="#555555"), Type(8)
_LEGEND_HEIGHT = 52
_SCALE_WIDTH, _SWATCH_HEIGHT = 238, 8


def colours_of(residuals: Floats) -> Floats:
    """RGBA on a last axis. A missing residual is as neutral as a small one."""
    known = np.nan_to_num(residuals)
    steps = np.digitize(np.abs(known), _BREAKS) * np.sign(known).astype(int)
    return _COLOURS[len(_BREAKS) + steps]


def write_in_cells(sheet: Sheet, boxes: Floats, texts: list[str], fills: Floats) -> None:
    """Write each number in its rectangle, if it fits."""
    sizes = np.ptp(boxes, axis=1)
    for text, centre, (width, height), fill in zip(texts, boxes.mean(1), sizes, fills, strict=True):
        style = Type(7.5, colour="white" if fill[:3].mean() < 0.5 else INK)
        if text and height >= style.line_height and width >= style.width(text) + 2:
            sheet.write(centre[0], centre[1], text, style, va="center_baseline")


def mark_zeros(
    sheet: Sheet, centres: Floats, sampling: Mask, structural: Mask, fills: Floats
) -> None:
    """A ring, in the cell's colour, on each sampling zero, and a cross on each structural one."""
    rings = centres[sampling, None] + _MARK_RADIUS * _RING
    crosses = centres[structural, None] + _MARK_RADIUS * _CROSS
    sheet.polygons(rings, fills[sampling], INK, 0.6, "sampling-zeros")
    sheet.polygons(crosses, "none", INK, 0.8, "structural-zeros")


def explain(sheet: Sheet, cells: ShadedCells, remark: str) -> Box:
    """Draw the caption and the colour scale, and return the box between them."""
    top = 0.0
    for text, style in ((cells.heading, _HEADING), (" ".join([*cells.remarks, remark]), _NOTE)):
        lines = style.fitted(text, sheet.width, most_lines=2 if style is _HEADING else 3)
        sheet.write(0, top, lines, style, ha="left", va="top")
        top += style.height(lines) + 2
    _draw_scale(sheet, cells.kind)
    return Box(1, top + 6, sheet.width - 1, sheet.height - _LEGEND_HEIGHT)


def _draw_scale(sheet: Sheet, kind: str) -> None:
    top = sheet.height - _KEY.line_height - _SWATCH_HEIGHT - 2
    edges = np.linspace(0, _SCALE_WIDTH, len(_COLOURS) + 1)
    horizontal = np.stack([edges[:-1], edges[1:]], -1)
    vertical = np.broadcast_to([top, top + _SWATCH_HEIGHT], horizontal.shape)
    sheet.polygons(rectangles(horizontal, vertical), _COLOURS, "white", 0.6, "scale")
    ticks = [*(f"−{value}" for value in reversed(_BREAKS)), *(f"+{value}" for value in _BREAKS)]
    for x, tick in zip(edges[1:-1], ticks, strict=True):
        sheet.write(x, top + _SWATCH_HEIGHT + 2, tick, _KEY, va="top")
    sheet.write(0, top - 3, "fewer than expected", _KEY, ha="left", va="bottom")
    sheet.write(_SCALE_WIDTH, top - 3, "more than expected", _KEY, ha="right", va="bottom")
    name = f"{kind.capitalize()} residual"
    sheet.write(_SCALE_WIDTH / 2, top - 14, name, Type(8, "bold"), va="bottom")


def explain_zeros(sheet: Sheet, cells: ShadedCells, *, are_marked: bool = True) -> None:
    """List the zeros beside the colour scale. If unmarked, only structural ones show, as blanks."""
    impossible = "no exposure" if cells.is_rates else "structural zero"
    entries = [(impossible, ~cells.possible), ("sampling zero", cells.sampling_zeros & are_marked)]
    x, y = _SCALE_WIDTH + 20, sheet.height - _KEY.line_height - _SWATCH_HEIGHT / 2 - 2
    for name, zeros in entries:
        if not zeros.any():
            continue
        if are_marked:
            is_cross = np.array([name == impossible])
            mark_zeros(sheet, np.array([[x, y]]), ~is_cross, is_cross, colours_of(np.zeros(1)))
        else:
            blank = rectangles(np.array([x - 3, x + 3]), np.array([y - 3, y + 3]))
            sheet.polygons(blank, BLANK, INK, 0.4, "blank")
        sheet.write(x + 7, y, name, _KEY, ha="left", va="center_baseline")
        y -= _KEY.line_height + 2
