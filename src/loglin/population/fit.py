"""A model fitted to the cells that were seen, and the hidden counts that it implies."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import chi2_tail
from loglin.core.table import Table
from loglin.formula.model import Model
from loglin.models.table.cells import Cells
from loglin.models.table.hierarchical import fit_hierarchical
from loglin.population.lists import Lists
from loglin.population.stratified import StratifiedTable


@dataclass(frozen=True, eq=False)
class ListsFit:
    model: Model
    lists: Lists
    table: StratifiedTable
    log_means: Floats
    deviance: float

    @classmethod
    def of(cls, model: Model, lists: Lists) -> "ListsFit":
        table = StratifiedTable.of(model, lists)
        log_means, losses = table.fit()
        return cls(model, lists, table, log_means, max(2 * float(losses.sum()), 0))

    @property
    def aic(self) -> float:
        return self._penalised(2)

    @property
    def bic(self) -> float:
        return self._penalised(math.log(self.lists.cells.observed.total))

    def _penalised(self, penalty: float) -> float:
        cells = self.lists.cells
        n_params = self.model.n_params(cells.observed.levels)
        return self.deviance - 2 * cells.saturated_loglik + penalty * n_params

    @property
    def p_value(self) -> float:
        return chi2_tail(self.deviance, self.df)

    @property
    def df(self) -> int:
        return self._hidden_and_df[1]

    @property
    def hidden(self) -> Floats:
        """For each stratum: infinite, or NaN, where the data give no finite or no single answer."""
        return self._hidden_and_df[0]

    @cached_property
    def _hidden_and_df(self) -> tuple[Floats, int]:
        """Only where zero counts may empty some cells is the general solver asked."""
        table, cells = self.table, self.lists.cells
        hidden = np.empty(self.lists.n_strata)
        hidden[table.strata] = np.exp(table.hidden(self.log_means))
        df = cells.n_possible - self.model.n_params(cells.observed.levels)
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
