"""What all figures share: their axes, colours and text."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from loglin.core.errors import LoglinError
from loglin.models.fitted import Fitted
from loglin.plot.drawing.fonts import supply_fonts

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION = "#0072b2", "#d55e00"
INK, GREY = "#222222", "#767676"
COLOURS = (BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)

_is_detached = ContextVar("is_detached", default=False)


class PublicFit(Protocol):
    """A `Fit`, which lies in a layer above this one."""

    @property
    def _fitted(self) -> Fitted: ...


def fitted_of(fit: PublicFit) -> Fitted:
    if not hasattr(fit, "_fitted"):
        raise LoglinError("This figure is of a fit. Make one with ll.fit or ll.glm.")
    return fit._fitted


def axes_for(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The given axes, or new ones in a pyplot figure of this size in inches."""
    if ax is not None:
        return ax
    if _is_detached.get():
        return Figure(size, layout="constrained").add_subplot()
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained").add_subplot()


@contextmanager
def detached() -> Iterator[None]:
    """Make new figures without pyplot, which would show them and keep them alive."""
    token = _is_detached.set(True)
    try:
        yield
    finally:
        _is_detached.reset(token)


@contextmanager
def lettered_axes(ax: Axes | None, size: tuple[float, float]) -> Iterator[Axes]:
    """The given axes or new ones, whose new text is literal and gets fonts that can show it."""
    with mpl.rc_context({"text.parse_math": False, "text.usetex": False}):
        ax = axes_for(ax, size)
        yield ax
        supply_fonts(ax.figure, ax.findobj(Text))
