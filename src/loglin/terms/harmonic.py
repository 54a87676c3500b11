"""`harmonic(x, period, pairs)`: sines and cosines, for a pattern that repeats."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.terms.atom import applied
from loglin.terms.base import RowData, State
from loglin.terms.transform import Transform

MAX_PAIRS = 100
_WAVES = (np.sin, np.cos)


class Harmonic(Transform):
    constants = ("period", "pairs")

    @property
    def multiples(self) -> range:
        """How many times each pair repeats within the period."""
        return range(1, int(self.atom.constants[1]) + 1)

    def check(self) -> None:
        if self.atom.constants[0] <= 0:
            raise LoglinError("In harmonic(), the period must be above 0, in the units of x.")
        self.require_count("pairs", 1, MAX_PAIRS)

    def labels(self, state: State) -> list[str]:
        return [f"{wave.__name__}{k}" for k in self.multiples for wave in _WAVES]

    def columns(self, state: State, data: RowData) -> Floats:
        period = self.atom.constants[0]
        angle = self.argument(data) % period * (2 * np.pi / period)
        return np.array([applied(wave, k * angle) for k in self.multiples for wave in _WAVES])
