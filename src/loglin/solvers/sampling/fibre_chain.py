"""A Markov chain on the fibre: the tables that have the observed sufficient statistics.

Given those, a table's probability is proportional to Π meanⁿ / n!. A Metropolis step adds a random
multiple of a move. Short moves need not connect the fibre, but they do once counts may be negative
on the way (Bunea and Besag, 2000). So the steps come in excursions, during which a negative count
only pays a penalty, and an excursion that ends outside the fibre is undone. Each takes its steps
forwards and then backwards, which makes it reversible.

The draws lie along chains that all leave one hub. The observed table is given a random place among
them, and the hub is found by running backwards from there. If the model is true, that place is
then independent of all the tables, so a p-value is valid however slowly the chains mix (Besag and
Clifford, 1989). For this, nothing may be tuned on the counts themselves: only on the fitted means,
which are the same throughout the fibre.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_

import numpy as np
from scipy.special import gammaln

from loglin.core.arrays import Floats, Integers
from loglin.design.matrices import Matrix
from loglin.solvers.sampling.lattice import kernel_basis, short_moves

# About how many counts are negative at once in each kind of excursion. The last allows none.
_NEGATIVE_COUNTS = np.array([0.25, 1, 4, 1e-20])
_HALF_EXCURSION = 12
_CHANGES_PER_DRAW = 4
# Work is counted in updates of one cell of one chain. A step has this much overhead.
_STEP_WORK = 2_500
_FEWEST_CHAINS = 20
_MOST_TABULATED = 2**20


@dataclass(frozen=True)
class _Step:
    """Moves of equal size that share no cell. The axes are a move's cells, moves, and chains."""

    cells: Integers
    changes: Integers
    log_mean: Floats
    spread: Floats
    """The multiples of each move that are tried go up to about this."""


@dataclass(frozen=True)
class _Excursion:
    steps: Sequence[_Step]
    penalty: float


def exchangeable_statistics(
    counts: Integers,
    mean: Floats,
    design: Matrix,
    statistics: Callable[[Integers], Floats],
    draws: int,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    """The statistics of tables from the fibre, with shape (draws in a chain, chains, statistics).

    The means must be positive, and the design whole. `statistics` takes a table in each row.
    Places that hold no draw are NaN: the observed table's, and any that are left over at the end.
    """
    steps = _steps(short_moves(kernel_basis(design), mean, random), mean, random)
    n_chains, legs = _schedule(steps, mean, draws, random)
    walk = _Walk(int(counts.sum()), random)
    place, own_chain = divmod(int(random.integers(draws + 1)), n_chains)

    found = np.full((len(legs), n_chains, statistics(counts[None]).shape[1]), np.nan)
    hub, earlier = counts[:, None].copy(), []
    for leg in legs[place::-1]:
        earlier.append(statistics(hub.T)[0])
        walk.follow(hub, leg[::-1])
    tables = hub.repeat(n_chains, axis=1)
    for at, leg in enumerate(legs):
        walk.follow(tables, leg)
        if at == place:
            tables[:, own_chain] = counts
        found[at] = statistics(tables.T)
        advance(at * n_chains)
    found[place::-1, own_chain] = earlier
    found[place, own_chain] = np.nan
    found.reshape(-1, found.shape[2])[draws + 1 :] = np.nan
    return found


def _steps(moves: Matrix, mean: Floats, random: np.random.Generator) -> list[_Step]:
    """Gather the moves into few steps, by greedy colouring."""
    sizes, steps = np.diff(moves.indptr), []
    spreads = 4 / np.sqrt(moves.power(2) @ (1 / mean))
    for size in np.unique(sizes):
        members = random.permutation(np.flatnonzero(sizes == size))
        entries = moves.indptr[members] + np.arange(size)[:, None]
        cells, changes = moves.indices[entries], moves.data[entries].astype(np.int64)
        taken, groups = [0] * len(mean), defaultdict(list)
        for at, own in enumerate(cells.T.tolist()):
            colours = reduce(or_, [taken[cell] for cell in own])
            colour = ~colours & (colours + 1)  # The lowest bit that is free.
            groups[colour].append(at)
            for cell in own:
                taken[cell] |= colour
        steps += [
            _Step(
                cells[:, group].astype(np.intp),
                changes[:, group, None],
                np.log(mean[cells[:, group, None]]),
                spreads[members[group], None],
            )
            for group in groups.values()
        ]
    return steps


def _schedule(
    steps: Sequence[_Step], mean: Floats, draws: int, random: np.random.Generator
) -> tuple[int, list[list[_Excursion]]]:
    """The number of chains, and the excursions that lead to each draw in a chain."""
    width = float(np.mean([step.cells.size for step in steps]))
    most_work = max(draws, 2_000) * min(6_000 + 150 * len(mean), 80_000)

    def affordable(n_chains: float) -> float:
        return most_work / (n_chains * width + 2 * _STEP_WORK)

    n_chains = max(2 * _STEP_WORK / width, _FEWEST_CHAINS)
    # The hub must be forgotten: more fully for more draws, and that takes longer in a large table.
    first = math.log(draws + 1) * min(6 + len(mean) / 30, 20)
    later = _CHANGES_PER_DRAW * draws / n_chains
    wanted = (first + later) * _steps_per_change(steps, mean)
    # Where that is too much, fewer chains get further from the hub.
    n_chains *= min(affordable(n_chains) / wanted, 1) ** 2
    n_chains = min(max(round(n_chains), _FEWEST_CHAINS), draws + 1)
    n_excursions = min(wanted, affordable(n_chains)) / (2 * _HALF_EXCURSION)
    ends = n_excursions * np.linspace(first / (first + later), 1, -(-(draws + 1) // n_chains))

    empty_cells = max(np.exp(-mean).sum(), 1)
    penalties = np.log1p(empty_cells / _NEGATIVE_COUNTS)

    def excursion() -> _Excursion:
        out = [steps[at] for at in random.integers(len(steps), size=_HALF_EXCURSION)]
        return _Excursion(out + out[::-1], random.choice(penalties))

    bounds = pairwise([0, *map(math.ceil, ends)])
    return n_chains, [[excursion() for _ in range(start, stop)] for start, stop in bounds]


def _steps_per_change(steps: Sequence[_Step], mean: Floats) -> float:
    """Roughly how many steps it takes to change one of the slower cells."""
    occupied, rates = -np.expm1(-mean), np.zeros(len(mean))
    for step in steps:
        # A move needs records in the half of its cells that it takes from.
        rates[step.cells] += np.sqrt(occupied[step.cells].prod(axis=0)) / 4
    rates = (rates / occupied)[rates > 0]
    return len(steps) / float(np.quantile(rates, 0.25))


class _Walk:
    def __init__(self, total: int, random: np.random.Generator) -> None:
        self._random = random
        self._table = gammaln(np.arange(1, total + 3)) if total < _MOST_TABULATED else None

    def _log_factorial(self, counts: Integers) -> Floats:
        if self._table is None:
            return gammaln(counts + 1)
        return self._table.take(counts, mode="clip")

    def follow(self, tables: Integers, excursions: Sequence[_Excursion]) -> None:
        """Take each table, one in each column, through the excursions."""
        for excursion in excursions:
            start = tables.copy()
            for step in excursion.steps:
                self._metropolis(tables, step, excursion.penalty)
            np.copyto(tables, start, where=tables.min(axis=0) < 0)

    def _metropolis(self, tables: Integers, step: _Step, penalty: float) -> None:
        old = tables.take(step.cells, axis=0)
        uniform = self._random.random(old.shape[1:]) - 0.5
        multiples = (2 * step.spread * uniform + np.copysign(1, uniform)).astype(np.int64)
        before, after = np.maximum(old, 0), np.maximum(old + step.changes * multiples, 0)
        costs = self._log_factorial(after) - self._log_factorial(before)
        # A move keeps the total, so what the positive counts gain, the negative ones lose.
        costs += (after - before) * (penalty - step.log_mean)
        multiples *= costs.sum(axis=0) < self._random.standard_exponential(multiples.shape)
        old += step.changes * multiples
        tables[step.cells] = old
