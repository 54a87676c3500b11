"""A regression's predictors as they were read, which its design no longer holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, generic

_MOST_VALUES = 100_000
_FEWEST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Excerpt:
    """All rows or, of large data, a random part: a small copy that outlives edits to the input."""

    rows: Integers
    """Positions among the fitted rows."""
    numbers: Mapping[str, Floats]
    codes: Mapping[str, Integers]

    @classmethod
    def of(
        cls, kept: Mask, numbers: Mapping[str, Floats], codes: Mapping[str, Integers]
    ) -> "Excerpt":
        """`numbers` have a value for each row of the input, and `codes` for each that is kept."""
        n_rows = int(np.count_nonzero(kept))
        size = min(n_rows, max(_MOST_VALUES // (len(numbers) + len(codes) + 1), _FEWEST_ROWS))
        # One row from each run, at random, since a fixed stride could follow a period in the data.
        starts = np.arange(size + 1) * n_rows // size
        rows = generic().integers(starts[:-1], starts[1:])
        of_input = rows if n_rows == len(kept) else np.flatnonzero(kept)[rows]
        return cls(
            rows,
            {name: values[of_input] for name, values in numbers.items()},
            {name: values[rows] for name, values in codes.items()},
        )
