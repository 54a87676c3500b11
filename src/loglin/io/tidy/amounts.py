"""Counts and exposures: which values are allowed, and what their sum says about the sample."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.notes import Kind, Note
from loglin.io.store import Rows

FREQUENCY_NAMES = ("freq", "frequency", "count", "counts")
COUNT_NAMES = (*FREQUENCY_NAMES, "n")

RAKED_WEIGHT = "raked_weight"

NO_SAMPLE_SIZE = Note(
    "The counts are not whole numbers, so they are shares or weights, and their sample size is "
    "unknown. There are no standard errors or tests until survey= describes the weights, or "
    "total= gives the size.",
    Kind.NO_SAMPLE_SIZE,
)
SCALED = Note("The counts are scaled to the sample size given as total=.", Kind.SCALED)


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


def scale_to(total: float, counts_total: float) -> float:
    """The factor that makes the counts sum to `total`."""
    if not counts_total:
        raise LoglinError("All counts are 0, so they cannot be scaled. Leave out total=.")
    return total / counts_total
