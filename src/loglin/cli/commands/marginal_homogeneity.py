"""`loglin marginal-homogeneity`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer


@opt.passing(*opt.COUNTING, *opt.PRINTING)
def marginal_homogeneity(file: opt.File, names: opt.Variables = None, **options: Any) -> None:
    """Test whether a square table's margins are equal."""
    printer = Printer.taken_from(options)
    result = loglin.marginal_homogeneity(file, **opt.with_variables(names, options))
    printer.result(result)
