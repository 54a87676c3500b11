"""Measuring, wrapping and shortening literal text. Lengths are in points."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from loglin.plot.drawing.canvas import INK
from loglin.plot.drawing.fonts import able_to_show

# Hinting makes text on a screen a little wider than its outlines.
_HINTING_ALLOWANCE = 1.05
_MOST_CHARACTERS = 300


@dataclass(frozen=True)
class Type:
    """A style of text."""

    size: float
    weight: str = "normal"
    colour: str = INK

    @property
    def line_height(self) -> float:
        return 1.3 * self.size

    def width(self, text: str) -> float:
        font = able_to_show(text, FontProperties(size=self.size, weight=self.weight))
        return max(_line_width(line, font) for line in text.split("\n"))

    def height(self, text: str) -> float:
        return self.line_height * (text.count("\n") + 1)

    def wrapped(self, text: str, width: float) -> list[str]:
        """Lines broken between words. A word that is too long has a line to itself."""
        first, *words = _cut(text, _MOST_CHARACTERS).split() or [""]
        lines = [first]
        for word in words:
            if self.width(longer := f"{lines[-1]} {word}") <= width:
                lines[-1] = longer
            else:
                lines.append(word)
        return lines

    def fitted(self, text: str, width: float, most_lines: int = 1) -> str:
        """The text wrapped, and shortened where it still does not fit."""
        lines = self.wrapped(text, width)
        lines[most_lines - 1 :] = filter(None, [" ".join(lines[most_lines - 1 :])])
        return "\n".join(self._shortened(line, width) for line in lines)

    def _shortened(self, line: str, width: float) -> str:
        if self.width(line) <= width:
            return line
        lengths = range(1, len(line))
        return _cut(line, bisect_left(lengths, width, key=lambda n: self.width(_cut(line, n))))


def _cut(text: str, length: int) -> str:
    """Without its middle, because similar labels tend to differ at one end."""
    if len(text) <= length:
        return text
    tail = length // 2
    return f"{text[: length - tail].rstrip()}…{text[len(text) - tail :].lstrip()}"


@lru_cache(maxsize=4096)
def _line_width(line: str, font: FontProperties) -> float:
    width, _, _ = text_to_path.get_text_width_height_descent(line, font, ismath=False)
    return _HINTING_ALLOWANCE * width
