"""Blocks as plain text, for a terminal."""

import textwrap
import unicodedata
from collections.abc import Sequence

from rich.cells import cell_len

from loglin.display.render.blocks import Block, Bullets, Fields, Grid, Heading, Paragraph

WIDTH = 88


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
            return [_visible(text), "-" * min(cell_len(text), WIDTH)]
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
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if column < grid.n_labels else padding + cell

    return ["  ".join(padded(*entry) for entry in enumerate(row)) for row in rows]


def _visible(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)
