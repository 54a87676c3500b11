"""The summary of a model fitted to a table."""

import math
from typing import TYPE_CHECKING

from loglin.core.labels import Levels
from loglin.core.words import amount, counted, listing
from loglin.display.coefficients import Detail, coefficient_blocks
from loglin.display.render.blocks import Block, Fields, Heading, Paragraph
from loglin.display.sections import fit_blocks, note_blocks, shortened
from loglin.formula.model import Model
from loglin.models.table.complete import TableFit

if TYPE_CHECKING:
    from loglin.models.wide.fit import WideFit

_MOST_STATEMENTS = 8


def table_summary(estimate: TableFit, detail: Detail) -> list[Block]:
    model, levels = estimate.model, estimate.observed.levels
    has_exposure = estimate.cells.has_exposure
    title = "Log-linear model" + (" for rates" if has_exposure else "")
    is_whole = model.name and len(model.variables) == len(levels) and estimate.cells.seed is None
    unit = "event" if has_exposure else "observation"
    data = data_fields(estimate, unit)
    described = model_fields(model, levels, has_exposure)
    if not has_exposure and estimate.cells.seed is not None:
        described.append(("", "This holds only among the cells that can occur."))
    blocks: list[Block] = [
        Heading(f"{title}: {model.name}" if is_whole else title),
        Fields([*data, *described]),
        *fit_blocks(estimate),
    ]
    if detail.full or estimate.has_quick_effects:
        in_model = {name: levels[name] for name in model.variables}
        ratio_name = "rate ratio" if has_exposure else None
        blocks += coefficient_blocks(estimate, in_model, detail, ratio_name)
    else:
        remark = (
            f"coefficients() or --full computes all {estimate.n_params:,}, which takes a while."
        )
        blocks += [Heading("Coefficients"), Paragraph(remark)]
    return blocks + note_blocks(estimate.notes)


def data_fields(estimate: "TableFit | WideFit", unit: str) -> list[tuple[str, str]]:
    origin, levels, total = estimate.origin, estimate.levels, estimate.sample_size
    size = counted(total, unit) if origin.has_sample_size else f"a total of {amount(total)}"
    size += f" in {counted(math.prod(map(len, levels.values())), 'cell')}"
    variables = [f"{name} ({len(labels):,})" for name, labels in levels.items()]
    if len(variables) > 12:
        variables[10:] = [f"{len(variables) - 10:,} more variables"]
    fields = [("Data", f"{origin.name}: {size}" if origin.name else size)]
    fields.append(("", " × ".join(variables)))
    if origin.summed_over:
        fields.append(("", f"summed over {listing(origin.summed_over, most=10)}"))
    if (fixed := estimate.fixed) is not None:
        scheme = f"product-multinomial, with the totals of {':'.join(fixed)} fixed"
        fields.append(("", scheme if fixed else "multinomial, with the total fixed"))
    return fields


def model_fields(model: Model, levels: Levels, has_exposure: bool) -> list[tuple[str, str]]:
    statements = _rate_statements(model) if has_exposure else _count_statements(model)
    if len(statements) > _MOST_STATEMENTS:
        rest = len(statements) - _MOST_STATEMENTS + 1
        statements[-rest:] = [f"model.independences() lists {rest:,} more"]
    if unused := [name for name in levels if name not in model.variables]:
        what = "rate" if has_exposure else "expected count"
        statements.append(f"The {what} does not depend on {listing(unused, 'or', most=10)}")
    lines = [("", f"{statement.rstrip('.')}.") for statement in statements]
    return [("Model", shortened(model.formula)), *lines]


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
