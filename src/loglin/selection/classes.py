"""The choice among numbers of latent classes."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from loglin.core.system.memory import require_room
from loglin.core.system.progress import progress
from loglin.core.words import counted, listing
from loglin.inference.findings import Findings, Part, Row
from loglin.models.latent.estimation import SAME_PEAK, estimate
from loglin.models.latent.fit import LatentFit


def choose_classes(fits: Sequence[LatentFit], draws: int | None) -> tuple[int, Findings]:
    """Of fits with ever more classes: the position of the least BIC, and their table."""
    rows = [_row(fit) for fit in fits]
    sizes = [row["classes"] for row in rows]
    best, by_aic = (int(np.argmin([row[name] for row in rows])) for name in ("bic", "aic"))
    lead, notes = None, []
    if len(fits) > 1:
        lead = f"BIC prefers {counted(sizes[best], 'class', 'classes')}"
        lead += ", and so does AIC." if by_aic == best else f", and AIC {sizes[by_aic]}."
        if best == len(fits) - 1:
            notes.append("BIC prefers the most classes that were tried, so try more.")
    others = [(str(k), fit) for k, fit in zip(sizes, fits, strict=True) if fit is not fits[best]]
    if unknown := [k for k, fit in others if fit.n_unidentified]:
        notes.append(
            f"With {listing(unknown, 'or')} classes the model is not identified, and only the "
            "parameters that the data determine are counted."
        )
    if doubtful := [k for k, fit in others if fit.starts_at_best[0] < 3 and k != "1"]:
        notes.append(
            f"With {listing(doubtful, 'or')} classes few starts reached the best fit, so a better "
            "one may exist. Give more as starts=."
        )
    idle = [name for name in ("deviance", "p_value") if all(math.isnan(r[name]) for r in rows)]
    idle += ["starts", "at_best", *["df"] * ("deviance" in idle)]
    shown = [
        {name: value for name, value in row.items() if name not in idle}
        | {"starts_at_best": row["at_best"]}
        for row in rows
    ]
    tests = [_bootstrap(*pair, draws) for pair in pairwise(fits)] if draws else []
    remark = f"Each p is from {counted(draws or 0, 'data set')} drawn from the smaller model."
    parts = {
        "models": Part("Numbers of classes", rows, shown, lead),
        "tests": Part("Bootstrap tests", tests, lead=remark),
    }
    return best, Findings(parts, notes)


def _row(fit: LatentFit) -> Row:
    names = ("n_params", "loglik", "deviance", "df", "p_value", "aic", "bic", "entropy")
    found = {"classes": _n_classes(fit), **{name: getattr(fit, name) for name in names}}
    return found | dict(zip(("at_best", "starts"), fit.starts_at_best, strict=True))


def _n_classes(fit: LatentFit) -> int:
    return math.prod(fit.specification.classes.values())


def _bootstrap(small: LatentFit, large: LatentFit, draws: int) -> Row:
    """The likelihood-ratio test, with each drawn data set searched as the real one was."""
    size = round(small.sample_size) * (len(small.levels) + 4)
    require_room(2 * size, "The bootstrap", "Leave out bootstrap=: with so many records, use BIC.")
    random = np.random.default_rng([small.specification.seed or 0, _n_classes(small)])
    gain, n_beyond = max(large.loglik - small.loglik, 0.0), 0
    with progress(
        f"Testing {_n_classes(small)} against {_n_classes(large)} classes", draws
    ) as advance:
        for done in range(draws):
            patterns = small.draw_patterns(random)
            low, high = (estimate(fit.design, patterns, True).peak.loglik for fit in (small, large))
            n_beyond += high - low >= gain - SAME_PEAK
            advance(done + 1)
    p_value = (n_beyond + 1) / (draws + 1)
    return {
        "smaller": _n_classes(small),
        "larger": _n_classes(large),
        "statistic": 2 * gain,
        "p_value": p_value,
        "mc_error": math.sqrt(p_value * (1 - p_value) / draws),
    }
