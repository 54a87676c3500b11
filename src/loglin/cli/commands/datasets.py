"""`loglin datasets`."""

from typing import Annotated

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show, show_json
from loglin.display.render.blocks import Fields
from loglin.display.render.plain_text import as_text


def datasets(
    name: Annotated[str | None, typer.Argument(help="The example to print.")] = None,
    as_json: opt.Json = False,
) -> None:
    """List the bundled examples, or print one as CSV."""
    examples = loglin.datasets
    described = {known: examples.describe(known) for known in examples.names()}
    if as_json:
        show_json(described if name is None else examples.load(name).to_dict("list"))
    elif name is None:
        show(as_text([Fields(list(described.items()))]))
    else:
        show(examples.path(name).read_text(encoding="utf-8").rstrip())
