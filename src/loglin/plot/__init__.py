"""Figures. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""

from loglin.plot.curve_plot import curve
from loglin.plot.diagnostics import residuals, rootogram
from loglin.plot.forest_plot import forest
from loglin.plot.graph_plot import graph
from loglin.plot.heat_map import heatmap
from loglin.plot.mosaic_plot import mosaic

__all__ = ["curve", "forest", "graph", "heatmap", "mosaic", "residuals", "rootogram"]
