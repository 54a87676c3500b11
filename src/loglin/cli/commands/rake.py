"""`loglin rake`."""

import os
from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer


def _bounds(text: str) -> tuple[float, ...]:
    return tuple(map(opt.number, opt.split(text)))


_OPTIONS = (
    opt.Option("weights", "COLUMN", "The design weights."),
    opt.Option("count", "COLUMN", "The same, for frequency rows."),
    opt.NO_WEIGHTS,
    opt.Option("bounds", "LOW,HIGH", "The range of multiples of a design weight.", convert=_bounds),
    opt.Option("rescale", None, "Scale targets with different totals to the first.", bool),
    opt.Option("incomplete", "drop|keep", "What to do with records that lack a raking variable."),
)


@opt.passing(*_OPTIONS, *opt.READING, *opt.PRINTING)
def rake(
    file: opt.File,
    targets: Annotated[
        list[str],
        typer.Option(
            metavar="FILE|A=X:510,Y:490", help="A file of targets, or one typed. Repeatable."
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the rows with their new weights."
        ),
    ] = None,
    name: Annotated[str, typer.Option(metavar="COLUMN", help="The new column.")] = "raked_weight",
    **options: Any,
) -> None:
    """Adjust weights or counts to known margins."""
    printer = Printer.taken_from(options)
    result = loglin.rake(file, targets=list(map(_target, targets)), **options)
    notes = (
        ["Give -o FILE to write the new weights."]
        if output is None
        else result.to_csv(output, name)
    )
    printer.result(result, notes)


def _target(text: str) -> object:
    if os.path.exists(text) or "=" not in text:
        return text
    [(variable, entries)] = opt.lists_by_name([text]).items()
    totals = {label: opt.number(n) for label, _, n in (entry.rpartition(":") for entry in entries)}
    if len(totals) < len(entries):
        raise loglin.LoglinError(
            f"The targets for {variable} repeat a level. Give each level once."
        )
    return {variable: totals}
