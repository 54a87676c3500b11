"""Read the counts that one or more models speak of."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.notes import Kind, of_kind
from loglin.core.table import Table, names_in
from loglin.core.words import listing
from loglin.formula.formula import as_formula
from loglin.formula.model import Model
from loglin.io.counts import Counting, Counts, find_counts
from loglin.io.options import ReadOptions
from loglin.io.source import Source, open_source
from loglin.io.subset import Subset, Where
from loglin.survey.weighted_table import WeightedTable

if TYPE_CHECKING:
    from loglin.survey.spec import Survey
    from loglin.survey.tabulation import SurveyCounting, WeightedCounting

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
    survey: "Survey | None" = None,
    where: Where | None = None,
    latent: Sequence[str] = (),
) -> tuple[list[Model], Counts]:
    """The models, and the counts of `variables`: by default those that the models name, or all.

    The models may also name the `latent` variables, which the data lack.
    """
    formulas = [as_formula(model) for model in models]
    source = open_source(data, options)
    if isinstance(source.content, Table) and any(formula.descriptors for formula in formulas):
        raise LoglinError(
            "cell() reads a column beside the counts, and a Table has only its axes. Give rows "
            "instead, such as the table's to_frame() with that column added."
        )
    for name in set(latent) & set(source.columns):
        raise LoglinError(f"The data have a column {name}. Call the latent variable otherwise.")
    formulas = [formula.bind((*source.columns, *latent)) for formula in formulas]
    descriptors = tuple({name: None for formula in formulas for name in formula.descriptors})
    asked = tuple([match_name(name, source.columns) for name in names_in(variables)])
    named = asked or tuple(dict.fromkeys([name for formula in formulas for name in formula.names]))
    named = tuple([name for name in named if name not in latent])
    responses = [formula.response for formula in formulas]
    subset, count = Subset.of(where, source.columns), _one_count([count, *responses])
    counting = _counting(source, [*named, *subset.names, *descriptors], count, exposure, survey)

    no_axes = {*subset.constants, *descriptors}
    candidates = tuple([name for name in counting.candidates if name not in no_axes])
    found = [formula.model(asked or candidates) for formula in formulas]
    in_models = tuple(dict.fromkeys([name for model in found for name in model.variables]))
    in_models = tuple([name for name in in_models if name not in latent])
    also = [match_name(name, source.columns) for name in names_in(fixed)]
    if asked and (missing := [name for name in in_models if name not in asked]):
        raise LoglinError(f"The model names {listing(missing)}, but variables does not. Add it.")
    axes = asked or tuple(dict.fromkeys([*in_models, *also])) or candidates
    if both := [name for name in descriptors if name in axes]:
        raise LoglinError(
            f"{both[0]} is in cell(), so it describes the cells, and cannot also be an axis of "
            "the table. Use it in one way only."
        )
    if descriptors and not axes:
        raise LoglinError("cell() describes the cells of other variables. Give at least one.")
    counts = counting.tabulate(axes, subset, descriptors)
    return found, replace(counts, has_named_axes=True) if asked else counts


def with_remedy(counts: Counts) -> Counts:
    """The counts, whose note on the rows left out for missing values says how to use them."""
    if not (found := of_kind(counts.notes, Kind.INCOMPLETE)) or counts.exposure is not None:
        return counts
    advised = f'{found[0]} To count them too, give incomplete="use".'
    return replace(counts, notes=tuple([advised if n is found[0] else n for n in counts.notes]))


def _counting(
    source: Source,
    named: Sequence[str],
    count: str | bool | None,
    exposure: Any,
    survey: "Survey | None",
) -> "Counting | SurveyCounting | WeightedCounting":
    content = source.content
    if survey is None and not isinstance(content, WeightedTable):
        return find_counts(source, named, count, exposure)
    from loglin.survey.tabulation import SurveyCounting, WeightedCounting

    if exposure is not None:
        raise LoglinError("In a survey, the exposure is an estimate too. Model the rates with glm.")
    if survey is not None:
        return SurveyCounting.of(source, survey, named, count)
    if source.settings.levels or source.settings.total:
        raise LoglinError("A survey's table has its levels and its size. Give them to ll.table.")
    assert isinstance(content, WeightedTable)
    return WeightedCounting(content)


def _one_count(choices: Sequence[str | bool | None]) -> str | bool | None:
    given = {str(choice).casefold(): choice for choice in choices if choice is not None}
    if len(given) > 1:
        both = listing(map(repr, given.values()))
        raise LoglinError(f"The count is given as both {both}. Name one column.")
    return next(iter(given.values()), None)
