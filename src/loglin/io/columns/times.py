"""Dates, times and durations as numbers of days, which is how a regression takes them."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np

from loglin.core.arrays import Floats

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_DAY = timedelta(days=1)
_YEAR_FIRST = re.compile(r"(\d{4})([-/])(\d\d?)(?:\2(\d\d?)([T ].+)?)?", re.ASCII)
_YEAR_LAST = re.compile(r"[0-3]?\d([-/.])[0-3]?\d\1(\d\d|\d{4})( \d\d?:.+)?", re.ASCII)
_DURATION = re.compile(r"(-?\d+) days?,?(?: \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?))?", re.ASCII)
_CLOCK = re.compile(r"()(\d\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", re.ASCII)
_SPAN_OF_YEARS = re.compile(r"\d\d(\d\d)[-/](\d\d)", re.ASCII)


def days_in(value: Any) -> float | None:
    """The days since 1970 of a date, since midnight of a time, or in a duration; else None."""
    value = getattr(value, "start_time", value)
    if isinstance(value, str):
        return _days_in_text(value.strip())
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_days_in_array(np.asarray(value)))
    if isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) / _DAY
    if isinstance(value, date):
        return (value - EPOCH.date()) / _DAY
    if isinstance(value, time):
        return days_in(datetime.combine(EPOCH.date(), value))
    return value / _DAY if isinstance(value, timedelta) else None


def days_in_each(values: Any) -> Floats:
    """The days of each value, and NaN where it has none."""
    if (kind := getattr(getattr(values, "dtype", None), "kind", "O")) in "mM":
        return _days_in_array(np.asarray(values, f"{kind}8[us]"))
    return np.array(list(map(days_in, values)), np.float64)


def _days_in_array(array: Any) -> Floats:
    return array.astype(f"{array.dtype.kind}8[us]").astype(np.int64) / 86_400e6


def _days_in_text(text: str) -> float | None:
    if found := _DURATION.fullmatch(text) or _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        return days + (hours + (minutes + seconds / 60) / 60) / 24
    if not (found := _YEAR_FIRST.fullmatch(text)):
        return None
    year, _, month, day, clock = found.groups()
    if not (day or (len(month) == 2 and "1600" < year < "2200")):
        return None
    clock = re.sub(r"^.(?=\d:)", " 0", clock or "")
    try:
        return days_in(datetime.fromisoformat(f"{year}-{month:0>2}-{day or 1:0>2}{clock}"))
    except ValueError:
        return None


def is_calendar_date(value: object) -> bool:
    """Whether a value that has days is a point in the calendar, not a duration or a time of day."""
    if isinstance(value, str):
        return bool(_YEAR_FIRST.fullmatch(value.strip()))
    return not isinstance(value, time | timedelta | np.timedelta64)


def is_ambiguous_date(text: str) -> bool:
    """Whether the text is a date like 01/02/2024, which has the day or the month first."""
    return _YEAR_LAST.fullmatch(text) is not None


def are_seasons(labels: Sequence[str]) -> bool:
    """Whether all are equal spans of years, like 2005-09, which could pass for months."""
    spans = map(_SPAN_OF_YEARS.fullmatch, labels)
    lengths = {(int(span[2]) - int(span[1])) % 100 if span else 0 for span in spans}
    return len(lengths) == 1 and 0 < lengths.pop() <= 10
