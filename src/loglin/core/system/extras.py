"""Optional dependencies."""

from importlib import import_module
from types import ModuleType

from loglin.core.errors import LoglinError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise LoglinError(
            f"This needs {module}, which is not installed. Install loglin with its "
            f'{extra} extra: pip install ".[{extra}]" in its source folder.'
        ) from None
