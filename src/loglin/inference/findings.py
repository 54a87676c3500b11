"""The common shape of an analysis's results: a few titled tables, and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Part:
    title: str
    rows: Sequence[Row]
    shown: Sequence[Row] | None = None
    """What is printed, where that is less than all."""
    lead: str | None = None
    """A sentence that goes before the table."""


@dataclass(frozen=True)
class Findings:
    parts: Mapping[str, Part]
    """The first is the main one."""
    notes: Sequence[str] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    """Single results, such as a p-value."""
    level: float = 0.95
    """Of the confidence intervals."""
    places: int = 3
    """To which estimates and their limits are printed."""
