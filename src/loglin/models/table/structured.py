"""Models for ordered and square tables, fitted as regressions with a row for each cell."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.margins import aligned
from loglin.core.table import Table
from loglin.core.words import amount, listing
from loglin.design.base import Design
from loglin.design.coding import Coding, TermLabels
from loglin.design.layout import ColumnLayout, lay_out
from loglin.design.matrices import Matrix
from loglin.design.rows import RowDesign
from loglin.design.scaling import Scaling
from loglin.families.objective import Poisson
from loglin.formula.atoms import Atom, Term, columns_in
from loglin.formula.model import Model
from loglin.models.columns import Columns, standardised_design
from loglin.models.table.cells import Cells
from loglin.models.table.complete import TableFit
from loglin.models.table.special_terms import Scores, diagonal_factor, symmetric_factor
from loglin.solvers.newton import Likelihood
from loglin.solvers.parameters import Parameters
from loglin.solvers.starts import poisson_start


def fit_structured(
    model: Model, cells: Cells, coding: Coding, scores: Mapping[str, Floats]
) -> "StructuredFit":
    layout, design, scaling = _design(model, cells.observed, coding, scores)
    mean, rank = _solve(design, cells)
    return StructuredFit(model, cells, coding, mean, rank, scores, layout, design, scaling)


def _solve(design: RowDesign, cells: Cells) -> tuple[Floats, int]:
    counts, offset = cells.observed.array.ravel(), cells.offset
    optimum = Likelihood(design, Poisson(counts), offset).maximum(
        poisson_start(design, counts, offset)
    )
    return optimum.positive_mean(), optimum.design.rank


def _design(
    model: Model, table: Table, coding: Coding, scores: Mapping[str, Floats]
) -> tuple[ColumnLayout, RowDesign, Scaling]:
    def in_each_cell(values: Floats | Integers, *variables: str) -> Floats:
        spread = aligned(np.asarray(values), table.axes(variables), len(table.shape))
        return np.broadcast_to(spread, table.shape).ravel()

    levels = {name: table.levels[name] for name in model.variables}
    codes = {
        name: in_each_cell(np.arange(len(levels[name])), name).astype(np.intp) for name in levels
    }
    special = [term for term in model.special if not model.includes(columns_in(term))]
    slopes, derived = {}, set()
    for atom in {atom for term in special for atom in term if atom.is_special}:
        if atom.kind == "score":
            slopes[atom.name] = in_each_cell(scores[atom.columns[0]], *atom.columns)
            continue
        a, b = atom.columns
        if atom.kind == "diag":
            levels[atom.name], square = diagonal_factor(table, a, b)
        else:
            has_margins = all(_has_margins(model, term, atom) for term in special if atom in term)
            levels[atom.name], square = symmetric_factor(table, a, b, has_margins)
        codes[atom.name] = in_each_cell(square, a, b).astype(np.intp)
        derived.add(atom.name)
    terms = [*model.terms, *([atom.name for atom in term] for term in sorted(special, key=len))]
    # A score is a function of its variable, so the hierarchical terms may already hold it.
    implied = [
        frozenset(atom.name for atom in rest)
        for term in special
        for rest in (tuple(other for other in term if other != atom) for atom in term)
        if rest and model.includes(columns_in(rest))
    ]
    layout = lay_out(terms, levels, True, coding, implied, derived)
    return layout, *standardised_design(layout, codes, slopes, table.array.size)


def _has_margins(model: Model, term: Term, symm: Atom) -> bool:
    layers = columns_in(tuple(atom for atom in term if atom != symm))
    return all(model.includes({side, *layers}) for side in symm.columns)


@dataclass(frozen=True, eq=False)
class StructuredFit(TableFit):
    scores: Mapping[str, Floats]
    layout: ColumnLayout
    whole_design: RowDesign
    scaling: Scaling

    @property
    def given_scores(self) -> Scores:
        levels = self.observed.levels
        return {
            name: dict[object, float](zip(levels[name], values, strict=True))
            for name, values in self.scores.items()
        }

    @property
    def space(self) -> Design:
        return self.whole_design

    @cached_property
    def _columns(self) -> Columns:
        design = self.design if self.mle_exists else self.whole_design.on(self.cells.possible)
        return Columns.of(self.layout, self.scaling.unscale, design.null_space())

    @cached_property
    def full_rank(self) -> int:
        return self.rank if self.mle_exists else self.whole_design.on(self.cells.possible).rank

    def build_design(self) -> RowDesign:
        return self.whole_design

    def design_rows(self, cells: Integers) -> Matrix:
        return self.whole_design.select(cells).matrix()

    def labels(self) -> list[TermLabels]:
        return [block.labels for block in self.layout.blocks]

    def reported(self, parameters: Parameters) -> Parameters:
        return self._columns.reported(parameters)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        scored = [
            f"The scores of {name} are {listing(map(amount, values), most=10)}."
            for name, values in self.scores.items()
        ]
        return (*scored, *super().notes, *self._columns.notes())
