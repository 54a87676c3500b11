"""Short ways to call the data layer."""

from itertools import product

import pytest

from loglin.core.errors import LoglinError
from loglin.io.counts import find_counts
from loglin.io.rows import read_rows
from loglin.io.source import open_source


def counts_of(data, variables="", count=None, exposure=None, **options):
    named = variables.split() if isinstance(variables, str) else variables
    counting = find_counts(open_source(data, options), named, count, exposure)
    return counting.tabulate(named or counting.candidates)


def cells_of(*arguments, **options):
    """The counts above zero, by their labels joined with spaces."""
    table = counts_of(*arguments, **options).table()
    pairs = zip(product(*table.levels.values()), table.array.ravel().tolist(), strict=True)
    return {" ".join(labels): count for labels, count in pairs if count}


def rows_of(data, names, **options):
    return read_rows(open_source(data, options), names.split())


def refused(pattern):
    return pytest.raises(LoglinError, match=pattern)
