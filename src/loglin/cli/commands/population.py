"""`loglin population`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer

_OPTIONS = (
    opt.Option("by", "A,B", "Grouping variables.", convert=opt.split),
    opt.Option("level", "P", "The confidence level; by default 0.95.", float),
)


@opt.passing(*_OPTIONS, *opt.COUNT, *opt.READING, *opt.PRINTING)
def population(
    model: opt.Model,
    file: opt.File,
    **options: Any,
) -> None:
    """Estimate a population from lists that overlap."""
    printer = Printer.taken_from(options)
    printer.result(loglin.population(model, file, **options))
