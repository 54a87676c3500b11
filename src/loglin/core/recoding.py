"""New names for a variable's levels. Levels that get the same name are merged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Integers
from loglin.core.errors import LoglinError
from loglin.core.labels import distinct_labels, label_of


@dataclass(frozen=True)
class Recoding:
    old: tuple[str, ...]
    new: tuple[str, ...]
    """One for each old label."""

    @classmethod
    def of(cls, variable: str, given: object) -> "Recoding":
        """From a dict of each old label's new one, or of each new label's list of old ones."""
        forms = set(map(is_several, given.values())) if isinstance(given, Mapping) else set()
        if not isinstance(given, Mapping) or len(forms) != 1:
            raise LoglinError(
                f"To recode {variable}, give a dict of each old label's new one, as in "
                "{1: 'low', 2: 'low'}, or of each new label's list of old ones, as in "
                "{'low': [1, 2]}, and not a mixture."
            )
        pairs = list(given.items())
        if True in forms:
            pairs = [(old, new) for new, olds in pairs for old in olds]
        for old, new in pairs:
            if new is None or new != new or not label_of(new).strip():
                raise LoglinError(
                    f"The level {label_of(old)!r} of {variable} has no new label. Give one, or "
                    "leave it out of the data with missing= or where=."
                )
        olds = distinct_labels(variable, [old for old, _ in pairs])
        return cls(olds, tuple(label_of(new) for _, new in pairs))

    @property
    def levels(self) -> tuple[str, ...]:
        """The new labels, each once."""
        return tuple(dict.fromkeys(self.new))

    @property
    def codes(self) -> Integers:
        """For each old label, its position among the new levels."""
        position = {label: at for at, label in enumerate(self.levels)}
        return np.array([position[label] for label in self.new], np.intp)


def is_several(value: object) -> bool:
    """Whether a value is a list of labels, or the like, and not one label."""
    is_scalar = isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_scalar
