"""A model fitted to the cells that were seen, and the hidden counts that it implies."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.table import Table
from loglin.formula.model import Model
from loglin.models.table.cells import Cells
from loglin.models.table.hierarchical import fit_hierarchical
from loglin.population.lists import Lists
from loglin.population.stratified import StratifiedTable


class ListsFit:
    """A hierarchical model fitted to the people who are on at least one list."""

    def __init__(self, model: Model, lists: Lists) -> None:
        self.model, self.lists, self.table = model, lists, StratifiedTable.of(model, lists)
        self.log_means, losses = self.table.fit()
        self.deviance = max(2 * float(losses.sum()), 0)
        self.seen = lists.cells.observed.total
        self.n_params = model.n_params(lists.cells.observed.levels)
        misfit = self.deviance - 2 * lists.cells.saturated_loglik
        self.aic = misfit + 2 * self.n_params
        self.bic = misfit + math.log(self.seen) * self.n_params

    @property
    def size(self) -> float:
        """The estimated number of people, seen and unseen."""
        return math.inf if np.isposinf(self.hidden).any() else self.seen + float(self.hidden.sum())

    @property
    def df(self) -> int:
        return self._hidden_and_df[1]

    @property
    def hidden(self) -> Floats:
        """The unseen in each stratum: infinite, or NaN, without a finite or a single answer."""
        return self._hidden_and_df[0]

    @cached_property
    def _hidden_and_df(self) -> tuple[Floats, int]:
        """The hidden counts and the df. The general solver is needed only near the boundary."""
        table, cells = self.table, self.lists.cells
        hidden = np.empty(self.lists.n_strata)
        hidden[table.strata] = np.exp(table.hidden(self.log_means))
        df = cells.n_possible - self.n_params
        # The estimate exists if the positive counts alone determine every parameter.
        positive = (table.counts > 0)[..., None]
        local, shared = positive * table.local, positive * table.shared
        is_doubtful = np.linalg.matrix_rank(local) < local.shape[-1]
        if table.is_separable:
            df_each = df // len(table.counts)
            for block in np.flatnonzero(is_doubtful).tolist():
                found, own_df = _on_boundary(table.local_model, self._cells_of(block))
                hidden[table.strata[block]] = found
                df += own_df - df_each
        else:
            left = (shared - local @ (np.linalg.pinv(local) @ shared)).reshape(positive.size, -1)
            if is_doubtful.any() or np.linalg.matrix_rank(left, tol=1e-8) < left.shape[1]:
                hidden, df = _on_boundary(self.model, cells)
        return np.where(self.lists.seen > 0, hidden, 0), df

    def _cells_of(self, block: int) -> Cells:
        levels = {name: self.lists.cells.observed.levels[name] for name in self.table.variables}
        shape = tuple(map(len, levels.values()))
        seed = np.ones(shape)
        seed.flat[: self.table.strata.shape[1]] = 0
        observed = Table.wrap(self.table.counts[block].reshape(shape), levels)
        return replace(self.lists.cells, observed=observed, seed=seed)


def _on_boundary(model: Model, cells: Cells) -> tuple[Floats, int]:
    """The hidden counts and the degrees of freedom, where some cells may be fitted as 0."""
    at = np.flatnonzero(~cells.possible)
    if not cells.observed.array.any():
        return np.zeros(len(at)), 0
    fit = fit_hierarchical(model, cells)
    return np.exp(fit.parameters.mapped(fit.design_rows(at).__matmul__).estimate), int(fit.df)
