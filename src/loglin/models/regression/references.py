"""The reference levels of a regression's factors, and of its response."""

from dataclasses import replace

from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.words import listing
from loglin.design.coding import Coding, References, Scheme, checked_references
from loglin.models.regression.reading import RegressionData
from loglin.models.regression.sample import Sample


def with_references(
    data: RegressionData, scheme: Scheme, references: References | None, is_ordered: bool = False
) -> tuple[RegressionData, Coding]:
    """The data with the reference outcome first, as a logit has its baseline; and the coding."""
    sample, response = data.sample, data.sample.response
    levels = dict(sample.levels)
    if data.outcomes and not sample.size_column:
        levels[response] = data.outcomes
    given = checked_references(references).items()
    named = {_factor_named(name, list(levels), sample): label for name, label in given}
    if is_ordered and response in named:
        raise LoglinError(f"An ordinal response has no reference. Order {response} with levels=.")
    coding = Coding.of(scheme, named, levels)
    if coding.reference(response):
        order = coding.reference_first(response, len(data.outcomes))
        outcomes = tuple(data.outcomes[at] for at in order)
        data = replace(data, counts=data.counts[order], outcomes=outcomes)
    return data, coding


def _factor_named(given: str, factors: list[str], sample: Sample) -> str:
    """A factor goes by its own name, in C() or not, or by the column that it is made from."""
    if given not in factors and given.startswith("C(") and given.endswith(")"):
        given = given[2:-1].strip("`")
    known = list(dict.fromkeys([*factors, *sample.terms.columns, sample.response]))
    if (name := match_name(given, known, "variable")) in factors:
        return name
    made = [atom.name for atom in sample.states if atom.name in factors and name in atom.columns]
    if len(made) == 1:
        return made[0]
    if made:
        raise LoglinError(f"In reference=, {name} could be {listing(made, 'or')}. Name one.")
    if name == sample.response:
        remedy = "is a response of counts, not of categories. Leave it out."
    elif any(name in columns for columns in sample.terms.absorbed):
        remedy = "is absorbed. Move it before the |, in C(), for a coefficient at each level."
    else:
        remedy = f"is read as numbers. Write C({name}) or cut({name}, ...) for a factor."
    raise LoglinError(f"{name} has no reference level: it {remedy}")
