"""Predictions for new rows, with Wald intervals on the scale of the linear predictor."""

from typing import Any, NamedTuple

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import critical_value
from loglin.core.errors import LoglinError, require_choice
from loglin.core.labels import match_name, names_among
from loglin.io.options import ReadOptions
from loglin.io.rows import read_rows
from loglin.io.source import open_source
from loglin.models.fitted import Fitted
from loglin.models.regression.sample import RowReader


class Prediction(NamedTuple):
    """Arrays with a row for each row of the data, and for a multinomial a column an outcome."""

    estimate: Floats
    conf_low: Floats
    conf_high: Floats
    outcomes: tuple[str, ...]


def predict(
    fit: Fitted, data: object, kind: str, level: float, options: ReadOptions, unseen: str = "error"
) -> Prediction:
    family = fit.family
    require_choice("unseen", unseen, ("error", "nan"))
    require_choice("kind", kind, ("count", family.per_unit))
    source, size = open_source(data, options), fit.size_column if kind == "count" else None
    # Unless means are proportional to it, a rate depends on the exposure too.
    log_sizes = fit.log_sizes
    is_sized = log_sizes is not None and kind != "count" and fit.size_column in source.columns
    size = fit.size_column if is_sized else size
    try:
        sizes = [match_name(size, source.columns)] if size else []
    except LoglinError:
        raise LoglinError(
            f"Counts depend on the {family.size_option}, and the data have no column {size!r}. "
            f'Add it, or ask for kind="{family.per_unit}".'
        ) from None
    # A logit's offset is part of its probability, where a count's is an exposure.
    with_offsets = kind == "count" or bool(fit.outcomes)
    columns = [*fit.columns_read(with_offsets), *sizes]
    columns += [n for n in names_among(fit.optional_columns, source.columns) if n not in columns]
    reader = RowReader(
        read_rows(source, columns or source.columns[:1]), skips_unseen=unseen == "nan"
    )
    scale: Any = reader.amounts(size, "An exposure") if size else 1.0
    critical = critical_value(level, fit.t_df)
    with np.errstate(all="ignore"):
        if log_sizes is None:
            contrast = fit.predictor(reader, with_offsets)
        else:
            exposure = scale if size or kind == "count" else np.exp(log_sizes).mean()
            contrast = fit.predictor_at(reader, with_offsets, np.log(exposure))
            per_unit = np.where(exposure > 0, 1 / exposure, np.nan)
            scale = 1.0 * (exposure > 0) if kind == "count" else per_unit
        means = scale * family.predicted(contrast, len(fit.outcomes), critical)
    estimate, low, high = map(family.shown, np.where(reader.finish(), means, np.nan))
    return Prediction(estimate, low, high, fit.outcomes if estimate.ndim > 1 else ())
