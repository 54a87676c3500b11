"""The one exception that loglin raises for input it refuses."""

from collections.abc import Iterable

from loglin.core.words import listing


class LoglinError(ValueError):
    """A refusal. The message gives the cause and, where there is one, the remedy."""


def suggestion(name: str, known: Iterable[str], kind: str) -> str:
    """A sentence that offers the nearest of the `known` names, or else lists them."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"The {kind} are {listing(map(repr, by_folded.values()), most=12)}."


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of the option's choices."""
    allowed = list(choices)
    if not isinstance(value, str) or value not in allowed:
        raise LoglinError(f"{option} must be {listing(map(repr, allowed), 'or')}, not {value!r}.")


def require_whole(option: str, value: object, least: int) -> None:
    """Refuse a value that is neither None nor a whole number of at least `least`."""
    if value is not None and (not isinstance(value, int) or value < least):
        raise LoglinError(f"{option} must be a whole number, {least} or more, not {value!r}.")
