"""The summary of a model whose full table is never built."""

from dataclasses import replace

from loglin.core.words import counted
from loglin.display.coefficients import Detail, coefficient_blocks
from loglin.display.findings import findings_blocks
from loglin.display.render.blocks import Block, Fields, Heading
from loglin.display.sections import fit_blocks, note_blocks
from loglin.display.table_summary import data_fields, model_fields
from loglin.inference.hypotheses.edges import edge_tests
from loglin.models.wide.fit import WideFit

_EDGES_AT_EACH_END = 6


def wide_summary(estimate: WideFit, detail: Detail) -> list[Block]:
    model, levels = estimate.model, estimate.levels
    kind = (
        "decomposable"
        if model.is_decomposable
        else "graphical"
        if model.is_graphical
        else "hierarchical"
    )
    blocks: list[Block] = [
        Heading(f"Log-linear model: {kind}, with {counted(len(model.edges), 'edge')}"),
        Fields([*data_fields(estimate, "observation"), *model_fields(model, levels, False)]),
        *fit_blocks(estimate),
    ]
    if estimate.origin.has_sample_size:
        tests = edge_tests(estimate)
        part, n = tests.parts["edges"], _EDGES_AT_EACH_END
        if len(part.rows) > 3 * n and not detail.full:
            lead = (
                f"The {n} strongest and {n} weakest of {len(part.rows):,}; edge_tests() or --full "
                "gives all."
            )
            part = replace(part, shown=[*part.rows[:n], *part.rows[-n:]], lead=lead)
        blocks += findings_blocks(replace(tests, parts={"edges": part}), detail.full)
    in_model = {name: levels[name] for name in model.variables}
    return blocks + coefficient_blocks(estimate, in_model, detail) + note_blocks(estimate.notes)
