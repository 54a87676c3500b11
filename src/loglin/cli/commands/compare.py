"""`loglin compare`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.fitting import is_regression
from loglin.cli.output import Printer


@opt.passing(
    *opt.MODELLING, opt.SCORES, *opt.SAMPLING, *opt.REGRESSION, *opt.COUNTING, *opt.PRINTING
)
def compare(
    words: Annotated[
        list[str],
        typer.Argument(metavar="MODEL MODEL... FILE", help="The file may also come first."),
    ],
    **options: Any,
) -> None:
    """Compare models of the same data.

    They are regressions if --family is given.
    """
    from loglin.api.selection import compare_models

    printer = Printer.taken_from(options)
    is_first = words[0] == "-" or (os.path.isfile(words[0]) and not os.path.isfile(words[-1]))
    file, models = (words[0], words[1:]) if is_first else (words[-1], words[:-1])
    if is_regression(options):
        with _rereadable(file) as path:
            result = loglin.compare(*(loglin.glm(model, path, **options) for model in models))
    else:
        result = compare_models([*models], file, **options)
    printer.result(result)


@contextmanager
def _rereadable(file: str) -> Iterator[str]:
    """Each regression reads the data anew, but standard input comes only once."""
    if file != "-":
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "standard input"), "wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        yield copy.name
