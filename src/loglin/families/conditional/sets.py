"""Which members of a set are its cases, given how many are, for many sets at once.

With one case, the chances are proportional to the odds. With m, the likelihood is that of
independent members over P(S = m), where S counts their cases. Adding a constant to a set's logits
changes nothing, so one is chosen that makes m the mean of S. Then, with φ the characteristic
function of S and θ the M angles 2πk/M,

    P(S = m) = Σ φ(θ) exp(−imθ) / M,

but for the chances of m ± M, m ± 2M and so on. Those are 0 once M exceeds the numbers of cases and
of controls, and below rounding once it is about 9 standard deviations of S. In a large set φ also
falls below rounding after some 13 angles. So the sum is exact to double precision with at most 30
terms, where the usual recursion takes m steps for each member. The conditional means and
covariances are its derivatives in the logits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from loglin.core.arrays import Floats, Integers
from loglin.design.matrices import scatter

Complex = NDArray[np.complexfloating[Any, Any]]

# What is below exp(−this) is rounding.
_NEGLIGIBLE = 40.0
_MOST_CENTRING_STEPS = 200


@dataclass(frozen=True, eq=False)
class Sets:
    """Some sets, each with cases and controls, whose rows are consecutive."""

    rows: Integers
    """The rows' positions in the data."""
    starts: Integers
    cases: Floats
    members: Floats
    """How many cases and controls each row stands for."""

    @cached_property
    def codes(self) -> Integers:
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self.rows)))

    @cached_property
    def n_cases(self) -> Floats:
        return self.sums(self.cases)

    @cached_property
    def n_members(self) -> Floats:
        return self.sums(self.members)

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def largest(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)

    def weighted_sums(self, weights: Floats, matrix: Floats) -> Floats:
        return scatter(self.codes, weights, len(self.starts), matrix)


class Allotment(Protocol):
    """The distribution of the cases among the members of some sets, at some logits."""

    cases: Floats
    controls: Floats
    """The expected number in each row."""
    loglik: float

    def information(self, matrix: Floats) -> Floats:
        """The covariance of X'y, where X has these sets' rows and y counts their cases."""


class OneCase:
    def __init__(self, sets: Sets, logits: Floats) -> None:
        logits = logits - sets.largest(logits)[sets.codes]
        odds = sets.members * np.exp(logits)
        totals = sets.sums(odds)
        self._sets, self.cases = sets, odds / totals[sets.codes]
        self.controls = sets.members - self.cases
        self.loglik = float((sets.cases * logits).sum() - np.log(totals).sum())

    def information(self, matrix: Floats) -> Floats:
        within = self._sets.weighted_sums(self.cases, matrix).take(self._sets.codes, axis=0)
        within -= matrix
        within *= np.sqrt(self.cases)[:, None]
        return within.T @ within


class SeveralCases:
    def __init__(self, sets: Sets, logits: Floats) -> None:
        logits = _centred(sets, logits)
        log_case, log_control = -np.logaddexp(0, -logits), -np.logaddexp(0, logits)
        self._sets, self._case, self._control = sets, np.exp(log_case), np.exp(log_control)
        products = self._case * self._control
        n_angles, n_terms = _angles_needed(sets, sets.sums(sets.members * products))

        # The angles ±θ give conjugate terms, so one is taken twice and the real part is kept.
        self._terms: list[tuple[Complex, Complex]] = []
        total, cases, controls = np.ones(len(n_angles)), self._case.copy(), self._control.copy()
        for k in range(1, int(n_terms.max()) + 1):
            angle = np.where(k <= n_terms, 2 * np.pi * k / n_angles, 0)
            case, control, factor = self._turned(turn := np.exp(1j * angle))
            log_size = np.log1p(-4 * products * (np.sin(angle / 2) ** 2)[sets.codes]) / 2
            phase = sets.sums(sets.members * np.angle(factor)) - sets.n_cases * angle
            term = 2 * (k <= n_terms) * np.exp(sets.sums(sets.members * log_size) + 1j * phase)
            self._terms.append((turn, term))
            total += term.real
            cases += (term[sets.codes] * case).real
            controls += (term[sets.codes] * control).real
        self._total, scale = total, sets.members / total[sets.codes]
        self.cases, self.controls = cases * scale, controls * scale
        independent = sets.cases * log_case + (sets.members - sets.cases) * log_control
        self.loglik = float(independent.sum() - np.log(total / n_angles).sum())

    def _turned(self, turn: Complex) -> tuple[Complex, Complex, Complex]:
        """Each member's two chances if its odds are multiplied by exp(iθ); and its factor of φ."""
        case = self._case * turn[self._sets.codes]
        inverse = 1 / (factor := case + self._control)
        return case * inverse, self._control * inverse, factor

    def _mixture(self) -> Iterator[tuple[Any, Any, Any]]:
        """The conditional distribution as a mixture of independent ones: weights and chances."""
        yield 1 / self._total, self._case, self._control
        for turn, term in self._terms:
            yield term / self._total, *self._turned(turn)[:2]

    def information(self, matrix: Floats) -> Floats:
        sets, variances = self._sets, np.zeros(len(matrix))
        # Centring changes nothing but the digits that the two parts below cancel.
        spread = np.maximum(self.cases * self.controls / sets.members, 1e-300)
        means = sets.weighted_sums(spread / sets.sums(spread)[sets.codes], matrix)
        matrix = matrix - means.take(sets.codes, axis=0)
        between = np.zeros((matrix.shape[1],) * 2)
        for weight, case, control in self._mixture():
            variances += (weight[sets.codes] * case * control).real
            shifts = sets.members * case - self.cases
            sums = sets.weighted_sums(shifts.real, matrix)
            sums = sums + 1j * sets.weighted_sums(shifts.imag, matrix)
            between += ((sums.T * weight) @ sums).real
        return between + (matrix.T * (sets.members * variances)) @ matrix


def _centred(sets: Sets, logits: Floats) -> Floats:
    """The logits, shifted so that independent members would have about the sets' cases.

    Newton's method for all sets at once, with bisection where it leaves the bracket.
    """
    even = np.log(sets.n_cases / (sets.n_members - sets.n_cases))
    low, high = even - sets.largest(logits), even + sets.largest(-logits)
    shift = even - sets.sums(sets.members * logits) / sets.n_members
    for _ in range(_MOST_CENTRING_STEPS):
        shifted = logits + shift[sets.codes]
        chances = (1 + np.tanh(shifted / 2)) / 2
        excess = sets.sums(sets.members * chances) - sets.n_cases
        if not (is_off := np.abs(excess) > 0.25).any():
            break
        low, high = np.where(excess < 0, shift, low), np.where(excess > 0, shift, high)
        newton = shift - excess / (sets.sums(sets.members * chances * (1 - chances)) + 1e-100)
        moved = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        shift = np.where(is_off, moved, shift)
    return shifted


def _angles_needed(sets: Sets, variances: Floats) -> tuple[Floats, Floats]:
    """For each set M, and how many of its angles in (0, π) have terms above rounding."""
    # By Bernstein's inequality, S is hardly ever further than this from its mean.
    reach = _NEGLIGIBLE / 3 + np.sqrt((_NEGLIGIBLE / 3) ** 2 + 2 * _NEGLIGIBLE * variances)
    beyond = np.maximum(sets.n_cases, sets.n_members - sets.n_cases) + 1
    # An odd M avoids θ = π, where a factor of φ can be 0.
    n_angles = np.minimum(beyond, reach + 2) // 2 * 2 + 1
    # |φ| is at most exp(−2 var(S) sin²(θ/2)).
    widest = 2 * np.arcsin(np.sqrt(_NEGLIGIBLE / np.maximum(2 * variances, _NEGLIGIBLE)))
    return n_angles, np.floor(n_angles * widest / (2 * np.pi))
