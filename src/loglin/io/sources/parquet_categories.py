"""The order of the categories that pandas or Polars stored in a Parquet file."""

from base64 import b64decode
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import numpy as np

from loglin.io.columns.cells import Coded

NEEDS_PYARROW = (
    "The file stores an order of categories, which is read only if pyarrow is installed. "
    "Install loglin with its parquet extra, or give the order in levels=."
)


def has_categories(metadata: Mapping[bytes, bytes]) -> bool:
    """Whether a file's key-value metadata tell of a pandas categorical or a Polars enum."""
    schema = b64decode(metadata.get(b"ARROW:schema", b""))
    return b'"categorical"' in metadata.get(b"pandas", b"") or b"_PL_ENUM" in schema


def stored_categories(path: Path) -> dict[str, Coded]:
    """Each categorical column of text, with no rows. Only Arrow's reader keeps their order."""
    with import_module("pyarrow.parquet").ParquetFile(path) as file:
        schema = file.schema_arrow
        # The categories of Polars have an order only in an enum.
        names = [
            field.name
            for field in schema
            if hasattr(field.type, "ordered") and (field.type.ordered or schema.pandas_metadata)
        ]
        first = next(file.iter_batches(batch_size=1, columns=names), None)
    if first is None:
        return {}
    return {
        name: Coded(
            np.empty(0, np.int8),
            first[name].dictionary.to_pylist(),
            "ordered" if first[name].type.ordered else "categorical",
        )
        for name in names
    }


def in_stored_order(text: Coded, stored: Coded) -> Coded:
    """The cells as a categorical column. Labels that only other files have come last."""
    levels = list(dict.fromkeys([*stored.values, *sorted(filter(None, text.values))]))
    positions = {level: at for at, level in enumerate(levels)}
    codes = text.spread([positions.get(value, -1) for value in text.values], -1, np.int32)
    return Coded(codes, levels, stored.kind)
