"""Several models' coefficients, matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from loglin.core.errors import LoglinError, suggestion
from loglin.inference.coefficients import coefficient_columns, exponentiated
from loglin.models.fitted import Fitted


class Estimate(NamedTuple):
    estimate: float
    std_error: float
    p_value: float
    conf_low: float
    conf_high: float


@dataclass(frozen=True)
class Aligned:
    names: Sequence[str]
    fits: Sequence[Fitted]
    estimates: Sequence[Mapping[str, Estimate]]
    """For each fit, by coefficient."""
    factors: Sequence[Sequence[str]]
    """For each fit, those in the chosen terms."""
    level: float
    is_exponentiated: bool

    @property
    def coefficients(self) -> list[str]:
        return list(dict.fromkeys(name for model in self.estimates for name in model))


def aligned(
    names: Sequence[str],
    fits: Sequence[Fitted],
    terms: Sequence[str] | None = None,
    exponentiate: bool = False,
    level: float = 0.95,
) -> Aligned:
    every = [term for fit in fits for term in fit.effects.terms]
    for wanted in terms or ():
        if not any(term.is_named(wanted) for term in every):
            known = dict.fromkeys(term.name for term in every)
            raise LoglinError(
                f"No model has a term {wanted!r}. {suggestion(wanted, known, 'terms')}"
            )
    # `a*b` and `b*a` name the same coefficient in different orders.
    spelling: dict[frozenset[str], str] = {}
    estimates, factors = [], []
    for fit in fits:
        chosen = {
            t.name: t for t in fit.effects.terms if terms is None or any(map(t.is_named, terms))
        }
        parts = (part for term in chosen.values() for part in term.parts)
        factors.append([*dict.fromkeys(name for name, labels in parts if labels is not None)])
        columns = coefficient_columns(fit, level)
        columns = exponentiated(columns) if exponentiate else columns
        values = zip(*(columns[name].tolist() for name in Estimate._fields), strict=True)
        listed = ((term, parts) for term in fit.effects.terms for parts in term.name_parts())
        estimates.append(
            {
                spelling.setdefault(frozenset(parts), ":".join(parts)): Estimate(*own)
                for (term, parts), own in zip(listed, values, strict=True)
                if term.name in chosen
            }
        )
    return Aligned(names, fits, estimates, factors, level, exponentiate)
