"""What is asked for: a model, its latent variables and restrictions, and how to search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from loglin.core.errors import LoglinError, require_whole
from loglin.core.labels import Levels, label_of, level_position, match_name
from loglin.core.words import listing
from loglin.design.coding import References, Scheme
from loglin.formula.model import Model
from loglin.models.latent.membership import Membership
from loglin.models.table_models import require_scored
from loglin.terms import term_of
from loglin.terms.product import Product
from loglin.terms.score import Scores

MOST_CLASSES = 256
MOST_STARTS = 10_000
Zero = Mapping[str, str]
"""The labels of some variables, whose cells cannot occur."""


@dataclass(frozen=True, eq=False)
class Specification:
    model: Model
    classes: Mapping[str, int]
    """The number of each latent variable's."""
    starts: int | None = None
    seed: int | None = None
    zeros: Sequence[Zero] = ()
    scores: Scores = field(default_factory=dict)
    scheme: Scheme = "treatment"
    references: References | None = None
    membership: Membership | None = None

    def __post_init__(self) -> None:
        require_whole("starts", self.starts, 1)
        require_whole("seed", self.seed, 0)
        if (self.starts or 0) > MOST_STARTS:
            raise LoglinError(f"The limit is {MOST_STARTS:,} starts. Give fewer as starts=.")
        require_scored([self.model], self.scores or None)
        if unused := [name for name in self.classes if name not in self.model.variables]:
            raise LoglinError(
                f"latent= has {listing(unused)}, but the model does not. Join it to its items, as "
                f'in "{unused[0]}*(a + b + c)".'
            )
        if set(self.model.variables) <= set(self.classes):
            raise LoglinError("The model has no observed variables. Add the items to it.")
        for atom in (atom for term in self.model.special for atom in term):
            if atom.is_descriptor or isinstance(term_of(atom), Product):
                raise LoglinError(
                    f"{atom.kind}() does not go with latent= or incomplete=. Use plain terms, or "
                    "fixed scores with score()."
                )

    @property
    def n_starts(self) -> int:
        if self.starts:
            return self.starts
        return 20 if max(self.classes.values(), default=1) > 1 else 3

    @property
    def latent_levels(self) -> Levels:
        return {n: tuple(map(str, range(1, size + 1))) for n, size in self.classes.items()}

    def restricted(self, structural_zeros: object, observed: Levels) -> "Specification":
        """The same, with the cells that `structural_zeros=` names."""
        return replace(self, zeros=_zeros(structural_zeros, observed, self.latent_levels))

    def groups_of(self, name: str) -> tuple[str, ...]:
        """The observed variables within whose levels a latent one's classes could swap freely."""
        terms = [{*own} for own in self.model.generators if name in own]
        if len(terms) < 2 or self.classes[name] < 2 or not self.is_exchangeable(name):
            return ()
        shared = set.intersection(*terms) - {*self.classes}
        return tuple(own for own in self.model.variables if own in shared)

    @property
    def own_groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(own for name in self.classes for own in self.groups_of(name)))

    def is_exchangeable(self, name: str) -> bool:
        """Whether no restriction tells a latent variable's classes apart."""
        atoms = (atom for term in self.model.special for atom in term if atom.is_special)
        return not any(name in own for own in (*self.zeros, *(atom.columns for atom in atoms)))


def checked_classes(latent: object) -> dict[str, int]:
    """`latent=` as a number of classes for each name."""
    if latent is None:
        return {}
    if not isinstance(latent, Mapping):
        raise LoglinError('latent must be a dict of numbers of classes, such as {"X": 2}.')
    for size in latent.values():
        if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 1:
            raise LoglinError(f"A number of classes is a whole number, 1 or more, not {size!r}.")
        if int(size) > MOST_CLASSES:
            raise LoglinError(f"The limit is {MOST_CLASSES} classes, not {size:,}. Ask for fewer.")
    return {label_of(name): int(size) for name, size in latent.items()}


def _zeros(given: object, observed: Levels, latent: Levels) -> list[Zero]:
    """`structural_zeros=` as labels. An array is of the table of the observed variables."""
    picks = [] if given is None else [given] if isinstance(given, Mapping) else given
    if isinstance(picks, np.ndarray) and picks.dtype == bool:
        if picks.shape == tuple(map(len, observed.values())):
            named = observed.items()
            cells = np.argwhere(picks)
            return [{n: own[at] for (n, own), at in zip(named, c, strict=True)} for c in cells]
    elif isinstance(picks, list | tuple) and all(isinstance(pick, Mapping) for pick in picks):
        levels = {**observed, **latent}
        return [
            {
                name: levels[name][level_position(name, levels[name], label)]
                for typed, label in pick.items()
                for name in [match_name(typed, list(levels), "variable")]
            }
            for pick in picks
        ]
    raise LoglinError(
        'structural_zeros must be a list of dicts, such as [{"X": 1, "a": "yes"}], or a boolean '
        f"array for the table of {listing(observed, most=8)}."
    )
