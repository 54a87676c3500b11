"""The fit of a decomposable model: clique margins over separator margins."""

import math
from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Axes, Floats, ratio
from loglin.core.margins import margin
from loglin.design.table.margin_plan import MarginPlan


def closed_form(
    counts: Floats, blocks: MarginPlan, separators: Sequence[Axes]
) -> tuple[Floats, int]:
    """The fitted counts, and the design's rank on the cells where they are positive.

    The generators of `blocks` are the cliques, in an order in which each meets all earlier ones
    in its separator.
    """
    cliques = blocks.margins(counts)
    overlaps = [margin(clique, axes) for clique, axes in zip(cliques, separators, strict=True)]
    in_model = {axis for clique in blocks.generators for axis in clique}
    uniform = math.prod(size for axis, size in enumerate(counts.shape) if axis not in in_model)
    conditionals = list(map(ratio, cliques[1:], overlaps[1:]))
    rank = sum(map(np.count_nonzero, cliques)) - sum(map(np.count_nonzero, overlaps[1:]))
    return blocks.combine(np.multiply, [cliques[0] / uniform, *conditionals]), int(rank)
