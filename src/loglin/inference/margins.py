"""Margins of a fitted model, whole or conditional."""

from collections.abc import Mapping, Sequence

from loglin.core.table import Table, names_in
from loglin.models.fitted import Fitted


def fitted_margin(
    estimate: Fitted,
    variables: Sequence[str],
    given: Mapping[str, object] | Sequence[str] | str | None,
) -> Table:
    """Expected counts at the labels in `given` or, if it names variables, shares within them."""
    conditions = names_in(given)
    joint = estimate.margin((*conditions, *variables))
    if isinstance(given, Mapping):
        return joint.sel(**given)
    return joint.proportions(conditions) if conditions else joint
