"""Figures. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""

from loglin.plot.cells.heat_map import heatmap
from loglin.plot.cells.mosaic import mosaic
from loglin.plot.charts.association import scores, strengths
from loglin.plot.charts.curve import curve
from loglin.plot.charts.diagnostics import residuals, rootogram
from loglin.plot.charts.estimates import estimates
from loglin.plot.charts.forest import forest
from loglin.plot.charts.groups import groups
from loglin.plot.charts.profiles import profiles
from loglin.plot.network.graph import graph

__all__ = [
    "curve",
    "estimates",
    "forest",
    "graph",
    "groups",
    "heatmap",
    "mosaic",
    "profiles",
    "residuals",
    "rootogram",
    "scores",
    "strengths",
]
