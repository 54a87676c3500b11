"""`loglin latent-classes`."""

import re
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.commands.surveys import raked
from loglin.cli.output import Printer
from loglin.core.errors import LoglinError
from loglin.io.options import ReadOptions
from loglin.io.write.output_file import require_not_input

_OPTIONS = (
    opt.Option("covariates", "TERMS", 'What membership depends on, such as "age + C(region)".'),
    opt.Option("bootstrap", "DRAWS", "Test each number of classes against the next.", int),
    opt.STARTS,
    opt.SEED,
    opt.REFERENCE,
)


@opt.passing(*_OPTIONS, opt.POSTERIOR, *opt.COUNTING, *opt.PRINTING)
def latent_classes(
    classes: Annotated[str, typer.Argument(metavar="CLASSES", help="Such as 3, 1-5 or 2,4.")],
    file: opt.File,
    **options: Any,
) -> None:
    """Find latent classes, and choose how many."""
    printer, output = Printer(options), posterior_path(file, options)
    spans = [re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part) for part in opt.split(classes)]
    if not all(spans):
        raise LoglinError(f"Write the numbers of classes as 3, 1-5 or 2,4, not {classes!r}.")
    sizes = [k for span in spans if span for k in range(int(span[1]), int(span[2] or span[1]) + 1)]
    if "," in (text := options.get("covariates", "")) and "(" not in text:
        options["covariates"] = opt.split(text)
    result = loglin.latent_classes(file, sizes, **raked(file, options, uses_gaps=True))
    printer.result(result, write_posterior(result.best, file, output, options))


def posterior_path(file: str, options: dict[str, Any]) -> str | None:
    """Take `--posterior` from the options, and check it before the fit is waited for."""
    if (output := options.pop("posterior", None)) is not None:
        if file == "-":
            raise LoglinError("--posterior reads the data twice. Give a file, not standard input.")
        if "across" in options:
            raise LoglinError("--posterior adds to the rows of the data, and a cross-tab has none.")
        require_not_input(Path(output), [file])
    return output


def write_posterior(
    fit: "loglin.Fit", file: str, output: str | None, options: dict[str, Any]
) -> list[str]:
    """Write each row's class probabilities, and return a remark that says so."""
    if output is None:
        return []
    from loglin.io.source import open_source
    from loglin.io.write.write_back import write_with_columns

    reading = opt.for_reading(options)
    frame = fit.posterior(file, **reading)
    added = {name: frame[name].to_numpy() for name in frame}
    notes = write_with_columns(open_source(file, cast(ReadOptions, reading)), added, output)
    return [f"Wrote {output}: the data, with each row's class probabilities.", *notes]
