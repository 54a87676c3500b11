"""Families of sets in which each set stands for all its subsets."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Containers(Generic[T]):
    """Sets indexed by their members, to find a superset without looking at every set."""

    def __init__(self, sets: Iterable[frozenset[T]] = ()) -> None:
        self._sets: list[frozenset[T]] = []
        self._holding: dict[T, set[int]] = {}
        self.extend(sets)

    def extend(self, sets: Iterable[frozenset[T]]) -> None:
        for members in sets:
            for member in members:
                self._holding.setdefault(member, set()).add(len(self._sets))
            self._sets.append(members)

    def first_holding(self, members: frozenset[T]) -> frozenset[T] | None:
        """The first set that holds all of the (one or more) members; None if no set does."""
        if not self._holding.keys() >= members:
            return None
        holders = set.intersection(*sorted((self._holding[m] for m in members), key=len))
        return self._sets[min(holders)] if holders else None


def maximal(sets: Iterable[frozenset[T]]) -> list[frozenset[T]]:
    """The non-empty sets that lie within no other, each once, in their given order."""
    distinct = list(dict.fromkeys(filter(None, sets)))
    if len(set(map(len, distinct))) < 2:
        return distinct
    larger: Containers[T] = Containers()
    kept: set[frozenset[T]] = set()
    for _, same_size in groupby(sorted(distinct, key=len, reverse=True), key=len):
        fresh = [members for members in same_size if not larger.first_holding(members)]
        larger.extend(fresh)
        kept.update(fresh)
    return [members for members in distinct if members in kept]


def count_parameters(generators: Iterable[frozenset[int]], sizes: Sequence[int]) -> int:
    """The sum, over all subsets of generators, of the product of `size - 1`, without listing them.

    Variables that are in every generator multiply the sum by their sizes. Of the rest, the subsets
    that start with one variable form a smaller problem of the same kind.
    """
    total = 0
    problems: Mapping[frozenset[frozenset[int]], int] = {frozenset(generators): 1}
    while problems:
        smaller: Counter[frozenset[frozenset[int]]] = Counter()
        for family, weight in problems.items():
            common = frozenset.intersection(*family) if family else frozenset()
            weight *= math.prod(sizes[variable] for variable in common)
            total += weight
            tails = defaultdict(list)
            for generator in family:
                rest = sorted(generator - common)
                for after, first in enumerate(rest, 1):
                    tails[first].append(frozenset(rest[after:]))
            for first, following in tails.items():
                smaller[frozenset(maximal(following))] += weight * (sizes[first] - 1)
        problems = smaller
    return total
