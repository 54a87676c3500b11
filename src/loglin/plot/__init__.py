"""Figures. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""

from loglin.plot.heat_map import heatmap
from loglin.plot.mosaic_plot import mosaic

__all__ = ["heatmap", "mosaic"]
