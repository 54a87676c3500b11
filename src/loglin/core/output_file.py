"""Write a file whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from loglin.core.errors import LoglinError


@contextmanager
def whole_file(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that takes the place of `path` on success."""
    target = Path(path).resolve()
    require_not_input(target, inputs)
    if target.exists() and not target.is_file():
        raise LoglinError(f"{path} is not an ordinary file. Give the name of a file to write.")
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise LoglinError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if scratch.parent.is_dir():
            scratch.unlink(missing_ok=True)


def require_not_input(path: Path, inputs: Iterable[object]) -> None:
    """Inputs that are not paths are passed over. A path may be a glob."""
    from glob import glob

    for given in inputs if path.exists() else ():
        names = [given, *glob(os.fspath(given))] if isinstance(given, str | os.PathLike) else []
        if any(os.path.exists(name) and path.samefile(name) for name in names):
            raise LoglinError(
                f"{path.name} is an input, and is never replaced. Choose another name."
            )
