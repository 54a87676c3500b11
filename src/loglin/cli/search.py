"""`loglin search`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show_result


@opt.passing(*opt.SEARCHING, *opt.MODELLING, *opt.SAMPLING, *opt.COUNTING)
def search(
    file: opt.File,
    names: opt.Variables = None,
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Search for the model that describes a table best."""
    show_result(loglin.search(file, **opt.with_variables(names, options)), as_json, full)
