"""Text files whose rows mean something by their order, which merging equal ones loses."""

from collections.abc import Sequence

import numpy as np

from loglin.io.columns.column import Column
from loglin.io.store import Rows
from loglin.io.tidy.total_proof import addends, says_total


def order_may_matter(groups: Rows, labels: Sequence[str], count: str | None) -> bool:
    """Whether the groups could hide an outline or a last row of totals."""
    columns = [groups[name] for name in labels if name in groups.columns]
    if groups.repeats is None or not columns or not columns[0].reading.is_text:
        return False
    return count is not None and (
        _may_be_outline(groups, columns) or _may_have_total(groups, columns, count)
    )


def _may_be_outline(groups: Rows, columns: Sequence[Column]) -> bool:
    """In an outline, a blank follows every label."""
    weights = groups.weights()
    is_total = np.logical_or.reduce([says_total(column) for column in columns])
    blanks = (column.missing() for column in columns)
    return any(0 < weights[~blank & ~is_total].sum() <= weights[blank].sum() for blank in blanks)


def _may_have_total(groups: Rows, columns: Sequence[Column], count: str) -> bool:
    """A total holds half of all counts, and has a label of its own or a blank."""
    counts = addends(groups, count)
    is_named = np.logical_or.reduce([says_total(column) for column in columns])
    has_blank = np.logical_or.reduce([column.missing() for column in columns])
    holds_half = counts >= (0.5 - 1e-9) * counts.sum()
    return bool((holds_half & ~is_named & (has_blank | (groups.weights() == 1))).any())
