"""SPSS, Stata and SAS files, whose columns hold codes that may have labels."""

import re
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.labels import label_of
from loglin.core.system.extras import import_extra
from loglin.core.words import listing
from loglin.io.columns.cells import Coded, ColumnValues, Numbers
from loglin.io.columns.column import Column, Reading
from loglin.io.sources.frames import frame_store
from loglin.io.store import MemoryStore, Rows, heads_of

_PROGRAMS = {"sav": "SPSS", "por": "SPSS", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS"}
_VARIABLE_RECORD = 2
_PORTABLE_HEADER_BYTES = 2048
# The records of the number of variables, the precision, the weight's name and the first variable.
_PORTABLE_WEIGHT = re.compile(r"4\w+/(?:5\w+/)?6([1-8])/([^/]+)/")


@dataclass(frozen=True, eq=False)
class LabelledStore(MemoryStore):
    cautions: Mapping[str, str] = field(default_factory=dict)
    """By column, a note for the results that use it as a number."""
    weight: str | None = None
    """The column that the file weights its cases by."""

    def rows(self, names: Sequence[str]) -> Rows:
        notes = [self.cautions[name] for name in names if name in self.cautions]
        return super().rows(names).noting(*notes)


def labelled_store(path: Path, kind: str, reading: Reading) -> LabelledStore:
    """The store of a file in one of pyreadstat's formats."""
    frame, about = _read(path, kind, reading.settings.encoding)
    plain = frame_store(frame, reading)
    rows = plain.rows(plain.columns)
    cells = {name: column.cells for name, column in rows.columns.items()}
    cautions = {}
    for name, labels in about.variable_value_labels.items():
        cells[name], labelled = _with_labels(rows[name], labels)
        if labelled and isinstance(cells[name], Numbers):
            cautions[name] = (
                f"{name} holds numbers, among them {listing(labelled, most=4)}. "
                "List any that stand for no answer in missing=."
            )
    weight = _weight_of(path, kind, about.readstat_variable_types)
    return LabelledStore(
        plain.columns, rows.n_rows, heads_of(cells), reading, cautions=cautions, weight=weight
    )


def _weight_of(path: Path, kind: str, types: Mapping[str, str]) -> str | None:
    """The variable of SPSS's WEIGHT BY, which pyreadstat does not report."""
    with path.open("rb") as file:
        if kind == "sav":
            numeric = [name for name in types if types[name] != "string"]
            place = _weight_among_numbers(file)
            return numeric[place - 1] if 0 < place <= len(numeric) else None
        start = re.sub(rb"[\r\n]", b"", file.read(_PORTABLE_HEADER_BYTES)).decode("latin-1")
    found = _PORTABLE_WEIGHT.search(start) if kind == "por" else None
    return found[2][: int(found[1])] if found else None


def _weight_among_numbers(file: IO[bytes]) -> int:
    """Which numeric variable of a .sav file is the weight, from 1, or 0 if none is.

    The header counts variable records, of which a long text takes several.
    """
    header = file.read(176)
    order = "<" if header[64] else ">"
    n_numeric = 0
    for _ in range(struct.unpack_from(f"{order}i", header, 76)[0]):
        kind, width, has_label, n_missing = struct.unpack(f"{order}4i16x", file.read(32))
        if kind != _VARIABLE_RECORD:
            raise LoglinError("The SPSS file is weighted by a variable it lacks. Save it again.")
        length = struct.unpack(f"{order}i", file.read(4))[0] if has_label else 0
        file.read(length + -length % 4 + 8 * abs(n_missing))
        n_numeric += width == 0
    return n_numeric


def _read(path: Path, kind: str, encoding: str | None) -> tuple[Any, Any]:
    """The codes, with NaN for all that the file declares missing, and the file's metadata."""
    pyreadstat = import_extra("pyreadstat", "stats")
    # A portable file carries its own character table.
    options = {"encoding": encoding} if encoding and kind != "por" else {}
    try:
        return getattr(pyreadstat, f"read_{kind}")(str(path), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise LoglinError(
            f"The {_PROGRAMS[kind]} file cannot be read: {str(error).rstrip('.')}. "
            "Check that it is whole, or give its encoding=."
        ) from None


def _with_labels(column: Column, labels: Mapping[Any, str]) -> tuple[ColumnValues, list[str]]:
    """The column's cells, and its labelled codes as they are named in a note.

    Where most codes have a label, the column is categorical. Otherwise it is a measurement with
    a few special values, whose labels show only where it is tabulated.
    """
    coded, missing = column.coded, column.reading.missing
    order = [
        at
        for at in sorted(range(len(coded.values)), key=coded.values.__getitem__)
        if column.labels[at] is not None and labels.get(coded.values[at]) not in missing
    ]
    codes = [coded.values[at] for at in order]
    positions = np.full(len(coded.values), -1)
    positions[order] = np.arange(len(order))
    levels = Coded(
        coded.spread(positions, -1, coded.codes.dtype), _levels(codes, labels), "categorical"
    )
    labelled = [f"{label_of(code)} ({labels[code]!r})" for code in codes if labels.get(code)]
    if not isinstance(column.cells, Numbers) or 2 * len(labelled) > len(codes):
        return levels, labelled
    numbers = np.where(levels.codes < 0, np.nan, column.cells.array)
    return replace(column.cells, array=numbers, as_typed=lambda: levels), labelled


def _levels(codes: Sequence[Any], labels: Mapping[Any, str]) -> list[str]:
    """Each code's label, or the code itself. Codes that share a label stay apart."""
    texts = [labels.get(code, "").strip() or label_of(code) for code in codes]
    uses = Counter(texts)
    return [
        text if uses[text] == 1 else f"{text} ({label_of(code)})"
        for code, text in zip(codes, texts, strict=True)
    ]
