"""Draws from a fitted model."""

from typing import Any

import numpy as np

from loglin.core.errors import LoglinError, require_choice
from loglin.core.system.memory import require_room
from loglin.families.base import RESIDUAL_KINDS
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins
from loglin.models.observations import Expectations, Observations


def generator(seed: int | None) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise LoglinError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def residuals(fit: Expectations, kind: str, seed: int | None) -> Any:
    """Those of any kind. Only quantile residuals are random."""
    require_choice("kind", kind, RESIDUAL_KINDS)
    return fit.quantile_residuals(generator(seed)) if kind == "quantile" else fit.residuals(kind)


def require_draws(draws: object, option: str = "draws", floats_each: int = 2) -> None:
    if isinstance(draws, bool) or not isinstance(draws, int | np.integer) or draws < 1:
        raise LoglinError(f"{option} must be a whole number, 1 or more, not {draws!r}.")
    require_room(int(draws) * floats_each, f"{option}={draws:,}", "Ask for fewer.")


def simulate(fit: Fitted, draws: int | None, seed: int | None, records: int | None) -> Any:
    """One set of data like the observed, so many `draws` of them, or so many `records`."""
    random, observations = generator(seed), fit.offering(Observations)
    if observations and records is None:
        require_draws(1 if draws is None else draws, floats_each=observations.face.size)
        drawn = [observations.draw(random) for _ in range(draws or 1)]
        return (drawn if fit.offering(Margins) else np.array(drawn)) if draws else drawn[0]
    if observations and draws is not None:
        raise LoglinError("records= draws one set of records. Leave out draws.")
    # Where there is no table to draw, a lone number can only count records.
    if (n := draws if records is None else records) is not None:
        require_draws(n, "records", len(fit.levels) // (1 if observations else 4) + 4)
    return fit.require(Margins, "records=").draw_records(n, random)
