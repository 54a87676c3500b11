"""A model's variables as a core, and blocks that are independent given the core.

The core holds the latent variables, and any others that link many, such as groups. A cell's log
mean is then a sum over the blocks, each a small table by the core's K cells. These stand side by
side in one array η of shape (K, R), so the full table is never built. The first block is the core
itself, of which only the diagonal can occur. Each covariate adds a last column, of its slopes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, Integers, Shape
from loglin.core.errors import LoglinError
from loglin.core.records import joint_codes
from loglin.core.words import amount, listing
from loglin.design.matrices import Matrix, from_entries
from loglin.formula.graph import Graph, components, graph_of

Names = tuple[str, ...]
Codes = Mapping[str, Integers]
"""Each pattern's level of some variables, or −1 where it does not show one."""

MAX_CELLS = 2**20
MAX_COMPLETIONS = 2**24
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Evidence:
    """What some patterns show: for each block, the set of its columns that they may be in."""

    sets: Matrix
    """Of shape (E, R), with a 1 for each member of a set."""
    chunks: Sequence[tuple[slice, Matrix]]
    """Some of the patterns, with a row for each: a 1 for each of its sets, and its covariates."""


@dataclass(frozen=True, eq=False)
class Blocks:
    sizes: Mapping[str, int]
    members: Sequence[Names]
    """The variables of each block, the core first."""
    n_slopes: int = 0

    @classmethod
    def of(
        cls, sizes: Mapping[str, int], scopes: Iterable[Names], latent: Names, n_patterns: int
    ) -> "Blocks":
        """The cheapest split found by moving the best-linked variables to the core, one by one."""
        graph, core, found = graph_of(sizes, scopes), latent, []
        while True:
            parts = [tuple(n for n in sizes if n in part) for part in components(graph, core)]
            found.append(cls(sizes, [core, *parts]))
            largest = max(parts, key=found[-1].size_of, default=())
            if len(largest) < 2 or found[-1].n_core ** 2 > MAX_CELLS:
                break
            core = (*core, _hub(graph, largest))
        best = min(found, key=lambda own: own.n_core * (sum(own.widths) + n_patterns))
        if (n_cells := best.n_core * sum(best.widths)) > MAX_CELLS:
            linked = listing(max(best.members, key=best.size_of), most=8)
            raise LoglinError(
                f"The model links {linked}, which takes tables of {amount(n_cells)} cells. With "
                f"latent= or incomplete= the limit is {MAX_CELLS:,}. Drop some terms among them."
            )
        return best

    def shape_of(self, names: Iterable[str]) -> Shape:
        return tuple([self.sizes[name] for name in names])

    def size_of(self, names: Iterable[str]) -> int:
        return math.prod(self.shape_of(names))

    @property
    def core(self) -> Names:
        return self.members[0]

    @property
    def n_core(self) -> int:
        return self.widths[0]

    @cached_property
    def widths(self) -> list[int]:
        return [*map(self.size_of, self.members)]

    @cached_property
    def starts(self) -> Integers:
        """Each block's first column, and then the first covariate's."""
        return np.cumsum([0, *self.widths])

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_core, int(self.starts[-1]) + self.n_slopes

    def span(self, block: int) -> slice:
        return slice(self.starts[block], self.starts[block + 1])

    def variables(self, block: int) -> Names:
        """The axes of a block's table."""
        return (*self.core, *self.members[block]) if block else self.core

    def cells(self, block: int) -> Integers:
        """A block's table, holding each cell's position in the flattened η."""
        core, shape = np.arange(self.n_core), self.shape_of(self.variables(block))
        columns = np.arange(self.widths[block]) + self.starts[block] if block else core[:, None]
        return (core[:, None] * self.shape[1] + columns).reshape(shape)

    @cached_property
    def _homes(self) -> dict[str, int]:
        return {name: block for block, names in enumerate(self.members) for name in names}

    def home(self, scope: Iterable[str]) -> int:
        """The first block whose table has all these variables."""
        return max(map(self._homes.__getitem__, scope), default=0)

    def evidence(self, codes: Codes, n: int, slopes: Floats | None = None) -> Evidence:
        """Of n patterns. A variable without codes is shown by none, and covariates are then 0."""
        shown = np.empty((n, len(self.members) + self.n_slopes), np.int32)
        owners, columns, n_sets = [], [], 0
        for block, names in enumerate(self.members):
            own = [codes[name] + 1 if name in codes else np.zeros(n, np.int8) for name in names]
            shape = [size + 1 for size in self.shape_of(names)]
            distinct, which = _numbered(joint_codes(own, shape, n), math.prod(shape))
            owner, column = _completions(distinct, self.shape_of(names))
            shown[:, block] = which + n_sets
            owners.append(owner + n_sets)
            columns.append(column + self.starts[block])
            n_sets += len(distinct)
        extra = np.arange(self.n_slopes)
        shown[:, len(self.members) :] = n_sets + extra
        down = np.concatenate([*owners, n_sets + extra])
        across = np.concatenate([*columns, self.starts[-1] + extra])
        n_sets += self.n_slopes
        values = np.ones(shown.shape)
        values[:, len(self.members) :] = 0 if slopes is None else slopes
        spans = [slice(start, start + _CHUNK) for start in range(0, n, _CHUNK)]
        return Evidence(
            from_entries(down, across, np.ones(len(down)), (n_sets, self.shape[1])),
            [(rows, _indicators(shown[rows], values[rows], n_sets)) for rows in spans],
        )

    def normalised(self, eta: Floats) -> Floats:
        """The core's probabilities, and each block's given the core. η may have a leading axis."""
        firsts = self.starts[:-1]
        tops = np.maximum(np.maximum.reduceat(eta, firsts, axis=-1), -1e6)
        tables = np.exp(eta - np.repeat(tops, self.widths, axis=-1))
        sums = np.maximum(np.add.reduceat(tables, firsts, axis=-1), 1e-300)
        tables /= np.repeat(sums, self.widths, axis=-1)
        logs = (np.log(sums) + tops).sum(axis=-1)
        shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
        tables[..., self.span(0)] *= (shares / shares.sum(axis=-1, keepdims=True))[..., None]
        return tables


def _hub(graph: Graph[str], block: Names) -> str:
    """Of a block's best-linked variables, the one that cuts it most evenly."""
    most = max(len(graph[name]) for name in block)
    hubs, inside = [name for name in block if len(graph[name]) == most], set(block)
    within = {name: inside.intersection(graph[name]) for name in block}
    spaced = hubs[:: 1 + len(hubs) // 64]
    return min(spaced, key=lambda name: max(map(len, components(within, [name]))))


def _numbered(keys: Integers, size: int) -> tuple[Integers, Integers]:
    """The keys that occur, and each one's position among them."""
    if size > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.bincount(keys) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


def _completions(keys: Integers, shape: Shape) -> tuple[Integers, Integers]:
    """Each cell of a table that agrees with a partial pattern, beside that pattern's position."""
    levels = np.unravel_index(keys, [size + 1 for size in shape]) if shape else ()
    owners, cells = np.arange(len(keys)), np.zeros(len(keys), np.intp)
    for own, size in zip(levels, shape, strict=True):
        repeats = np.where(own[owners] == 0, size, 1)
        if repeats.sum() > MAX_COMPLETIONS:
            raise LoglinError(
                f"The records can be completed in more than {MAX_COMPLETIONS:,} ways, which is "
                "the limit. Use fewer variables, or link fewer of them."
            )
        owners, cells = np.repeat(owners, repeats), np.repeat(cells, repeats)
        steps = np.arange(len(owners)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        cells = cells * size + np.maximum(own[owners] - 1, 0) + steps
    return owners, cells


def _indicators(columns: Integers, values: Floats, width: int) -> Matrix:
    n, each = columns.shape
    if width > 12 * each:
        return from_entries(np.arange(n).repeat(each), columns.ravel(), values.ravel(), (n, width))
    matrix = np.zeros((n, width))
    np.put_along_axis(matrix, columns, values, axis=1)
    return matrix
