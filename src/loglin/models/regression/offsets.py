"""Recognise an offset that is an exposure whose logarithm was forgotten."""

import re
from collections.abc import Callable

import numpy as np

from loglin.core.arrays import Floats, is_whole
from loglin.core.errors import LoglinError
from loglin.families.statistics import poisson_deviance
from loglin.formula.atoms import Atom

# No exposure has a logarithm this large.
_LARGEST_LOG = 45.0
# A gain in deviance, over the dispersion, that chance does not explain.
_DECISIVE = 10.0


def may_want_logarithm(offset: Atom) -> bool:
    """False if the offset takes a logarithm, or its name says that it is one."""
    return not re.search(r"(?i:(?<![a-z])(log|ln)|(log|ln)(?![a-z]))|Log|Ln", offset.name)


def refuse_unlogged(
    name: str,
    values: Floats,
    counts: Floats,
    rest: Floats,
    fit: Callable[[Floats], tuple[float, float]],
) -> None:
    """Refuse `values` if they are too large for logarithms, or the counts grow in step with them.

    `rest` is the remainder of the offset, and `fit` gives the deviance and df for a whole one.
    """
    if values.min() < 0 or not values.any() or counts[values == 0].any():
        return
    spread = float(np.ptp(values))
    is_absurd = spread > _LARGEST_LOG or (values.max() > _LARGEST_LOG and is_whole(values))
    if is_absurd or (spread > 0 and _fits_as_exposure(values, counts, rest, fit)):
        raise LoglinError(
            f"An offset is added to the log of the mean, but {name}, from {values.min():g} to "
            f"{values.max():g}, looks like an exposure that is not logged. Write "
            f"offset(log({name})), or give it as exposure=. If it is a logarithm already, give "
            "the column a name that says so, such as log_size."
        )


def _fits_as_exposure(
    values: Floats, counts: Floats, rest: Floats, fit: Callable[[Floats], tuple[float, float]]
) -> bool:
    logs = np.log(np.maximum(values, 1e-12 * values.max()))

    def common_rate(offset: Floats) -> float:
        size = np.exp(offset - offset.max())
        return poisson_deviance(counts, size * (counts.sum() / size.sum()))

    # The quick look spares nearly every true logarithm the fits below.
    if common_rate(rest + values) <= common_rate(rest + logs):
        return False
    logged, df = fit(rest + logs)
    margin = _DECISIVE * max(logged / max(df, 1), 1)
    # Counts that only grow more slowly than a true logarithm says prefer a higher power of it.
    return fit(rest + values)[0] > logged + margin and fit(rest + 2 * logs)[0] > logged
