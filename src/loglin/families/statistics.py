"""Discrepancies between counts and their fitted means."""

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.distributions import log_factorial
from loglin.core.notes import Kind, Note
from loglin.core.system.parallel import over_slices
from loglin.core.words import counted

RESIDUAL_KINDS = ("raw", "pearson", "deviance", "adjusted")
_HUGE_COUNT = 1e6


def poisson_deviances(counts: Floats, mean: Floats) -> Floats:
    """Each cell's share of G²."""
    empty = counts == 0
    logs = np.log((counts + empty) / (mean + empty))
    if counts.max(initial=0) > _HUGE_COUNT:
        # The two terms nearly cancel, and the rounding of the quotient would show.
        near = (np.abs(logs) < 0.1) & ~empty
        logs[near] = np.log1p((counts[near] - mean[near]) / mean[near])
    return 2 * (counts * logs - (counts - mean))


def poisson_deviance(counts: Floats, mean: Floats) -> float:
    """G² for flat arrays."""
    parts = over_slices(lambda at: poisson_deviances(counts[at], mean[at]).sum(), len(counts))
    return max(float(sum(parts)), 0.0)


def pearson_statistic(counts: Floats, mean: Floats) -> float:
    """X² for flat arrays."""
    parts = over_slices(lambda at: ratio((counts[at] - mean[at]) ** 2, mean[at]).sum(), len(counts))
    return float(sum(parts))


def dissimilarity(counts: Floats, mean: Floats) -> float:
    return float(np.abs(counts - mean).sum() / (2 * counts.sum(dtype=np.float64)))


def saturated_logliks(counts: Floats) -> Floats:
    """Each count's Poisson log-likelihood at a mean equal to it."""
    exact = counts * np.log(counts + (counts == 0)) - counts - log_factorial(counts)
    huge = counts > _HUGE_COUNT
    # Stirling's series, where the terms above would cancel.
    exact[huge] = -np.log(2 * np.pi * counts[huge]) / 2 - 1 / (12 * counts[huge])
    return exact


def signed_roots(deviances: Floats, raw: Floats) -> Floats:
    """Deviance residuals."""
    return np.sign(raw) * np.sqrt(np.maximum(deviances, 0))


def adjusted(pearson: Floats, leverage: Floats) -> Floats:
    """Pearson residuals scaled to unit variance; NaN where the model fits the cell exactly."""
    return pearson / np.sqrt(np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan))


def small_counts_notes(counts: Floats, mean: Floats, unit: str = "cell") -> list[Note]:
    """A note if the expected counts break Cochran's rule: none below 1, at most a fifth below 5.

    A cell that the model reproduces adds nothing to G², so it cannot break the rule.
    """
    is_missed = np.abs(counts - mean) > 1e-7 * mean
    expected = mean[mean > 0]
    tested = mean[is_missed] if is_missed.any() else expected
    if tested.min() >= 1 and 5 * np.count_nonzero(tested < 5) <= len(expected):
        return []
    below_five, below_one = int((expected < 5).sum()), int((expected < 1).sum())
    wording = (
        f"Expected counts are below 5 in {below_five:,} of {counted(len(expected), unit)}"
        + (f", and below 1 in {below_one:,}" if below_one else "")
        + ", so the chi-squared approximation to G² and X² may be poor."
    )
    return [Note(wording, Kind.SMALL_COUNTS)]
