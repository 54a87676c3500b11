"""What a model with random intercepts cannot be fitted to, or with."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, fraction_floor, sums_by
from loglin.core.errors import LoglinError
from loglin.models.regression.sample import RowReader, Sample


def require_whole(reader: RowReader, response: str, trials: str | None) -> None:
    """Refuse the first row whose response, or number of trials, is not whole."""
    remedy = "Random intercepts need whole counts. For amounts, give the groups as cluster=."
    for name in [trials, response] if trials else [response]:
        values = reader.numbers(name)
        is_fraction = np.abs(np.rint(values) - values) > fraction_floor(values)
        reader.refuse(is_fraction, name, values, remedy)


def require_model_errors(options: Mapping[str, Any]) -> None:
    for name in ("robust", "cluster", "hac", "survey"):
        if options.get(name) is not None and options[name] is not False:
            raise LoglinError(
                f"Random intercepts take their errors from the model, so they cannot go with "
                f"{name}=. Leave out one or the other."
            )


def require_variances(sample: Sample, counts: Floats) -> None:
    """Refuse groupings whose variance the data cannot show."""
    for grouping in sample.groupings:
        name = grouping.name
        if grouping.size < 2:
            label = ":".join(own[0] for own in grouping.labels().values())
            raise LoglinError(
                f"{name} is {label} in every row, and a random intercept needs at least two "
                f"groups. Leave out (1 | {name})."
            )
        if counts.ndim == 1:
            continue
        totals = [sums_by(grouping.codes, sample.weighted(own), grouping.size) for own in counts]
        if (totals[0] + totals[1]).max() == 1:
            raise LoglinError(
                f"Each {name} has one trial, which cannot show a variance between groups. "
                f"Leave out (1 | {name})."
            )
        if not (totals[0] * totals[1]).any():
            raise LoglinError(
                f"{sample.response} never varies within a {name}, so the variance between groups "
                f"has no finite estimate. Fit one row for each {name}, without (1 | {name})."
            )
    for one, other in combinations(sample.groupings, 2):
        if one.is_like(other):
            raise LoglinError(
                f"{one.name} and {other.name} make the same groups, so their variances cannot be "
                "told apart. Leave one out."
            )
