"""The list of commands, and how a failure reaches the user."""

import codecs
import io
import sys
from typing import Annotated

import typer

import loglin
from loglin.cli import (
    compare,
    datasets,
    fit,
    glm,
    homogeneity,
    plot,
    population,
    rake,
    report,
    screen,
    search,
    table,
)
from loglin.cli.output import closest_ascii

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    fit.fit,
    glm.glm,
    table.table,
    compare.compare,
    screen.screen,
    search.search,
    homogeneity.marginal_homogeneity,
    rake.rake,
    population.population,
    plot.plot,
    report.report,
    datasets.datasets,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"loglin {loglin.__version__}")
        raise typer.Exit


@app.callback()
def _loglin(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Log-linear models for counts and contingency tables."""


def run() -> None:
    codecs.register_error("loglin", closest_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="loglin")
    try:
        app(prog_name="loglin")
    except loglin.LoglinError as error:
        print(f"loglin: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("loglin: Out of memory. Use fewer variables, or a smaller model.", file=sys.stderr)
        sys.exit(2)
