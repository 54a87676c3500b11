"""The choice between a table's model and a regression, for commands that take either."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import loglin
from loglin.cli import options as opt
from loglin.core.words import listing

if TYPE_CHECKING:
    from loglin.api.fit_result import Fit

_FOR_TABLES = (*opt.MODELLING, opt.SCORES, *opt.SAMPLING, opt.CODING, *opt.COUNTING)
_FOR_REGRESSION = (opt.EXPOSURE, *opt.REGRESSION, opt.CODING, *opt.READING)
FITTING = tuple(dict.fromkeys([*_FOR_TABLES, *opt.REGRESSION]))
"""All the options that `fit_from` takes."""


def fit_from(model: str | None, file: str, options: Mapping[str, Any]) -> "Fit":
    """A regression if the options name a family. A table without a model gets independence."""
    if not is_regression(options):
        return loglin.fit(model or ".", file, **options)
    if model is None:
        raise loglin.LoglinError('A regression needs a formula before the file, as in "y ~ x".')
    return loglin.glm(model, file, **options)


def is_regression(options: Mapping[str, Any]) -> bool:
    """Whether the options name a family. Those meant for the other kind of model are refused."""
    if "family" in options:
        require_among(options, _FOR_REGRESSION, "a regression, only to a table's model.")
        return True
    require_among(options, _FOR_TABLES, "a table's model. For a regression, add --family.")
    return False


def refuse_options(names: Iterable[str], target: str) -> None:
    """Say that these options, if there are any, do not apply to the target."""
    if flags := [f"--{name.replace('_', '-')}" for name in names]:
        verb = "does" if len(flags) == 1 else "do"
        raise loglin.LoglinError(f"{listing(flags)} {verb} not apply to {target}")


def require_among(given: Mapping[str, Any], known: Iterable[opt.Option], target: str) -> None:
    """Refuse the given options that are not known to apply to the target."""
    keywords = {option.keyword or option.name for option in known}
    stray = (name for name in given if name not in keywords)
    refuse_options((f"no_{name}" if given[name] is False else name for name in stray), target)
