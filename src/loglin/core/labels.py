"""Labels are text. This module says what a value's text is, and how labels sort and match."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress

import numpy as np

from loglin.core.errors import LoglinError, suggestion

Levels = Mapping[str, tuple[str, ...]]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DIGITS = re.compile(r"(\d+(?:\.\d+)?)", re.ASCII)


def n_cells(levels: Mapping[str, Sized], variables: Iterable[str] | None = None) -> int:
    """The size of the table of some variables, by default all."""
    return math.prod(len(levels[name]) for name in (levels if variables is None else variables))


def label_of(value: object) -> str:
    """The text of a value, such that `1`, `1.0` and `"1"` are one label."""
    if isinstance(value, float | np.floating) and value.is_integer() and -1e16 < value < 1e16:
        return str(int(value))
    return unicodedata.normalize("NFC", str(value))


def number_in(label: str) -> float | None:
    """The number that a label spells, if it spells one."""
    return float(label) if _NUMBER.fullmatch(label) else None


def natural_key(label: str) -> tuple[float, list[str | float], str]:
    """A sort key under which `2` precedes `10`, and `week 2` precedes `Week 10`."""
    number = number_in(label)
    if number is not None:
        return number, [], label
    pieces = _DIGITS.split(label.casefold())
    return math.inf, [float(p) if i % 2 else p for i, p in enumerate(pieces)], label


def distinct_labels(variable: str, values: Iterable[object]) -> tuple[str, ...]:
    """The labels of a variable's declared levels, which must differ."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise LoglinError(f"The levels of {variable} must be a list of labels, not {values!r}.")
    labels = tuple(map(label_of, values))
    if len(set(labels)) < len(labels):
        [(repeated, _)] = Counter(labels).most_common(1)
        raise LoglinError(f"{variable} lists the level {repeated!r} twice. List each level once.")
    return labels


def level_position(variable: str, levels: Sequence[str], value: object) -> int:
    """Where `value` stands among the levels: by its text or, failing that, by its meaning."""
    label = label_of(value)
    if label in levels:
        return levels.index(label)
    if label in ("True", "False") and label.upper() in levels:
        return levels.index(label.upper())
    number = number_in(label)
    equal = [i for i, level in enumerate(levels) if number_in(level) == number]
    if number is not None and len(equal) == 1:
        return equal[0]
    raise LoglinError(f"{variable} has no level {label!r}. {suggestion(label, levels, 'levels')}")


def names_among(names: Iterable[str], known: Sequence[str]) -> list[str]:
    """Those of the names that `match_name` finds."""
    found = []
    for name in names:
        with suppress(LoglinError):
            match_name(name, known)
            found.append(name)
    return found


def match_name(name: str, known: Sequence[str], kind: str = "column") -> str:
    """The known name that `name` means: itself, or the only one that differs just in case."""
    if name in known:
        return name
    folded = label_of(name).casefold()
    alike = [candidate for candidate in known if label_of(candidate).casefold() == folded]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise LoglinError(f"{name!r} could be {alike[0]!r} or {alike[1]!r}. Type it as one is.")
    raise LoglinError(f"There is no {kind} {name!r}. {suggestion(str(name), known, kind + 's')}")
