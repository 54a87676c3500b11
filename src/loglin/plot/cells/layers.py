"""The rows of a mosaic's later layers, which the labels on its left do not point to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from loglin.core.arrays import Floats
from loglin.plot.cells.tiling import Tiling, tile
from loglin.plot.drawing.canvas import GREY
from loglin.plot.drawing.label_rows import SMALL_LABEL, spread
from loglin.plot.drawing.sheet import Box, Sheet

_MOST_SHARE = 0.22
"""Of the sheet's width, for all gutters together."""
_LEADER, _LINK = 8, 9


@dataclass(frozen=True)
class Gutters:
    """Room before each later layer: for its own row labels, or for lines that link the rows."""

    width: float = 0
    labels: Sequence[str] = ()

    @classmethod
    def of(cls, counts: Floats, labels: Sequence[str], box: Box) -> "Gutters":
        if counts.ndim < 3 or not _rows_drift(tile(counts, box.width, box.height)):
            return cls()
        room = _MOST_SHARE * box.width / (len(counts) - 1)
        width = max(map(SMALL_LABEL.width, labels)) + _LEADER
        if width <= room and len(labels) * SMALL_LABEL.line_height <= box.height / 2:
            return cls(width, labels)
        return cls(min(_LINK, room))

    def draw(self, sheet: Sheet, box: Box, tiling: Tiling) -> None:
        if not self.width:
            return
        middles = tiling.rows().mean(-1) + box.top
        edges = tiling.horizontal.reshape(len(middles), -1) + box.left
        paths = []
        for layer in range(1, len(middles)):
            left, starts = edges[layer].min(), middles[layer - 1]
            before = edges[layer - 1].max() + 1
            if self.labels:
                before = left - _LEADER + 2
                starts = self._label(sheet, replace(box, right=before - 1), middles[layer])
            pairs = zip(starts, middles[layer], strict=True)
            paths += [[(before, start), (left - 1, stop)] for start, stop in pairs]
        sheet.lines(np.array(paths), GREY, 0.6)

    def _label(self, sheet: Sheet, box: Box, middles: Floats) -> Floats:
        """Write the labels against the right of the box, and return their heights."""
        sizes = np.full(len(middles), SMALL_LABEL.line_height)
        heights = spread(middles - box.top, sizes, box.height) + box.top
        for label, y in zip(self.labels, heights, strict=True):
            sheet.write(box.right, y, label, SMALL_LABEL, ha="right")
        return heights


def _rows_drift(tiling: Tiling) -> bool:
    """Whether a label on the left lies beside another row than its own, in some layer."""
    rows, labelled = tiling.rows(), tiling.spans(1, from_end=False).mean(-1)
    return bool(((labelled < rows[..., 0] - 1) | (labelled > rows[..., 1] + 1)).any())
