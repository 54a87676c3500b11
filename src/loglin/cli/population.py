"""`loglin population`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show_result

_OPTIONS = (
    opt.Option("by", "A,B", "Grouping variables.", convert=opt.split),
    opt.Option("level", "P", "The confidence level; by default 0.95.", float),
)


@opt.passing(*_OPTIONS, *opt.COUNT, *opt.READING)
def population(
    model: opt.Model,
    file: opt.File,
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Estimate a population from lists that overlap."""
    show_result(loglin.population(model, file, **options), as_json, full)
