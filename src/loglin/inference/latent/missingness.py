"""Which answers are missing together, and whether they are missing completely at random."""

import math

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.words import listing
from loglin.inference.findings import Findings, Part
from loglin.models.fitted import Fitted
from loglin.models.unobserved import Unobserved

_MOST_SHOWN = 8


def missingness(whole: Fitted) -> Findings:
    fit = whole.offering(Unobserved)
    if not fit or fit.patterns.is_complete:
        raise LoglinError('missingness needs a fit to incomplete records. Give incomplete="use".')
    (masks, _, totals), names = fit.patterns.answered, np.array(list(fit.patterns.levels))
    rows = [
        {"missing": listing(names[~masks[at]].tolist()) or "nothing", "records": float(totals[at])}
        for at in np.argsort(-totals, kind="stable").tolist()
    ]
    lead = f"The {_MOST_SHOWN} commonest of {len(rows):,}." if len(rows) > _MOST_SHOWN else None
    parts = {"patterns": Part("Patterns of missing answers", rows, rows[:_MOST_SHOWN], lead)}
    test = fit.mcar_test
    if test is None or not test.df:
        return Findings({**parts, "test": Part("", [])}, values={"p_value": math.nan})
    verdict = test.obstacle or (
        "Answers differ with the gaps, so the complete records alone may mislead."
        if test.p_value < 0.05
        else "Answers do not clearly differ with the gaps."
    )
    parts["test"] = Part(
        "Missing completely at random? (likelihood ratio)", [test.row()], None, verdict
    )
    return Findings(parts, values={"p_value": test.p_value})
