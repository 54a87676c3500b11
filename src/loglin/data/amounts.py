"""Counts and exposures: which values are allowed, and what their sum says about the sample."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.data.store import Rows
from loglin.data.total_proof import rounding_unit

COUNT_NAMES = ("freq", "frequency", "count", "counts", "n")

FRACTIONAL = "The counts are not whole numbers. Tests take their total as the sample size."
SHARES = (
    "The counts are shares of a whole, so there are no standard errors or tests. "
    "Give the sample size as total=."
)
SCALED = "The counts are scaled to the sample size given as total=."

_MAX_ROUNDING = 0.02


def checked_amounts(rows: Rows, name: str, role: str) -> Floats:
    """A column of counts or exposures, which must all be finite and 0 or more."""
    rule = f"Every {role} must be a finite number, 0 or more."
    column = rows[name]
    numbers = column.numbers_or_refusal(rule)
    if len(numbers) and not (numbers.min() >= 0 and numbers.max() < np.inf):
        row = int(np.argmin((numbers >= 0) & np.isfinite(numbers)))
        value = column.label_at(row) or "missing"
        raise LoglinError(f"{name} is {value} in {rows.row_name(row)}. {rule}")
    return rows.summed(name, numbers)


def sample_size_note(counts: Floats) -> str | None:
    """SHARES for fractions that sum to 1 or 100 but for rounding, FRACTIONAL for other ones."""
    if (np.rint(counts) == counts).all():
        return None
    total = float(counts.sum())
    whole = 1 if total < 10 else 100
    gap = abs(total - whole)
    if gap > _MAX_ROUNDING * whole:
        return FRACTIONAL
    return SHARES if gap <= counts.size * rounding_unit(counts) / 2 + 1e-6 * whole else FRACTIONAL


def scale_to(total: float, counts_total: float) -> float:
    """The factor that makes the counts sum to `total`."""
    if not counts_total:
        raise LoglinError("All counts are 0, so they cannot be scaled. Leave out total=.")
    return total / counts_total
