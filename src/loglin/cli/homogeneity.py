"""`loglin marginal-homogeneity`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show_result


@opt.passing(*opt.COUNTING)
def marginal_homogeneity(
    file: opt.File, names: opt.Variables = None, as_json: opt.Json = False, **options: Any
) -> None:
    """Test whether a square table's margins are equal."""
    result = loglin.marginal_homogeneity(file, **opt.with_variables(names, options))
    show_result(result, as_json, full=True)
