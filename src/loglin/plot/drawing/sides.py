"""The names and levels of variables, around the four sides of a box."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from loglin.core.arrays import Floats
from loglin.plot.drawing.canvas import GREY
from loglin.plot.drawing.label_rows import LABEL, MOST_LINES, LabelRow, set_labels
from loglin.plot.drawing.lettering import Type
from loglin.plot.drawing.sheet import Box, Sheet

Side = Literal["top", "left", "bottom", "right"]

_TITLE = Type(9.5, "bold")
_TITLE_ROOM = 16
# Outwards from the box: a rule along each span, its leader, then its label.
_RULE, _LEADER_END, _LABEL_START = 4, 9, 10
_MOST_SHARE_OF_SIDE = 0.2


@dataclass(frozen=True)
class Band:
    """One variable's labels along a side."""

    side: Side
    title: str
    labels: Sequence[str]
    spans: Callable[[float], Floats]
    """The start and stop of what each label names, given the length of the side."""

    @property
    def is_horizontal(self) -> bool:
        return self.side in ("top", "bottom")

    def row(self, length: float, room: float) -> LabelRow:
        spans = self.spans(length)
        return set_labels(self.labels, spans, length, room, is_horizontal=self.is_horizontal)


def label_sides(sheet: Sheet, outer: Box, bands: Sequence[Band]) -> Box:
    """Draw the bands, outermost first, inside a box, and return the box that is left."""
    # Upright bands take their width first, which fixes the length of the horizontal ones.
    inner, placed = outer, []
    for band in sorted(bands, key=lambda band: band.is_horizontal):
        # Bands on one side get less each, and a little more together.
        share = _MOST_SHARE_OF_SIDE / sum(other.side == band.side for other in bands) ** 0.75
        if band.is_horizontal:
            room = share * outer.height
            thickness = band.row(inner.width, room).thickness
        else:
            most = share * outer.width
            widths = [
                LABEL.width(LABEL.fitted(label, most, MOST_LINES)) for label in set(band.labels)
            ]
            room = thickness = max(widths)
        taken = _LABEL_START + thickness + (_TITLE_ROOM if band.title else 0)
        edge = getattr(inner, band.side) - _outwards(band.side) * taken
        inner = replace(inner, **{band.side: edge})
        placed.append((band, edge, room, taken))
    for band, edge, room, taken in placed:
        _draw_band(sheet, band, replace(inner, **{band.side: edge}), room, taken)
    return inner


def _outwards(side: Side) -> int:
    return -1 if side in ("top", "left") else 1


def _draw_band(sheet: Sheet, band: Band, box: Box, room: float, taken: float) -> None:
    length = box.width if band.is_horizontal else box.height
    row = band.row(length, room)

    def point(along: float, out: float) -> tuple[float, float]:
        across = getattr(box, band.side) + _outwards(band.side) * out
        return (box.left + along, across) if band.is_horizontal else (across, box.top + along)

    facing = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}[band.side]
    placement: dict[str, Any] = {"va" if band.is_horizontal else "ha": facing}
    turn = 90 if band.is_horizontal and row.is_crosswise else 0
    paths = []
    for text, centre, (start, stop) in zip(row.texts, row.centres(length), row.spans, strict=True):
        x, y = point(centre, _LABEL_START)
        sheet.write(x, y, text, row.style, rotation=turn, **placement)
        middle = (start + stop) / 2
        inset = min(0.75, (stop - start) / 2)
        paths.append([point(start + inset, _RULE), point(stop - inset, _RULE)])
        if stop - start < row.style.size or abs(centre - middle) > (stop - start) / 4:
            paths.append([point(middle, _RULE), point(centre, _LEADER_END)])
    sheet.lines(np.array(paths), GREY, 0.6)
    if band.title:
        turn = {"left": 90, "right": -90}.get(band.side, 0)
        position = point(length / 2, taken - _TITLE.line_height / 2 - 1)
        sheet.write(*position, _TITLE.fitted(band.title, length), _TITLE, rotation=turn)
