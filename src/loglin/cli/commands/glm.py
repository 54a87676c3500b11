"""`loglin glm`."""

from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer


@opt.passing(opt.EXPOSURE, *opt.REGRESSION, opt.CODING, *opt.READING, *opt.PRINTING)
def glm(
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help='Such as "y ~ x + C(f)".')],
    file: opt.File,
    term_tests: opt.TermTests = False,
    interval: opt.Interval = "wald",
    **options: Any,
) -> None:
    """Fit a regression for counts, rates or categories."""
    printer = Printer.taken_from(options)
    result = loglin.glm(formula, file, **options)
    extras = {"term_tests": result.term_tests()} if term_tests else {}
    printer.fit(result, extras, interval, {})
