"""A population estimate, by stratum and under other models."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.system.progress import progress
from loglin.core.words import amount, counted, decimal, listing
from loglin.formula.model import Model
from loglin.formula.parser.tokens import quoted
from loglin.inference.findings import Findings, Part, Row
from loglin.population.fit import ListsFit
from loglin.population.lists import Lists
from loglin.population.size import interval

_MOST_CANDIDATES = 12


@dataclass(frozen=True, eq=False)
class PopulationEstimate:
    lists: Lists
    fit: ListsFit
    level: float

    @classmethod
    def of(cls, model: Model, lists: Lists, level: float) -> "PopulationEstimate":
        lists.cells.origin.require_sample_size()
        if not model.is_hierarchical:
            raise LoglinError("A population model is hierarchical. Leave out score, diag and symm.")
        if model.includes(lists.names):
            raise LoglinError(
                f"The term {':'.join(lists.names)} cannot be estimated without the hidden cell, so "
                "this model does not identify the population. Leave that term out."
            )
        return cls(lists, ListsFit.of(model, lists), level)

    @property
    def hidden(self) -> Floats:
        return self.fit.hidden

    @property
    def seen(self) -> float:
        return self.lists.cells.observed.total

    @property
    def estimate(self) -> float:
        return math.inf if np.isposinf(self.hidden).any() else self.seen + float(self.hidden.sum())

    @cached_property
    def interval(self) -> tuple[float, float]:
        return interval(self.fit, self.level)

    @property
    def notes(self) -> list[str]:
        notes = list(self.lists.cells.origin.notes)
        if self.estimate == math.inf:
            notes.append(
                "No finite estimate exists: the lists overlap too little for this model. Only "
                "the lower limit is informative."
            )
        elif math.isnan(self.estimate):
            notes.append(
                "These data do not identify the population under this model: some overlaps that "
                "it needs are empty. Try fewer terms."
            )
        if n_empty := int((self.lists.seen == 0).sum()):
            notes.append(
                f"Nobody was seen in {counted(n_empty, 'stratum', 'strata')}, taken to be empty."
            )
        if not self.fit.df:
            notes.append("The model has no degrees of freedom left, so the data cannot check it.")
        elif self.fit.p_value < 0.05:
            notes.append("The model fits badly (p < 0.05), so its estimate should not be trusted.")
        return notes

    def row(self) -> dict[str, float]:
        return {
            "estimate": self.estimate,
            "conf_low": self.interval[0],
            "conf_high": self.interval[1],
        }

    @cached_property
    def findings(self) -> Findings:
        low, high = (decimal(limit, 0) for limit in self.interval)
        limits = f", with a {100 * self.level:g}% profile-likelihood interval of {low} to {high}"
        size = f"is estimated at {decimal(self.estimate, 0)}{limits}"
        if not math.isfinite(self.estimate):
            size = (
                "is not identified"
                if math.isnan(self.estimate)
                else f"has no finite estimate{limits}"
            )
        lead = (
            f"{amount(self.seen)} are on {listing(self.lists.names, 'or', 8)}. "
            f"Under {self.fit.model.formula}, the population {size}."
        )
        rows, n_tried = self._candidates()
        which = (
            f"The best {len(rows)} of {n_tried} models"
            if len(rows) < n_tried
            else "The candidate models"
        )
        shown = [{**row, "model": self._short_name(row["model"])} for row in rows]
        parts = {"models": Part("Population size", rows, shown, f"{lead} {which}, by AIC:")}
        if self.lists.strata:
            parts["strata"] = Part("By stratum", self._strata())
        caution = (
            "Every model assumes that the unseen follow the pattern of the seen, which no data "
            "can check."
        )
        values = {
            "model": self.fit.model.formula,
            "observed": self.seen,
            "estimate": self.estimate,
            "interval": self.interval,
        }
        return Findings(parts, [*self.notes, caution], values, self.level, places=0)

    def _short_name(self, formula: str) -> str:
        """A formula that names the strata once, if every term is crossed with them."""
        model, strata = Model(formula), self.lists.strata
        if not strata or not all(set(strata) < set(term) for term in model.generators):
            return formula
        within = Model.assemble(self.lists.names, [set(g) - set(strata) for g in model.generators])
        return "*".join([f"({within.formula})", *map(quoted, strata)])

    def _candidates(self) -> tuple[list[Row], int]:
        models = [model for model in self.lists.candidates() if model != self.fit.model]
        others = sorted(
            (self.of(model, self.lists, self.level) for model in models),
            key=lambda other: other.fit.aic,
        )
        shown = sorted(
            [self, *others[: _MOST_CANDIDATES - 1]], key=lambda found: round(found.fit.aic, 8)
        )
        rows: list[Row] = []
        with progress("Profiling models", len(shown)) as advance:
            for found in shown:
                statistics = {
                    name: getattr(found.fit, name) for name in ("deviance", "df", "aic", "bic")
                }
                rows.append({"model": found.fit.model.formula, **found.row(), **statistics})
                advance(len(rows))
        return rows, len(models) + 1

    def _strata(self) -> list[Row]:
        table = self.lists.cells.observed
        rows: list[Row] = []
        for at, (seen, hidden) in enumerate(zip(self.lists.seen, self.hidden, strict=True)):
            labels = table.labels_at(at)
            low, high = interval(self.fit, self.level, at)
            sizes = {
                "observed": seen,
                "estimate": seen + hidden,
                "conf_low": low,
                "conf_high": high,
            }
            rows.append({name: labels[name] for name in self.lists.strata} | sizes)
        return rows
