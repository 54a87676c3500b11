"""`loglin datasets`."""

from typing import Annotated

import typer

import loglin
from loglin.cli.output import show
from loglin.core.blocks import Fields
from loglin.core.plain_text import as_text


def datasets(
    name: Annotated[str | None, typer.Argument(help="The example to print.")] = None,
) -> None:
    """List the bundled examples, or print one as CSV."""
    examples = loglin.datasets
    if name is None:
        show(as_text([Fields([(known, examples.describe(known)) for known in examples.names()])]))
    else:
        show(examples.path(name).read_text(encoding="utf-8").rstrip())
