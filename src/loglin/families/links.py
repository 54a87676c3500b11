"""The scales on which intervals are made and means are compared."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Floats


class Link(NamedTuple):
    of: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """The derivative, as a function of the mean."""
    inverse: Callable[[Floats], Floats]


IDENTITY = Link(np.positive, np.ones_like, np.positive)
LOG = Link(np.log, np.reciprocal, np.exp)
LOGIT = Link(
    lambda share: np.log(share / (1 - share)),
    lambda share: 1 / (share * (1 - share)),
    lambda logit: 1 / (1 + np.exp(-logit)),
)
