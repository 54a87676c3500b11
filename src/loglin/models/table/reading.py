"""Read the counts that one or more models speak of."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.table import names_in
from loglin.core.words import listing
from loglin.formula.formula import as_formula
from loglin.formula.model import Model
from loglin.io.counts import Counts, find_counts
from loglin.io.options import ReadOptions
from loglin.io.source import open_source

ModelLike = str | Model | Iterable[Iterable[str]]
Names = str | Sequence[str] | None


def read_counts(
    data: object,
    models: Sequence[ModelLike],
    variables: Names,
    count: str | bool | None,
    exposure: Any,
    options: ReadOptions,
    fixed: Names = None,
) -> tuple[list[Model], Counts]:
    """The models, and the counts of `variables`: by default those that the models name, or all."""
    formulas = [as_formula(model) for model in models]
    source = open_source(data, options)
    formulas = [formula.bind(source.columns) for formula in formulas]
    asked = tuple([match_name(name, source.columns) for name in names_in(variables)])
    named = asked or tuple(dict.fromkeys([name for formula in formulas for name in formula.names]))
    responses = [formula.response for formula in formulas]
    counting = find_counts(source, named, _one_count([count, *responses]), exposure)

    found = [formula.model(asked or counting.candidates) for formula in formulas]
    in_models = tuple(dict.fromkeys([name for model in found for name in model.variables]))
    also = [match_name(name, source.columns) for name in names_in(fixed)]
    if asked and (missing := [name for name in in_models if name not in asked]):
        raise LoglinError(f"The model names {listing(missing)}, but variables does not. Add it.")
    axes = asked or tuple(dict.fromkeys([*in_models, *also])) or counting.candidates
    counts = counting.tabulate(axes)
    return found, replace(counts, has_named_axes=True) if asked else counts


def _one_count(choices: Sequence[str | bool | None]) -> str | bool | None:
    given = {str(choice).casefold(): choice for choice in choices if choice is not None}
    if len(given) > 1:
        both = listing(map(repr, given.values()))
        raise LoglinError(f"The count is given as both {both}. Name one column.")
    return next(iter(given.values()), None)
