"""Quasi-symmetry in a table of winners by losers, reported as Bradley–Terry abilities.

With log μ(i beats j) = pair(i, j) + ability(i), the log odds that i beats j are the difference of
their abilities. The diagonal and the pairs that never met are all fitted as 0, so one parameter
serves for them, and the design grows with the pairs that met, not with the square of the players.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, generic, sums_by
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.labels import level_position
from loglin.core.table import Table
from loglin.core.words import counted, listing
from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.absorbed.equations import Absorbed
from loglin.design.base import DirectDesign
from loglin.design.coding import TREATMENT, Coding, TermLabels
from loglin.design.layout import lay_out
from loglin.families.objective import LogLikelihood
from loglin.families.poisson import POISSON, poisson_deviance
from loglin.formula.model import Model
from loglin.models.columns import StandardisedDesign
from loglin.models.fitted import Description
from loglin.models.observations import small_counts_notes
from loglin.models.table.cells import Cells
from loglin.models.table.complete import TableFit
from loglin.models.table.structured import StructuredFit
from loglin.solvers.newton import Likelihood
from loglin.solvers.parameters import MAX_COVARIANCE_ORDER, Parameters
from loglin.solvers.starts import absorbed_start
from loglin.terms import Predictors
from loglin.terms.square import shared_scale

ABILITY = "ability"


def is_tournament(model: Model, cells: Cells) -> bool:
    """Whether the model is quasi-symmetry, and the diagonal is empty but not declared so."""
    table = cells.observed
    if model.name != "quasi-symmetry" or len(model.special) > 1 or len(table.shape) > 2:
        return False
    _, rows, columns = shared_scale(table, *table.variables)
    return cells.seed is None and not table.array[rows[:, None] == columns].any()


def fit_bradley_terry(model: Model, cells: Cells, coding: Coding) -> "BradleyTerryFit":
    table, (winner, loser) = cells.observed, model.special[0][0].columns
    players, pairs = table.levels[winner], _pairs(table)
    if pairs.max() + len(players) > MAX_COVARIANCE_ORDER:
        raise LoglinError(
            f"There are {len(players):,} players and {pairs.max():,} pairs that met, and the "
            f"limit is {MAX_COVARIANCE_ORDER:,} in all. Leave out the players with few contests."
        )
    reference = coding.reference(winner)
    if loser in coding.chosen and not reference:
        reference = level_position(winner, players, table.levels[loser][coding.reference(loser)])
    winners = np.indices(table.shape)[table.axes([winner])[0]].ravel()
    made = Predictors(
        {"pair": Factor(pairs, np.arange(pairs.max() + 1)), ABILITY: Factor(winners, players)}
    )
    own = Coding(coding.scheme, {ABILITY: reference})
    layout = lay_out([["pair"], [ABILITY]], made.levels, False, own)
    columns = StandardisedDesign.of(layout, made, table.array.size)
    mean, has_met = np.zeros(len(pairs)), pairs > 0
    mean[has_met], rank = _fit_contests(
        table.array.ravel()[has_met], pairs[has_met] - 1, Factor(winners[has_met], players)
    )
    return BradleyTerryFit(model, cells, coding, mean, rank, {}, {}, columns, pairs, reference)


def _fit_contests(wins: Floats, pairs: Integers, winners: Factor) -> tuple[Floats, int]:
    """The fitted wins and the rank. Absorbing the pairs leaves equations in the players alone."""
    made = Predictors({ABILITY: winners})
    layout = lay_out([[ABILITY]], made.levels, False, TREATMENT)
    abilities = StandardisedDesign.of(layout, made, len(wins)).design
    design = AbsorbedDesign([Absorbed(pairs, int(pairs.max()) + 1)], abilities)
    objective, offset = LogLikelihood(POISSON, wins), np.zeros(len(wins))
    optimum = Likelihood(design, objective, offset).maximum(
        absorbed_start(design, objective, offset)
    )
    return optimum.positive_mean(), optimum.design.rank


def _pairs(table: Table) -> Integers:
    """For each cell, its pair's number from 1, or 0 if they never met."""
    labels, rows, columns = shared_scale(table, *table.variables)
    keys = (np.minimum.outer(rows, columns) * len(labels) + np.maximum.outer(rows, columns)).ravel()
    has_met = sums_by(keys, table.array.ravel(), len(labels) ** 2) > 0
    return (np.cumsum(has_met) * has_met)[keys]


@dataclass(frozen=True, eq=False)
class BradleyTerryFit(StructuredFit):
    pairs: Integers
    reference: int

    ratio_name = "Odds of beating the reference"

    @property
    def _roles(self) -> tuple[str, ...]:
        """The variables of the winners and of the losers."""
        return self.model.special[0][0].columns

    @cached_property
    def _by_player(self) -> Integers:
        """The cells' positions as a square whose rows and columns are in one order."""
        _, rows, columns = shared_scale(self.observed, *self.observed.variables)
        positions = np.arange(self.mean.size).reshape(self.observed.shape)
        return positions[np.ix_(np.argsort(rows), np.argsort(columns))]

    def refit(self, model: Model) -> TableFit:
        if is_tournament(model, self.cells):
            return fit_bradley_terry(model, self.cells, TREATMENT)
        return super().refit(model)

    # Nesting is that of quasi-symmetry, in which pairs that never met have their own parameters.
    def random_member(self) -> Floats:
        noise, member = generic().standard_normal(self.observed.shape), np.empty(self.mean.size)
        member[self._by_player] = noise + noise.T + noise.diagonal()
        return member

    def holds(self, member: Floats) -> bool:
        square = member[self._by_player]
        log_odds = square - square.T
        return bool(np.abs(log_odds - log_odds[:, :1] - log_odds[0]).max() < 1e-6)

    def rank_on(self, small: Self) -> int:
        from scipy.sparse.csgraph import connected_components

        face = small.face[self.cell_order(small)][self._by_player]
        # Only a pair that either can win ties two abilities together.
        n_groups, _ = connected_components(face & face.T, directed=False)
        return int(np.count_nonzero(np.triu(face | face.T)) + len(face) - n_groups)

    @cached_property
    def full_rank(self) -> int:
        n_players = self.observed.shape[0]
        return n_players * (n_players + 1) // 2 + n_players - 1

    @cached_property
    def design(self) -> DirectDesign:
        """The design on the facial set, whose size is not that of `full_rank`."""
        return self.space.on(self.face)

    @cached_property
    def null_deviance(self) -> float:
        """G² of equal abilities."""
        contests = sums_by(self.pairs, self.counts, self.null_df + 1)
        return poisson_deviance(self.counts, contests[self.pairs] / 2)

    @property
    def null_df(self) -> int:
        return int(self.pairs.max())

    def is_undescribed(self, cells: Integers) -> Mask:
        return self.pairs[cells] == 0

    def labels(self) -> list[TermLabels]:
        return super().labels()[-1:]

    def reported(self, parameters: Parameters) -> Parameters:
        block = self.standardised.layout.blocks[-1]

        def abilities(matrix: Floats) -> Floats:
            return block.listing() @ matrix[-block.n_columns :]

        return parameters.mapped(abilities)

    def unreduced(self, parameters: Parameters) -> Parameters:
        return self.reported(parameters)

    @property
    def references(self) -> dict[str, str]:
        return {ABILITY: self.levels[self._roles[0]][self.reference]}

    @property
    def description(self) -> Description:
        return Description("Bradley–Terry model (quasi-symmetry)", super().description.fields)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        (winner, loser), n_players = self._roles, self.observed.shape[0]
        notes = [
            *self.origin.notes,
            "The diagonal is empty, so the coefficients are abilities: the log odds that A is the "
            f"{winner} and B the {loser}, and not the reverse, are A's ability less B's.",
        ]
        if n_unmet := n_players * (n_players - 1) // 2 - self.null_df:
            notes.append(f"Not counted in df: {counted(n_unmet, 'pair')} that never met.")
        if (~self.face & (self.pairs > 0)).any():
            notes.append(self._boundary_note())
        if self.is_testable and self.df:
            notes += small_counts_notes(self.counts, self.mean)
        return tuple(notes)

    def _boundary_note(self) -> str:
        found = []
        for name, verb in zip(self._roles, ("won", "lost"), strict=True):
            totals = self.observed.margin(name).array
            if len(players := np.array(self.levels[name])[totals == 0]):
                found.append(f"{listing(players, most=6)} never {verb}")
        return (
            f"{'; '.join(found) or 'Some group of players never lost to the others'}, so some "
            "differences of ability are infinite, and those contests are not counted in df. If "
            "that is true of the reference, choose another with reference=."
        )
