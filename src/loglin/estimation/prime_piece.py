"""A part of a model that no complete separator splits, and whose table is too large to build."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Axes, Floats
from loglin.core.errors import LoglinError
from loglin.core.memory import has_room
from loglin.core.records import Records
from loglin.core.words import amount, listing
from loglin.design.coding import Coding, hierarchical_labels, treatment_to_sum
from loglin.design.linear import Cholesky
from loglin.estimation.cells import WORKING_COPIES
from loglin.estimation.parameters import MAX_COVARIANCE_ORDER, Effects, Parameters
from loglin.estimation.table_effects import summed_contrasts
from loglin.formula.graph import graph_of, perfect_sequence, triangulated
from loglin.formula.model import Model
from loglin.solvers.junction_fit import fit_on_tree, information, is_surely_interior
from loglin.solvers.junction_tree import Distribution, Tree

MAX_CLIQUE_CELLS = 2**28


def junction_tree(model: Model, records: Records) -> Tree:
    """Over the model's variables, in its order. Refuses a clique that is too large."""
    names = model.variables
    position = {name: at for at, name in enumerate(names)}
    graph = graph_of(range(len(names)), [[position[n] for n in g] for g in model.generators])
    sequence = perfect_sequence(graph) or perfect_sequence(triangulated(graph)) or []
    tree = Tree(
        tuple(len(records.levels[n]) for n in names), [tuple(sorted(c)) for c, _ in sequence]
    )
    sizes = [math.prod(tree.sizes(clique)) for clique in tree.cliques]
    if max(sizes) > MAX_CLIQUE_CELLS or not has_room(WORKING_COPIES * max(sizes) + sum(sizes)):
        clique = [names[at] for at in tree.cliques[sizes.index(max(sizes))]]
        raise LoglinError(
            f"The model's graph is too densely connected. It needs the joint table of the clique "
            f"{listing(clique, most=8)}, which has {amount(max(sizes))} cells: too large for "
            "memory. "
            "Drop some terms among those variables."
        )
    return tree


@dataclass(frozen=True, eq=False)
class PrimePiece:
    """It answers as a dense estimate of the piece would."""

    model: Model
    records: Records
    coding: Coding
    distribution: Distribution
    log_factors: Sequence[Floats]
    """For each generator. They add up to the log of the fit over a uniform table."""
    targets: Sequence[Floats]

    @classmethod
    def fit(cls, model: Model, records: Records, tree: Tree, coding: Coding) -> "PrimePiece":
        targets = [records.margin(*generator).array for generator in model.generators]
        distribution, logs = fit_on_tree(tree, _axes(model, model.generators), targets)
        return cls(model, records, coding, distribution, logs, targets)

    @cached_property
    def mle_exists(self) -> bool | None:
        if not all(target.all() for target in self.targets):
            return False
        if is_surely_interior(self.distribution):
            return True
        names = self.model.variables
        cliques = (
            self.records.margin(*(names[v] for v in c)) for c in self.distribution.tree.cliques
        )
        return all(clique.array.all() for clique in cliques) or None

    @cached_property
    def rank(self) -> int:
        if self.mle_exists is False:
            return self.rank_under(self.distribution)
        return self.model.n_params(self.records.levels)

    def rank_under(self, distribution: Distribution) -> int:
        """On the cells where a distribution over the same tree is positive."""
        return len(Cholesky(self._information(distribution)).kept)

    def _information(self, distribution: Distribution) -> Floats:
        if (order := self.model.n_params(self.records.levels)) > MAX_COVARIANCE_ORDER:
            raise LoglinError(
                f"This needs the covariance of {order:,} parameters that cycles of the graph tie "
                f"together, and the limit is {MAX_COVARIANCE_ORDER:,}. Fit a smaller model."
            )
        return information(distribution, _axes(self.model, self.model.terms))

    def _coded(self, logs: Sequence[Floats], coding: Coding) -> Floats:
        labels = hierarchical_labels(self.model.terms, self.records.levels, coding)
        beta = summed_contrasts(zip(self.model.generators, logs, strict=True), labels, coding)
        beta[0] += math.log(self.records.total) - math.log(math.prod(self.distribution.tree.shape))
        return beta

    @cached_property
    def _parameters(self) -> Parameters:
        gram = self._information(self.distribution)
        factor = Cholesky(gram)
        beta = self._coded(self.log_factors, "treatment")
        parameters = Parameters.at(beta, factor.root, factor.null_space(gram))
        if self.coding == "treatment":
            return parameters
        return parameters.mapped(
            lambda m: treatment_to_sum(m, self.model.terms, self.records.levels)
        )

    @cached_property
    def effects(self) -> Effects:
        logs = [
            np.where(t > 0, f, -np.inf) for t, f in zip(self.targets, self.log_factors, strict=True)
        ]
        with np.errstate(invalid="ignore"):
            limits = self._coded(logs, self.coding)
        estimate = np.where(np.isinf(limits), limits, self._parameters.estimate)
        labels = hierarchical_labels(self.model.terms, self.records.levels, self.coding)
        return Effects(labels, estimate, self._parameters.std_error)

    def covariance(self) -> Floats:
        return self._parameters.covariance


def _axes(model: Model, terms: Sequence[Sequence[str]]) -> list[Axes]:
    position = {name: at for at, name in enumerate(model.variables)}
    return [tuple(position[name] for name in term) for term in terms]
