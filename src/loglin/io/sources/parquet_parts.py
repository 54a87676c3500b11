"""The files of a Parquet data set and what Arrow knows of each, short of reading their rows."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from loglin.core.errors import LoglinError
from loglin.io.sources.frames import merged_dictionaries, named_ranges

_PAGE_BYTES = 2**16


@dataclass(frozen=True)
class Layout:
    """The columns of a file."""

    names: Sequence[str]
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Arrow's description of each column, if the file has one."""
    ranges: Mapping[str, range] = field(default_factory=dict)
    """The named row indexes that pandas stored as a start and a step."""


def find_parts(path: Path) -> dict[Path, dict[str, str | None]]:
    """The files of a folder or glob, with the labels that folders like `year=2024` give each."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    is_folder = path.is_dir()
    base = path if is_folder else Path(*takewhile(lambda p: not glob.has_magic(p), path.parts))
    matches = [path] if is_folder else map(Path, glob.glob(str(path), recursive=True))
    with _refusing(path):
        # Given a schema, Arrow lists the files without opening any.
        found = {
            Path(file).relative_to(base.absolute())
            for match in matches
            if not any(name.startswith("_") for name in match.relative_to(base).parts)
            for file in ds.dataset(match.absolute(), pa.schema([])).files
        }
        keys = [name.split("=")[0] for file in found for name in file.parent.parts if "=" in name]
        # As text, the labels stay as typed.
        hive = ds.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
        return {
            base / file: ds.get_partition_keys(hive.parse(file.as_posix()))
            for file in sorted(found)
        }


def layout_of(path: Path) -> Layout:
    with _opened(path) as file:
        schema = file.schema_arrow
        fields = dict(zip(schema.names, schema, strict=True))
        return Layout(schema.names, fields, named_ranges(schema))


def stored_categories(paths: Sequence[Path], name: str) -> list[Any]:
    """A column's categories in their order, from the dictionary of each group of rows."""
    firsts = []
    for path in paths:
        with _opened(path) as file:
            for group in range(file.num_row_groups):
                batch = next(file.iter_batches(1, [group], [name], use_threads=False), None)
                firsts += [] if batch is None else [batch[name]]
    return merged_dictionaries(firsts)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with _refusing(path), pq.ParquetFile(path, buffer_size=_PAGE_BYTES, pre_buffer=False) as file:
        yield file


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise LoglinError(
            f"{path.name} cannot be read: {cause}. If it is damaged, get a whole copy."
        ) from None
