"""What a result says, apart from how it is shown, and its rendering as plain text."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH = 88


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Fields:
    """Named values, one to a line. An empty name continues the field above."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Grid:
    """Rows of formatted cells. The first `n_labels` columns are text; the rest are numbers."""

    header: Sequence[Sequence[str]]
    rows: Sequence[Sequence[str]]
    n_labels: int = 1


Block = Heading | Paragraph | Bullets | Fields | Grid


class Displayed:
    """A result that describes itself as blocks, and so prints well."""

    def _blocks(self, full: bool = False) -> Sequence[Block]:
        """Unless `full`, what is long is cut short."""
        raise NotImplementedError

    def to_text(self, full: bool = True) -> str:
        """What `print` shows, by default with nothing cut short."""
        return Text(as_text(self._blocks(full)))

    def __repr__(self) -> str:
        return as_text(self._blocks())


def as_text(blocks: Sequence[Block]) -> str:
    lines: list[str] = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        if previous is not None and not isinstance(previous, Heading):
            lines.append("")
        lines += _lines(block)
    return "\n".join(line.rstrip() for line in lines)


def _lines(block: Block) -> list[str]:
    match block:
        case Heading(text):
            return [_visible(text), "-" * min(_width(text), WIDTH)]
        case Paragraph(text):
            return _wrapped("", text)
        case Bullets(items):
            return [line for item in items for line in _wrapped("- ", item)]
        case Fields(pairs):
            indent = max(len(name) for name, _ in pairs) + 2
            return [line for name, text in pairs for line in _wrapped(name.ljust(indent), text)]
        case Grid():
            return _grid_lines(block)


def _wrapped(prefix: str, text: str) -> list[str]:
    return textwrap.wrap(
        _visible(text),
        WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _grid_lines(grid: Grid) -> list[str]:
    rows = [[_visible(cell) for cell in row] for row in (*grid.header, *grid.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return cell + padding if column < grid.n_labels else padding + cell

    return ["  ".join(padded(*entry) for entry in enumerate(row)) for row in rows]


def _visible(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


class Text(str):
    """Rendered blocks: a string that shows itself without quotes at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)
