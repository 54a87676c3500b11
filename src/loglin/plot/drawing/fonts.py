"""Installed fonts for the characters that Matplotlib's own font lacks."""

import unicodedata
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from weakref import WeakSet

from matplotlib.artist import Artist
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

# It has a box for every character. Unless it is asked for by name, Matplotlib warns of each.
_BOXES = "Last Resort High-Efficiency"
# Matplotlib's fonts for mathematics put other shapes under some characters' codes.
_NOT_FOR_TEXT = (_BOXES, "cm", "STIXNon", "STIXSize")
_REGULAR = (400, "normal")
_EAST_ASIAN = ("Cjk", "Hangul", "Hiragana", "Katakana", "Ideographic", "Fullwidth", "Halfwidth")

_warned: WeakSet[Artist] = WeakSet()


def able_to_show(text: str, font: FontProperties) -> FontProperties:
    """The font, followed by any other families that the text needs."""
    if stand_ins := _stand_ins(text):
        font = font.copy()
        font.set_family(list(dict.fromkeys([*font.get_family(), *stand_ins.values()])))
        # Many have no bold, of which Matplotlib would complain at every size.
        font.set_weight("normal")
    return font


def supply_fonts(figure: Artist, artists: Iterable[Artist]) -> None:
    """Give each text the fonts it needs, and warn once a figure of those that are not installed."""
    wanted = set()
    for text in artists:
        if isinstance(text, Text) and (stand_ins := _stand_ins(text.get_text())):
            text.set_fontproperties(able_to_show(text.get_text(), text.get_fontproperties()))
            wanted |= {_wanted_for(c) for c, family in stand_ins.items() if family == _BOXES}
    if wanted and figure not in _warned:
        _warned.add(figure)
        warnings.warn(
            "No installed font has all the characters of the labels, so some are drawn as boxes. "
            f"Install a font that has them, such as {' and '.join(sorted(wanted))}.",
            stacklevel=1,
        )


def _stand_ins(text: str) -> dict[str, str]:
    """A family for each character that the usual font lacks, with the boxes last."""
    if text.isascii():
        return {}
    usual = get_font(findfont(FontProperties()))
    lacking = [c for c in text if not c.isascii() and not usual.get_char_index(ord(c))]
    return {c: _family_with(c) for c in sorted(lacking, key=lambda c: _family_with(c) == _BOXES)}


@cache
def _family_with(character: str) -> str:
    having = (name for name in _families() if _has(name, character))
    return next(having, _BOXES)


@cache
def _has(family: str, character: str) -> bool:
    return bool(get_font(findfont(FontProperties(family=[family]))).get_char_index(ord(character)))


@cache
def _families() -> list[str]:
    """All that are installed, those without serifs first."""
    # Matplotlib lists the fonts once, and so misses any that are installed later.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    regular = {font.name for font in fontManager.ttflist if (font.weight, font.style) == _REGULAR}
    names = [name for name in regular if not name.startswith(_NOT_FOR_TEXT)]
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name))


def _wanted_for(character: str) -> str:
    """The Noto font for a character, whose name starts with that of its script."""
    script = unicodedata.name(character, "?").replace("-", " ").split()[0].title()
    if script in _EAST_ASIAN:
        return "Noto Sans CJK"
    is_letter = unicodedata.category(character)[0] in "LM"
    return f"Noto Sans {script}" if is_letter else "Noto Sans Symbols 2 or Noto Emoji"
