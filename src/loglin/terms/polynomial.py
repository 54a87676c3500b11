"""`poly(x, degree)`: polynomials that are orthonormal over the fitted rows.

They follow from the three-term recurrence  s[k+1] p[k+1] = (x − a[k]) p[k] − s[k] p[k−1].
"""

import math

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.terms.base import RowData, State
from loglin.terms.transform import Basis

MAX_DEGREE = 20
_LOST_ORTHOGONALITY = 1e-7


class Polynomial(Basis):
    constants = ("degree",)
    sizes = (1, MAX_DEGREE)

    def learn(self, data: RowData) -> State:
        x, frequency = self.observations(data)
        centres, norms = [], [math.sqrt(len(x) if frequency is None else frequency.sum())]
        before = np.zeros(len(x))
        current = constant = (np.ones(len(x)) if frequency is None else np.sqrt(frequency)) / norms[
            0
        ]
        for degree in range(self.size):
            centres.append(float(x @ current**2))
            following = (x - centres[-1]) * current - norms[-1] * before
            norms.append(float(np.linalg.norm(following)))
            before, current = current, following / norms[-1]
            if not abs(current @ constant) < _LOST_ORTHOGONALITY:
                raise LoglinError(
                    f"{self.atom.name} is lost in rounding beyond degree {degree}, since a few "
                    "values lie far from the rest. Lower the degree, take logarithms, or use ns()."
                )
        return {"centres": centres, "norms": norms}

    def columns(self, state: State, data: RowData) -> Floats:
        x, norms = self.argument(data), state["norms"]
        basis = np.empty((self.size, len(x)))
        before, current = 0.0, 1 / norms[0]
        for k, centre in enumerate(state["centres"]):
            basis[k] = ((x - centre) * current - norms[k] * before) / norms[k + 1]
            before, current = current, basis[k]
        return basis
