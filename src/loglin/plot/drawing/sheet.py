"""A drawing in points that fills its axes, and is laid out afresh when they change size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.image import AxesImage
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from loglin.core.arrays import Floats
from loglin.plot.drawing.fonts import supply_fonts
from loglin.plot.drawing.lettering import Type

# On smaller axes the whole drawing shrinks, text and all.
_LEAST_WIDTH, _LEAST_HEIGHT = 380, 340


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


class Sheet:
    """Collects artists. Its origin is the top left corner of the axes."""

    def __init__(self, ax: Axes, width: float, height: float) -> None:
        self._ax = ax
        self._scale = min(1, width / _LEAST_WIDTH, height / _LEAST_HEIGHT)
        self.width, self.height = width / self._scale, height / self._scale
        to_axes = Affine2D().scale(1 / self.width, -1 / self.height).translate(0, 1)
        self._transform = to_axes + ax.transAxes
        self.artists: list[Artist] = []

    def write(self, x: float, y: float, text: str, style: Type, **placement: Any) -> None:
        """Literal text, centred on the point unless `ha` or `va` says otherwise."""
        font = {"size": style.size * self._scale, "weight": style.weight, "color": style.colour}
        options: dict[str, Any] = {"ha": "center", "va": "center"} | font | placement
        self._add(Text(x, y, text, parse_math=False, usetex=False, **options))

    def lines(self, paths: Any, colour: str, width: float) -> None:
        self._add(LineCollection(paths, colors=colour, linewidths=width * self._scale))

    def polygons(self, corners: Any, fills: Any, outlines: Any, width: float, name: str) -> None:
        width *= self._scale
        self._add(PolyCollection(corners, fc=fills, ec=outlines, lw=width, gid=name, snap=False))

    def image(self, colours: ArrayLike, box: Box) -> None:
        extent = (box.left, box.right, box.bottom, box.top)
        image = AxesImage(self._ax, interpolation="none", origin="upper", extent=extent)
        image.set_data(colours)
        self._add(image)

    def _add(self, artist: Artist) -> None:
        artist.set(figure=self._ax.figure, transform=self._transform, clip_on=False)
        self.artists.append(artist)


def rectangles(horizontal: Floats, vertical: Floats) -> Floats:
    """The corners of rectangles, from pairs of edges on the last axis."""
    corners = np.stack([horizontal[..., [0, 1, 1, 0]], vertical[..., [0, 0, 1, 1]]], -1)
    return corners.reshape(-1, 4, 2)


def show(ax: Axes, paint: Callable[[Sheet], None]) -> Axes:
    """Fill the axes with what `paint` puts on a sheet of their size."""
    ax.set_axis_off()
    ax.add_artist(_Painting(ax, paint))
    return ax


class _Painting(Artist):
    """Paints as late as it can, since a layout engine settles the axes' size only on drawing."""

    def __init__(self, ax: Axes, paint: Callable[[Sheet], None]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._ax, self._paint = ax, paint
        self._size = (0, 0)
        self._artists: list[Artist] = []

    def get_children(self) -> list[Artist]:
        inches = self._ax.bbox.transformed(self._ax.figure.dpi_scale_trans.inverted())
        width, height = (max(round(72 * length), 1) for length in inches.size)
        if (width, height) != self._size:
            sheet = Sheet(self._ax, width, height)
            self._paint(sheet)
            supply_fonts(self._ax.figure, sheet.artists)
            self._size, self._artists = (width, height), sheet.artists
        return self._artists

    def draw(self, renderer: RendererBase) -> None:
        if self.get_visible():
            for artist in self.get_children():
                artist.draw(renderer)
        self.stale = False
