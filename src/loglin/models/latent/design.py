"""A model's columns on the tables of its blocks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels, match_name
from loglin.core.table import Table
from loglin.design.coding import Coding, TermLabels, contrast_matrix
from loglin.design.layout import ColumnLayout
from loglin.design.matrices import Matrix, dense, from_entries, identity, kronecker, placed
from loglin.design.rows import row_design
from loglin.models.columns import Columns
from loglin.models.latent.patterns import Patterns
from loglin.models.latent.specification import Specification
from loglin.models.table.structured import TableCells, table_layout
from loglin.solvers.latent.blocks import Blocks
from loglin.solvers.latent.likelihood import PatternLikelihood
from loglin.terms import Predictors, learnt, term_of
from loglin.terms.atom import Atom, columns_in

MAX_PARAMETERS = 3000


@dataclass(frozen=True, eq=False)
class BlockDesign:
    """Its coefficients are those of the `layout`, and then each covariate's for each class."""

    specification: Specification
    levels: Levels
    coding: Coding
    blocks: Blocks
    """With no covariates."""
    layout: ColumnLayout
    table_matrix: Matrix
    """The rows of the blocks' tables."""
    offset: Floats
    notes: Sequence[str]

    @classmethod
    def of(cls, asked: Specification, patterns: Patterns) -> "BlockDesign":
        model, levels = asked.model, {**asked.latent_levels, **patterns.levels}
        sizes = {name: len(labels) for name, labels in levels.items()}
        scopes = [*model.scopes, *map(tuple, asked.zeros)]
        blocks = Blocks.of(sizes, scopes, (*asked.classes, *asked.own_groups), len(patterns))
        tables = [
            Table.wrap(
                np.zeros(blocks.shape_of(own)), {n: levels[n] for n in own}, patterns.ordered
            )
            for own in map(blocks.variables, range(len(blocks.members)))
        ]
        made, homes, notes = _predictors(asked, blocks, tables)
        every = Predictors(
            {name: factor for own in made for name, factor in own.factors.items()},
            {},
            {name: labels for own in made for name, labels in own.bases.items()},
        )
        coding = Coding.of(asked.scheme, asked.references, levels)
        layout = table_layout(model, every, coding)
        n_slopes = asked.membership.n_columns * (blocks.n_core - 1) if asked.membership else 0
        if (order := layout.n_columns + n_slopes) > MAX_PARAMETERS:
            raise LoglinError(
                f"The model has {order:,} parameters, and with latent= or incomplete= the limit "
                f"is {MAX_PARAMETERS:,}. Merge levels, or fit a smaller model."
            )
        offset = np.full(blocks.shape, -np.inf)
        for block in range(len(tables)):
            offset.flat[blocks.cells(block)] = 0
        for zero in asked.zeros:
            block = blocks.home(zero)
            offset.flat[blocks.cells(block)[tables[block].index(zero)]] = -np.inf
        matrix = _matrix(layout, blocks, made, homes)
        return cls(asked, levels, coding, blocks, layout, matrix, offset, notes)

    @property
    def n_slopes(self) -> int:
        membership = self.specification.membership
        return membership.n_columns if membership else 0

    @cached_property
    def sloped(self) -> Blocks:
        """The blocks, with the covariates."""
        return Blocks(self.blocks.sizes, self.blocks.members, self.n_slopes)

    def widened(self, eta: Floats) -> Floats:
        """With slopes of 0 for the covariates."""
        return np.pad(eta, [(0, 0), (0, self.n_slopes)])

    @cached_property
    def matrix(self) -> Matrix:
        if not self.n_slopes:
            return self.table_matrix
        (n_core, width), order = self.blocks.shape, self.layout.n_columns
        reference = self.coding.reference(self.blocks.core[0])
        contrasts = dense(contrast_matrix(n_core, "treatment", reference))
        parts = []
        for at in range(n_core):
            top = at * (width + self.n_slopes)
            parts.append((top, 0, self.table_matrix[at * width : (at + 1) * width]))
            parts.append((top + width, order, kronecker(identity(self.n_slopes), contrasts[[at]])))
        return placed(parts, (math.prod(self.sloped.shape), order + self.n_slopes * (n_core - 1)))

    def likelihood(self, patterns: Patterns) -> PatternLikelihood:
        rows, totals = patterns.strata
        shown = self.sloped.evidence(patterns.codes, len(patterns), patterns.covariates)
        blanks = self.sloped.evidence({}, len(totals), rows)
        return PatternLikelihood(self.matrix, shown, patterns.counts, blanks, totals)

    def columns(self, aliasing: Floats) -> Columns:
        """The coefficients as they are reported."""
        labels, listing = [own for own, _ in self.layout.spans()], self.layout.listing()
        order, membership = self.matrix.shape[1], self.specification.membership
        if not membership:
            return Columns(labels, identity(order), listing, aliasing)
        name, first = self.blocks.core[0], self.layout.n_columns
        classes = (name, self.coding.listed(name, self.levels[name]))
        [main] = [span for own, span in self.layout.spans() if own.name == name]
        labels += [TermLabels((classes, *own.parts)) for own, _ in membership.layout.spans()[1:]]
        each, raw = np.eye(len(classes[1])), dense(membership.scaling.unscale)
        unscale = np.eye(order)
        unscale[main, first:] = np.kron(raw[:1, 1:], each)
        unscale[first:, first:] = np.kron(raw[1:, 1:], each)
        return Columns(labels, unscale, identity(order), aliasing)

    def permuted(self, eta: Floats, cells: Integers) -> Floats:
        """η, with the cells of the core in another order."""
        eta = eta[cells]
        eta[:, : len(cells)] = eta[:, cells]
        return eta

    def observable(self, is_positive: Mask) -> Mask:
        """The cells of η whose observed variables occur in some class, by a mask of such cells."""
        found = np.ones(self.sloped.shape, bool)
        latent = tuple(range(len(self.specification.classes)))
        for block in range(len(self.blocks.members)):
            cells = self.sloped.cells(block)
            occurs = is_positive.ravel()[cells].any(axis=latent, keepdims=True)
            found.flat[cells] = np.broadcast_to(occurs, cells.shape)
        return found & (self.widened(self.offset) == 0)

    def empty_margins(self, emptied: Mask, face: Mask) -> list[dict[str, str]]:
        """The labels of the smallest margins with cells of η emptied, and none on the face."""
        blocks, model = self.sloped, self.specification.model
        scopes = [*zip(model.variables), *sorted(model.scopes, key=len)]
        found, unnamed = [], emptied.copy()
        for scope in [*scopes, *map(blocks.variables, range(len(blocks.members)))]:
            block = blocks.home(scope)
            names, cells = blocks.variables(block), blocks.cells(block)
            others = tuple(at for at, name in enumerate(names) if name not in scope)
            is_left, is_held = (
                m.ravel()[cells].any(others, keepdims=True) for m in (unnamed, face)
            )
            is_empty = np.asarray(is_left & ~is_held)
            for at in np.argwhere(is_empty):
                position = dict(zip(names, at, strict=True))
                found.append({name: self.levels[name][position[name]] for name in scope})
            named = cells[np.broadcast_to(is_empty, cells.shape)]
            # An empty cell of the core empties its whole row.
            if block:
                unnamed.flat[named] = False
            else:
                unnamed[named // unnamed.shape[1]] = False
        return found


def _predictors(
    asked: Specification, blocks: Blocks, tables: Sequence[Table]
) -> tuple[list[Predictors], dict[str, int], list[str]]:
    """What the atoms make of each block's table, the first block of each, and their notes."""
    model = asked.model
    atoms = [*map(Atom.variable, model.variables), *(a for term in model.special for a in term)]
    scores = {match_name(n, list(blocks.sizes), "variable"): own for n, own in asked.scores.items()}
    homes = {atom.name: blocks.home(columns_in((atom,))) for atom in atoms}
    made, notes = [], []
    for block, table in enumerate(tables):
        own = [atom for atom in atoms if homes[atom.name] in (0, block)]
        for atom in own:
            for name, labels in term_of(atom).needed_levels(table).items():
                if len(labels) > len(table.levels[name]):
                    raise LoglinError(f"{atom.name} needs a square table. Declare it in levels=.")
        data = TableCells(table, model, {n: s for n, s in scores.items() if n in table.levels}, {})
        states = learnt([own], data)
        made.append(Predictors.of(states, data))
        notes += [note for atom, state in states.items() for note in term_of(atom).notes(state)]
    return made, homes, list(dict.fromkeys(notes))


def _matrix(
    layout: ColumnLayout, blocks: Blocks, made: Sequence[Predictors], homes: Mapping[str, int]
) -> Matrix:
    """Each term's columns, on the table of the first block that has all its variables."""
    by_block: dict[int, list[int]] = {}
    for at, term in enumerate(layout.blocks):
        home = max((homes[name] for name, _ in term.labels.parts), default=0)
        by_block.setdefault(home, []).extend([at] * bool(term.n_columns))
    rows, columns, values = [], [], []
    for block, members in by_block.items():
        if not members:
            continue
        own, cells = made[block], blocks.cells(block).ravel()
        part = ColumnLayout(tuple(layout.blocks[at] for at in members), layout.levels)
        slopes = {
            at: np.prod([own.slopes[name] for name in term.slopes], axis=0)
            for at, term in enumerate(part.blocks)
            if term.slopes
        }
        matrix = row_design(part, own.codes, slopes, len(cells)).matrix()
        positions = np.concatenate([np.arange(*layout.starts[at : at + 2]) for at in members])
        down, across = matrix.nonzero()
        rows.append(cells[down])
        columns.append(positions[across])
        values.append(matrix[down, across])
    down, across, entries = map(np.concatenate, (rows, columns, values))
    return from_entries(down, across, entries, (math.prod(blocks.shape), layout.n_columns))
