"""Results as dicts and lists that are valid JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from loglin.analysis.coefficient_table import coefficient_columns
from loglin.estimation.estimate import Estimate

_STATISTICS = (
    *("deviance", "pearson", "df", "p_value", "loglik", "aic", "bic", "n_params"),
    *("null_deviance", "null_df", "dispersion", "theta", "theta_std_error", "mle_exists", "notes"),
)


def plain(value: Any) -> Any:
    """The value in JSON's types. JSON has no NaN or infinity, so those become None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def estimate_as_dict(estimate: Estimate, interval: str) -> dict[str, Any]:
    model, effects = estimate.model, estimate.effects
    columns = coefficient_columns(estimate, interval=interval)
    rows = zip(*map(plain, columns.values()), strict=True)
    described = {
        "formula": estimate.formula,
        "name": model.name,
        "generators": model.generators,
        "edges": model.edges,
        "is_graphical": model.is_graphical,
        "is_decomposable": model.is_decomposable,
    }
    return {
        "model": plain(described),
        **{name: plain(getattr(estimate, name)) for name in _STATISTICS},
        "coding": estimate.coding,
        "coefficients": {
            name: dict(zip(columns, row, strict=True))
            for name, row in zip(effects.names(), rows, strict=True)
        },
    }
