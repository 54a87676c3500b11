"""Setting a row of labels beside the spans that they name, so that none collide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats
from loglin.plot.drawing.lettering import Type

LABEL, SMALL_LABEL = Type(9), Type(7)
MOST_LINES = 3
_WORD_SPACE = 5
# A label that would lie further than this from its span is better turned or made smaller.
_MOST_NUDGE = 30


@dataclass(frozen=True)
class LabelRow:
    texts: Sequence[str]
    spans: Floats
    """The start and stop of what each label names."""
    style: Type
    is_crosswise: bool
    """Whether the text runs at a right angle to the row."""

    @property
    def sizes(self) -> Floats:
        """The room that each label takes along the row."""
        if self.is_crosswise:
            space = _WORD_SPACE * any("\n" in text for text in self.texts)
            return np.array([self.style.height(text) + space for text in self.texts])
        return np.array([self.style.width(text) + _WORD_SPACE for text in self.texts])

    @property
    def thickness(self) -> float:
        return max(map(self.style.width if self.is_crosswise else self.style.height, self.texts))

    def centres(self, length: float) -> Floats:
        return spread(self.spans.mean(axis=1), self.sizes, length)

    def fits(self, length: float) -> bool:
        if self.sizes.sum() > length:
            return False
        centres = self.centres(length)
        return np.abs(centres - centres.clip(*self.spans.T)).max() <= _MOST_NUDGE


def set_labels(
    labels: Sequence[str], spans: Floats, length: float, room: float, *, is_horizontal: bool
) -> LabelRow:
    """The most readable setting that fits a row of this length, at most `room` thick."""
    for row in _settings(labels, spans, room, is_horizontal):
        if row.thickness <= room and row.fits(length):
            return row
    kept = _widest(spans, length, SMALL_LABEL.line_height)
    texts = [SMALL_LABEL.fitted(labels[at], room) for at in kept]
    return LabelRow(texts, spans[kept], SMALL_LABEL, is_crosswise=True)


def _settings(
    labels: Sequence[str], spans: Floats, room: float, is_horizontal: bool
) -> Iterator[LabelRow]:
    if is_horizontal:
        widths = np.diff(spans).ravel()
        for style in (LABEL, SMALL_LABEL):
            for least in (0, widths.mean() - _WORD_SPACE):
                lines = map(style.wrapped, labels, np.maximum(widths, least))
                texts = ["\n".join(each) for each in lines]
                if all(text.count("\n") < MOST_LINES for text in texts):
                    yield LabelRow(texts, spans, style, is_crosswise=False)
    for style in (LABEL, SMALL_LABEL):
        for most_lines in range(MOST_LINES, 0, -1):
            fitted = {label: style.fitted(label, room, most_lines) for label in set(labels)}
            yield LabelRow([fitted[label] for label in labels], spans, style, is_crosswise=True)


def _widest(spans: Floats, length: float, pitch: float) -> list[int]:
    """As many spans as can be labelled `pitch` apart, the wider ones first."""
    centres = spans.mean(axis=1).clip(pitch / 2, length - pitch / 2)
    kept: list[int] = []
    for at in np.argsort(-np.diff(spans).ravel().round(3), kind="stable").tolist():
        if (np.abs(centres[kept] - centres[at]) >= pitch).all():
            kept.append(at)
    return sorted(kept)


def spread(wanted: Floats, sizes: Floats, length: float) -> Floats:
    """The centres nearest to those wanted at which items keep their order and do not overlap."""
    packed = sizes.cumsum() - sizes / 2
    # The shifts from the packed positions may not decrease: pool neighbours where they would.
    pools: list[list[float]] = []
    for shift in wanted - packed:
        pools.append([shift])
        while len(pools) > 1 and np.mean(pools[-2]) > np.mean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = np.repeat([np.mean(pool) for pool in pools], [len(pool) for pool in pools])
    return packed + shifts.clip(0, length - sizes.sum())
