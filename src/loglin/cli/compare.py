"""`loglin compare`."""

import os
from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show_result


@opt.passing(*opt.MODELLING, opt.SCORES, *opt.SAMPLING, *opt.REGRESSION, *opt.COUNTING)
def compare(
    words: Annotated[
        list[str],
        typer.Argument(metavar="MODEL MODEL... FILE", help="The file may also come first."),
    ],
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Compare models of one table or, with --family, regressions."""
    from loglin.api.selection import compare_models

    is_first = words[0] == "-" or (os.path.isfile(words[0]) and not os.path.isfile(words[-1]))
    file, models = (words[0], words[1:]) if is_first else (words[-1], words[:-1])
    if "family" in options:
        result = loglin.compare(*(loglin.glm(model, file, **options) for model in models))
    else:
        result = compare_models([*models], file, **options)
    show_result(result, as_json, full)
