"""A population estimate, by stratum and under other models."""

import math
from functools import cached_property

from loglin.core.distributions import chi2_tail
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
_CAUTION = (
    "Every model assumes that the unseen follow the pattern of the seen, which no data can check."
)


class PopulationEstimate:
    """A fit to the lists, with its interval and the rival models, each found on first use."""

    def __init__(self, model: Model, lists: Lists, level: float) -> None:
        lists.cells.origin.require_likelihood("Capture-recapture", "Give unweighted lists.")
        if not model.is_hierarchical:
            raise LoglinError("A population model is hierarchical. Leave out terms such as diag().")
        if model.includes(lists.names):
            raise LoglinError(
                f"The term {':'.join(lists.names)} cannot be estimated without the hidden cell, so "
                "this model does not identify the population. Leave that term out."
            )
        self.lists, self.fit, self.level = lists, ListsFit(model, lists), level

    @cached_property
    def interval(self) -> tuple[float, float]:
        return interval(self.fit, self.level)

    @property
    def notes(self) -> list[str]:
        notes = list(self.lists.cells.origin.notes)
        if self.fit.size == math.inf:
            notes.append(
                "No finite estimate exists: the lists overlap too little for this model. Only "
                "the lower limit is informative."
            )
        elif math.isnan(self.fit.size):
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
        elif chi2_tail(self.fit.deviance, self.fit.df) < 0.05:
            notes.append("The model fits badly (p < 0.05), so its estimate should not be trusted.")
        return notes

    @cached_property
    def findings(self) -> Findings:
        low, high = (decimal(limit, 0) for limit in self.interval)
        limits = f", with a {100 * self.level:g}% profile-likelihood interval of {low} to {high}"
        size = f"is estimated at {decimal(self.fit.size, 0)}{limits}"
        if math.isnan(self.fit.size):
            size = "is not identified"
        elif math.isinf(self.fit.size):
            size = f"has no finite estimate{limits}"
        lead = (
            f"{amount(self.fit.seen)} are on {listing(self.lists.names, 'or', 8)}. "
            f"Under {self.fit.model.formula}, the population {size}."
        )
        rows, n_tried = self._candidates()
        is_cut = len(rows) < n_tried
        which = f"The best {len(rows)} of {n_tried} models" if is_cut else "The candidate models"
        shown = [{**row, "model": self._short_name(row["model"])} for row in rows]
        parts = {"models": Part("Population size", rows, shown, f"{lead} {which}, by AIC:")}
        if self.lists.strata:
            parts["strata"] = Part("By stratum", self._strata())
        values = {
            "model": self.fit.model.formula,
            "observed": self.fit.seen,
            "estimate": self.fit.size,
            "interval": self.interval,
        }
        return Findings(parts, [*self.notes, _CAUTION], values, self.level, places=0)

    def _short_name(self, formula: str) -> str:
        """A formula that names the strata once, if every term is crossed with them."""
        model, strata = Model(formula), self.lists.strata
        if not strata or not all(set(strata) < set(term) for term in model.generators):
            return formula
        within = Model.assemble(self.lists.names, [set(g) - set(strata) for g in model.generators])
        return "*".join([f"({within.formula})", *map(quoted, strata)])

    def _candidates(self) -> tuple[list[Row], int]:
        models = [model for model in self.lists.candidates() if model != self.fit.model]
        others = sorted((ListsFit(model, self.lists) for model in models), key=lambda fit: fit.aic)
        shown = sorted([self.fit, *others[: _MOST_CANDIDATES - 1]], key=lambda f: round(f.aic, 8))
        rows: list[Row] = []
        with progress("Profiling models", len(shown)) as advance:
            for fit in shown:
                limits = self.interval if fit is self.fit else interval(fit, self.level)
                statistics = {key: getattr(fit, key) for key in ("deviance", "df", "aic", "bic")}
                rows.append({"model": fit.model.formula, **_row(fit.size, *limits), **statistics})
                advance(len(rows))
        return rows, len(models) + 1

    def _strata(self) -> list[Row]:
        rows: list[Row] = []
        for at, (seen, hidden) in enumerate(zip(self.lists.seen, self.fit.hidden, strict=True)):
            labels = self.lists.cells.observed.labels_at(at)
            sizes = {"observed": seen, **_row(seen + hidden, *interval(self.fit, self.level, at))}
            rows.append({name: labels[name] for name in self.lists.strata} | sizes)
        return rows


def _row(estimate: float, low: float, high: float) -> dict[str, float]:
    return {"estimate": estimate, "conf_low": low, "conf_high": high}
