"""Newton's method on the observed information, which takes EM's answer to the peak.

In units in which the information of complete data is the identity, the observed information has
eigenvalues λ ≤ 1: the share of it that the data keep in each direction. The step along each is
gradient/(|λ| + damping), which is Newton's without damping and has EM's direction with much. A cell
that still shrinks by a steady factor when nothing more is gained is on the boundary, and is set
to 0. A direction with λ = 0 at the peak is one that the data do not identify.
"""

from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, Mask
from loglin.solvers.latent.likelihood import Completion, PatternLikelihood, whitening

_MOST_STEPS = 300
_LONGEST_STEP = 4
_FLAT = 1e-6


@dataclass(frozen=True, eq=False)
class Peak:
    beta: Floats
    offset: Floats
    """−∞ in the cells that cannot occur, and in those on the boundary."""
    loglik: float
    has_converged: bool
    root: Floats
    """The covariance is this times its transpose."""
    flat: Floats
    """The directions in which the distribution changes, but the likelihood does not."""
    is_separated: bool
    """Whether a covariate's slope runs off to infinity."""


def peak_from(likelihood: PatternLikelihood, beta: Floats, offset: Floats, n_slopes: int) -> Peak:
    design, counts, totals = likelihood.design, likelihood.counts, likelihood.totals
    n, damping = float(counts.sum()), 1e-3
    is_cell = np.arange(offset.shape[1]) < offset.shape[1] - n_slopes
    loglik, seen, blank = likelihood.at(likelihood.eta(beta, offset))
    for _ in range(_MOST_STEPS):
        means = blank.expected(totals)
        shares, directions = _observed_shares(likelihood, seen, blank)
        slopes = directions.T @ (design.T @ (seen.expected(counts) - means).ravel())
        gain = float(slopes @ (slopes / (np.abs(shares) + _FLAT)))
        has_converged = gain < 1e-14 * max(n, 1000)
        is_stuck = True
        while is_stuck and damping < 1e6:
            step = directions @ (slopes / (np.abs(shares) + damping))
            moves = np.abs(design @ step)[(offset > -np.inf).ravel()]
            step /= max(moves.max() / _LONGEST_STEP, 1)
            trial = likelihood.at(likelihood.eta(beta + step, offset))
            if is_stuck := not trial[0] >= loglik - 1e-13 * (n + abs(loglik)):
                damping *= 10
            else:
                beta, (loglik, seen, blank), damping = beta + step, trial, max(damping / 10, 1e-8)
        later = blank.expected(totals)
        small = max(1e-5, 1e-11 * n) * (100 if has_converged else 1)
        vanishing = is_cell & (later < 0.8 * means) & (later < small) & (gain < 100 * small)
        if vanishing.any():
            offset = np.where(vanishing, -np.inf, offset)
            loglik, seen, blank = likelihood.at(likelihood.eta(beta, offset))
        elif has_converged or is_stuck:
            break
    shares, directions = _observed_shares(likelihood, seen, blank)
    is_known = shares > _FLAT
    root, flat = directions[:, is_known] / np.sqrt(shares[is_known]), directions[:, ~is_known]
    offset = np.where(is_cell & (blank.expected(totals) <= 0), -np.inf, offset)
    runaways = _runaways(likelihood, blank, offset, is_cell) if n_slopes else flat[:, :0]
    flat, is_separated = np.hstack([flat, runaways]), bool(runaways.size)
    return Peak(beta, offset, loglik, has_converged or gain < 1e-7, root, flat, is_separated)


def _observed_shares(
    likelihood: PatternLikelihood, seen: Completion, blank: Completion
) -> tuple[Floats, Floats]:
    """The eigenvalues λ, and their directions among the coefficients."""
    complete = blank.covariance(likelihood.design, likelihood.totals)
    root, _ = whitening(complete, 1e-12, likelihood.counts.sum())
    missing = seen.covariance(likelihood.design, likelihood.counts)
    lost, vectors = np.linalg.eigh(root.T @ missing @ root)
    return 1 - lost, root @ vectors


def _runaways(
    likelihood: PatternLikelihood, blank: Completion, offset: Floats, is_cell: Mask
) -> Floats:
    """The directions in which slopes are so steep that a further change alters nothing."""
    design, totals = likelihood.design, likelihood.totals
    even = Completion(likelihood.blanks, offset).covariance(design, totals)
    root, _ = whitening(even, 1e-11, totals.sum())
    sizes, vectors = np.linalg.eigh(root.T @ blank.covariance(design, totals) @ root)
    idle = root @ vectors[:, sizes < 1e-9] * np.sqrt(totals.sum())
    moves = (design @ idle).reshape(*offset.shape, idle.shape[1])[:, ~is_cell]
    return idle[:, np.abs(moves).max(axis=(0, 1)) > 0.01]
