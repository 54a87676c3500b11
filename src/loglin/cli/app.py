"""The list of commands, and how a failure reaches the user."""

import codecs
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

import loglin
from loglin.cli.output import closest_ascii

# Each command is the function of its name in the module of its name, unless one is given.
_COMMANDS = ["fit", "glm", "table", "compare", "screen", "search", "marginal-homogeneity"]
_COMMANDS += ["rake", "population", "plot", "report", "datasets"]
_MODULES = {"marginal-homogeneity": "homogeneity"}


def application(only: str | None = None) -> typer.Typer:
    """With `only` a command's name, the others are left out, which shortens the start."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_loglin)
    for name in [only] if only in _COMMANDS else _COMMANDS:
        module = import_module(f"loglin.cli.{_MODULES.get(name, name)}")
        app.command()(getattr(module, name.replace("-", "_")))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"loglin {loglin.__version__}")
        raise typer.Exit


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
        application(*sys.argv[1:2])(prog_name="loglin")
    except loglin.LoglinError as error:
        print(f"loglin: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("loglin: Out of memory. Use fewer variables, or a smaller model.", file=sys.stderr)
        sys.exit(2)
