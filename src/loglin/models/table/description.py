"""A table and its model, in words."""

from loglin.core.labels import Levels, n_cells
from loglin.core.words import amount, counted, listing, shortened
from loglin.formula.model import Model
from loglin.models.fitted import Description
from loglin.models.margins import Margins
from loglin.models.origin import represented

_MOST_STATEMENTS = 8


def table_description(fit: Margins, has_exposure: bool, is_whole: bool) -> Description:
    """`is_whole` says that every cell can occur, with the same exposure."""
    model, levels = fit.model, fit.levels
    statements = _rate_statements(model) if has_exposure else _count_statements(model)
    if len(statements) > _MOST_STATEMENTS:
        rest = len(statements) - _MOST_STATEMENTS + 1
        statements[-rest:] = [f"model.independences() lists {rest:,} more"]
    if unused := [name for name in levels if name not in model.variables]:
        what = "rate" if has_exposure else "expected count"
        statements.append(f"The {what} does not depend on {listing(unused, 'or', most=10)}")
    if not (has_exposure or is_whole):
        statements.append("This holds only among the cells that can occur")
    fields = data_fields(fit, "event" if has_exposure else "observation", levels)
    fields += [
        ("Model", shortened(model.formula)),
        *(("", f"{s.rstrip('.')}.") for s in statements),
    ]
    title = "Log-linear model" + " for rates" * has_exposure
    is_named = model.name and is_whole and not unused
    return Description(f"{title}: {model.name}" if is_named else title, fields)


def data_fields(fit: Margins, unit: str, levels: Levels) -> list[tuple[str, str]]:
    origin, total = fit.origin, fit.sample_size
    size = counted(total, unit) if origin.has_sample_size else f"a total of {amount(total)}"
    if origin.survey:
        size = f"{represented(total, fit.observed.total)},"
    size += f" in {counted(n_cells(levels), 'cell')}"
    variables = [f"{name} ({len(labels):,})" for name, labels in levels.items()]
    if len(variables) > 12:
        variables[10:] = [f"{len(variables) - 10:,} more variables"]
    fields = [("Data", f"{origin.name}: {size}" if origin.name else size)]
    fields.append(("", " × ".join(variables)))
    if origin.summed_over:
        fields.append(("", f"summed over {listing(origin.summed_over, most=10)}"))
    if origin.survey:
        fields.append(("Survey", origin.survey.description))
    if (fixed := fit.fixed) is not None and not fit.is_of_records:
        scheme = f"product-multinomial, with the totals of {':'.join(fixed)} fixed"
        fields.append(("", scheme if fixed else "multinomial, with the total fixed"))
    return fields


def _count_statements(model: Model) -> list[str]:
    statements = [shortened(statement) for statement in model.independences()]
    degree = max(map(len, model.generators), default=0)
    if model.special or degree < 2:
        return statements
    if len(model.generators) == 1:
        return ["Every association is allowed, so the fit reproduces the counts"]
    if degree == 2 and not model.is_graphical:
        statements.append(
            "Each pair's odds ratios are the same at all levels of the other variables"
        )
    elif not statements:
        statements.append(f"No interaction involves more than {degree} variables")
    return statements


def _rate_statements(model: Model) -> list[str]:
    """With exposure the terms describe rates, and say nothing of independence."""
    if model.special or len(model.generators) < 2:
        return []
    effects = [" × ".join(generator) for generator in model.generators]
    return [f"The effects of {listing(effects, most=10)} multiply the rate"]
