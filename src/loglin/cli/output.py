"""Results on standard output."""

import json
from collections.abc import Sequence
from typing import Any

from loglin.core.blocks import Bullets, Heading
from loglin.core.plain_text import as_text

_ASCII = {"²": "^2", "×": "x", "−": "-", "μ": "mu", "Δ": "d", "±": "+/-", "…": "..."}


def show(text: object) -> None:
    # Flushing here lets the command-line library see a closed pipe, and end quietly.
    print(text, flush=True)


def show_notes(notes: Sequence[str]) -> None:
    if notes:
        show(as_text([Bullets(notes)]))


def show_json(data: dict[str, Any]) -> None:
    show(json.dumps(data, indent=2, allow_nan=False))


def show_result(result: Any, as_json: bool, full: bool) -> None:
    if as_json:
        show_json(result.to_dict())
    else:
        show(result.to_text(full))


def show_fit(
    fit: Any,
    extras: dict[str, Any],
    as_json: bool,
    full: bool,
    interval: str,
    titles: dict[str, str],
) -> None:
    """A fit, then the further results that were asked for. `titles` are for those without one."""
    if as_json:
        show_json(fit.to_dict(interval) | {name: extra.to_dict() for name, extra in extras.items()})
        return
    texts = [fit.summary(full, interval)]
    for name, extra in extras.items():
        title = f"{as_text([Heading(titles[name])])}\n" if name in titles else ""
        texts.append(title + extra.to_text(full))
    show("\n\n".join(texts))


def closest_ascii(error: UnicodeError) -> tuple[str, int]:
    """An encoding error handler for terminals that lack a character."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_ASCII.get(c) or ascii(c)[1:-1] for c in lacking), error.end
