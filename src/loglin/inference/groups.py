"""The standard deviations of random intercepts, and the groups' effects."""

from loglin.core.arrays import Floats
from loglin.inference.coefficients import wald_columns
from loglin.inference.findings import Findings, Part
from loglin.models.observations import Grouped

EFFECT_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")


def sd_findings(fit: Grouped, level: float = 0.95) -> Findings:
    """The part `sd` has a row for each grouping."""
    rows = [
        {"group": own.name, "groups": own.size, "estimate": fit.group_sd[own.name]}
        | {"conf_low": low, "conf_high": high}
        for own, (low, high) in zip(fit.groupings, fit.sd_limits(level), strict=True)
    ]
    scale = "log odds" if fit.outcomes else "log mean"
    lead = f"The standard deviation of the {scale} between groups, with its profile interval."
    return Findings({"sd": Part("Random intercepts", rows, lead=lead)}, level=level)


def effect_columns(fit: Grouped, level: float) -> dict[str, dict[str, Floats]]:
    """For each grouping's name, the `EFFECT_COLUMNS` of its groups."""
    found = (wald_columns(*own, level) for own in fit.group_effects())
    return {
        grouping.name: {name: columns[name] for name in EFFECT_COLUMNS}
        for grouping, columns in zip(fit.groupings, found, strict=True)
    }
