"""Refuse a job that cannot fit in memory before it allocates anything."""

from collections.abc import Mapping, Sized

from loglin.core.errors import LoglinError
from loglin.core.labels import n_cells
from loglin.core.system.limits import available_bytes
from loglin.core.words import amount, listing

# Below this, asking the system costs more than the job.
_ALWAYS_AVAILABLE = 2**27
# NumPy's limit on the axes of an array.
MAX_TABLE_VARIABLES = 64


def has_room(n_floats: int) -> bool:
    """Whether this many float64 values fit in the memory that is available now."""
    return 8 * n_floats <= _ALWAYS_AVAILABLE or 8 * n_floats <= available_bytes()


def require_room(n_floats: int, what: str, remedy: str) -> None:
    """Refuse `what` unless there is room for it."""
    if not has_room(n_floats):
        raise LoglinError(
            f"{what} needs about {amount(-(-8 * n_floats // 10**9))} GB of memory, "
            f"more than is available. {remedy}"
        )


def require_room_for_table(levels: Mapping[str, Sized], copies: int = 1) -> None:
    """Refuse a table of which so many copies do not fit, naming its largest variables."""
    cells = n_cells(levels)
    if has_room(copies * cells) and len(levels) <= MAX_TABLE_VARIABLES:
        return
    largest = sorted(levels, key=lambda variable: -len(levels[variable]))
    sizes = listing((f"{name} ({len(levels[name]):,} levels)" for name in largest), most=3)
    raise LoglinError(
        f"The table of {sizes} has {amount(cells)} cells, too large for the available memory. "
        "Use fewer variables, or merge levels."
    )
