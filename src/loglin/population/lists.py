"""The table of overlapping lists, and the models for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.labels import match_name, number_in
from loglin.core.system.memory import require_room_for_table
from loglin.core.table import Table, names_in
from loglin.core.words import amount, counted, listing
from loglin.formula.formula import as_formula
from loglin.formula.model import Model
from loglin.io.columns.factor import MISSING_LEVEL
from loglin.io.counts import Counts
from loglin.io.options import ReadOptions
from loglin.models.origin import Origin
from loglin.models.table.cells import WORKING_COPIES, Cells
from loglin.models.table.reading import ModelLike, Names, read_counts
from loglin.selection.spaces import Space

_ANSWERS = [("0", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("absent", "present")]


@dataclass(frozen=True)
class Lists:
    names: tuple[str, ...]
    strata: tuple[str, ...]
    cells: Cells
    """The lists' axes come first, each absent then present, so the unseen cells come first."""

    @property
    def n_strata(self) -> int:
        return self.cells.observed.array.size >> len(self.names)

    @cached_property
    def seen(self) -> Floats:
        """The number on any list, in each stratum."""
        return self.cells.observed.array.reshape(-1, self.n_strata).sum(axis=0)

    def stratified(self, terms: Iterable[Sequence[str]]) -> Model:
        """The model with these terms of the lists, fitted within each stratum."""
        every = [(*term, *self.strata) for term in [*terms, *([name] for name in self.names)]]
        return Model.assemble((*self.names, *self.strata), every)

    def candidates(self) -> list[Model]:
        """All models that identify the population, for up to four lists; beyond, those of pairs."""
        k = len(self.names)
        if k <= 4:
            space = Space("hierarchical", k, frozenset(), k - 1)
            found = space.everything() if k > 2 else [space.enclosing(())]
            return [
                self.stratified([self.names[v] for v in g] for g in sorted(map(sorted, model)))
                for model in found
            ]
        pairs = list(combinations(self.names, 2))
        return list(map(self.stratified, [[], *([pair] for pair in pairs), pairs]))


def _presence(labels: Sequence[str]) -> list[int] | None:
    """0 or 1 for each label, if they all answer whether someone is on a list."""
    words = [f"{n:g}" if (n := number_in(text)) in (0, 1) else text.casefold() for text in labels]
    pair = next((pair for pair in _ANSWERS if set(words) <= set(pair)), None)
    return None if pair is None else list(map(pair.index, words))


def lists_of(counts: Counts, by: Sequence[str]) -> Lists:
    """The table of lists by strata: the variables in `by`, and all that are not yes or no."""
    levels = counts.counts.levels
    for name, labels in levels.items():
        if MISSING_LEVEL in labels:
            raise LoglinError(
                f"{name} has missing values, and leaving those people out would bias the estimate. "
                "Fill them in: with 0 if they mean absent from the list."
            )
    presence = {n: found for n in levels if n not in by and (found := _presence(levels[n]))}
    strata = tuple(name for name in levels if name not in presence)
    if len(presence) < 2:
        raise LoglinError(
            "A population estimate needs at least two lists: columns of 0 and 1, or no and yes. "
            + " ".join(f"{n} has {listing(levels[n], most=4)}." for n in strata[:3] if n not in by)
        )
    new_levels = dict.fromkeys(presence, ("0", "1")) | {name: levels[name] for name in strata}
    require_room_for_table(new_levels, WORKING_COPIES)
    array = counts.counts.margin(*new_levels).array
    for axis, answers in enumerate(presence.values()):
        array = np.moveaxis(np.tensordot(np.eye(2)[:, answers], array, (1, axis)), 0, axis)
    array, hidden = array.copy(), (0,) * len(presence)
    assumed = [name for name in strata if name not in by]
    notes = [f"{name} is not a list of yes and no, so it is taken as strata." for name in assumed]
    if n_unlisted := float(array[hidden].sum()):
        if not counts.summed_over:
            raise LoglinError(
                f"The data count {amount(n_unlisted)} on none of the lists, but those are the ones "
                "to be estimated. Remove those rows."
            )
        people = counted(n_unlisted, "person", "people")
        notes.append(f"Left out for being on none of these lists: {people}.")
    seed = np.ones(array.shape)
    array[hidden] = seed[hidden] = 0
    if not array.any():
        raise LoglinError("Nobody is on any list, so there is nothing to estimate from.")
    cells = Cells(Table.wrap(array, new_levels), Origin.of(counts, *notes), seed)
    return Lists(tuple(presence), strata, cells)


def read_lists(
    given: ModelLike, data: object, by: Names, count: str | bool | None, options: ReadOptions
) -> tuple[Model, Lists]:
    # Missing values are kept, so that they can be refused by name.
    options = options | {"keep_missing": True}
    [model], counts = read_counts(data, [given], None, count, None, options, by)
    groups = [match_name(name, counts.counts.variables) for name in names_in(by)]
    lists = lists_of(counts, groups)
    named = {name.casefold() for name in as_formula(given).names}
    unnamed = [name for name in lists.strata if name.casefold() not in named]
    if not model.is_hierarchical or not unnamed:
        return model, lists
    terms = [{*generator, *unnamed} for generator in model.generators]
    return Model.assemble((*lists.names, *lists.strata), terms), lists
