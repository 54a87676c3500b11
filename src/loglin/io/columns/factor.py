"""From a column's labels to its levels: which there are, and in what order."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.labels import level_position
from loglin.core.words import listing
from loglin.io.columns.cells import code_type

MISSING_LEVEL = "(missing)"

_IDLE_ENDING = re.compile(r"(?<=\d)[.,]0+$|(?<=\w)\.$")


def declared_positions(
    variable: str, labels: Sequence[str], declared: Sequence[str], place: Callable[[str], str]
) -> dict[str, int]:
    """Where each label stands among the declared levels. `place` says where a label occurs."""
    by_text = {level.strip(): position for position, level in enumerate(declared)}
    positions = {}
    for label in labels:
        try:
            known = label in by_text
            positions[label] = by_text[label] if known else level_position("", declared, label)
        except LoglinError:
            raise LoglinError(
                f"{variable} has the label {label!r} in {place(label)}, but levels= lists only "
                f"{listing(map(repr, declared), most=8)}. Add it there, or correct the data."
            ) from None
    return positions


def look_alikes(labels: Sequence[str]) -> list[list[str]]:
    """The sets of labels that differ only in case, width, spacing, a full stop or a final `.0`."""
    alike: dict[str, list[str]] = {}
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        alike.setdefault(_IDLE_ENDING.sub("", plain), []).append(label)
    return [spellings for spellings in alike.values() if len(spellings) > 1]


def with_missing_level(factor: Factor) -> Factor:
    absent = factor.codes < 0
    if not absent.any():
        return factor
    levels = tuple(dict.fromkeys([*factor.levels, MISSING_LEVEL]))
    codes = factor.codes.astype(code_type(len(levels)))
    codes[absent] = levels.index(MISSING_LEVEL)
    return Factor(codes, levels, factor.ordered)
