"""Results on standard output."""

import json
from typing import Any

_ASCII = {"²": "^2", "×": "x", "−": "-", "μ": "mu", "Δ": "d", "±": "+/-", "…": "..."}


def show(text: object) -> None:
    # Flushing here lets the command-line library see a closed pipe, and end quietly.
    print(text, flush=True)


def show_json(data: dict[str, Any]) -> None:
    show(json.dumps(data, indent=2, allow_nan=False))


def closest_ascii(error: UnicodeError) -> tuple[str, int]:
    """An encoding error handler for terminals that lack a character."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_ASCII.get(c) or ascii(c)[1:-1] for c in lacking), error.end
