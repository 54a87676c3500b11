"""A table of any number of variables, laid out flat: some down the side, some across."""

import math
from collections.abc import Callable
from itertools import islice, product

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.labels import Levels
from loglin.core.words import decimal
from loglin.display.render.blocks import Block, Grid, Paragraph

MAX_ROWS = 60
MAX_COLUMNS = 16
_COLUMNS_OF_SEVERAL_VARIABLES = 8


def flat_layout(array: Floats, levels: Levels, full: bool = False) -> list[Block]:
    """The last variables run across. Unless `full`, a large table shows its first corner."""
    names, labels = list(levels), list(levels.values())
    split = _first_column_variable(array.shape)
    matrix = array.reshape(math.prod(array.shape[:split]), -1)
    shown = matrix if full else matrix[:MAX_ROWS, :MAX_COLUMNS]
    row_keys = _without_repeats(list(islice(product(*labels[:split]), shown.shape[0])))
    column_keys = _without_repeats(list(islice(product(*labels[split:]), shown.shape[1])))

    corner = [""] if split < len(names) else []
    header = [
        [*[""] * split, name, *(key[depth] for key in column_keys)]
        for depth, name in enumerate(names[split:])
    ]
    header.append([*names[:split], *corner, *[""] * shown.shape[1]])
    formatted = _formatter(shown)
    rows = [
        [*key, *corner, *map(formatted, values)]
        for key, values in zip(row_keys, shown.tolist(), strict=True)
    ]
    blocks: list[Block] = [Grid(header, rows, split + len(corner))]
    if shown.shape != matrix.shape:
        blocks.append(Paragraph(f"The first {shown.size:,} of {matrix.size:,} cells are shown."))
    return blocks


def _first_column_variable(shape: tuple[int, ...]) -> int:
    if len(shape) < 2:
        return len(shape)
    split = len(shape) - 1
    while (
        2 * (split - 1) >= len(shape)
        and math.prod(shape[split - 1 :]) <= _COLUMNS_OF_SEVERAL_VARIABLES
    ):
        split -= 1
    return split


def _without_repeats(keys: list[tuple[str, ...]]) -> list[list[str]]:
    """Blank each label that, with all before it, repeats the key above."""
    return [
        ["" if above[: i + 1] == key[: i + 1] else label for i, label in enumerate(key)]
        for above, key in zip([(), *keys], keys, strict=False)
    ]


def _formatter(values: Floats) -> Callable[[float], str]:
    finite = np.abs(values[np.isfinite(values)])
    if (finite == np.round(finite)).all():
        return lambda value: decimal(value, 0)
    largest = finite.max()
    if 1e-12 < largest < 0.001:
        return lambda value: "-" if math.isnan(value) else f"{value:.2e}"
    return lambda value: decimal(value, 4 if largest <= 1 else 2)
