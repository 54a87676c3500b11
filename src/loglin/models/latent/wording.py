"""A fit with latent variables or unanswered questions, in words."""

import math
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.labels import n_cells
from loglin.core.words import amount, cell_name, counted, decimal, listing, shortened
from loglin.formula.model import Model
from loglin.formula.parser.tokens import quoted
from loglin.models.fitted import Description
from loglin.models.latent.estimation import SAME_PEAK
from loglin.models.latent.specification import Specification
from loglin.models.observations import small_counts_notes
from loglin.models.table.description import data_fields

if TYPE_CHECKING:
    from loglin.models.latent.fit import LatentFit

BETWEEN_CLASSES = (
    "Between numbers of classes the fall in G² is not chi-squared, so it has no p-value. Compare "
    "BIC, or test it with bootstrap= in latent_classes."
)
AT_THE_EDGE = (
    "A structural zero is at the edge of a probability's range, where the rise in G² is not "
    "chi-squared, so it has no p-value."
)
LOSES_IDENTIFICATION = (
    "Where the smaller model leaves more unidentified, the rise in G² is not chi-squared, so it "
    "has no p-value."
)
MISSED_PEAK = "A larger model fits worse, so its search missed the best peak. Give more starts=."
NO_WALD_TEST = "A term without a finite estimate has no Wald test. Compare a fit without it."


def formula(asked: Specification) -> str:
    """The model, with its numbers of classes and its covariates."""
    model, text = asked.model, asked.model.formula
    if len(asked.classes) == 1 and not model.special:
        [name] = asked.classes
        items = [g for g in model.generators if name in g and len(g) > 1]
        if len(items) > 1:
            inner = ("*".join(quoted(other) for other in g if other != name) for g in items)
            rest = Model.assemble(model.variables, [g for g in model.generators if g not in items])
            text = f"{quoted(name)}*({' + '.join(inner)})"
            text += f" + {rest.formula}" * bool(rest.generators)
    details = [f"{name}={size}" for name, size in asked.classes.items()]
    if asked.membership:
        details.append(f"on {' + '.join(asked.membership.names)}")
    return f"{text} ({', '.join(details)})" if details else text


def description(fit: "LatentFit") -> Description:
    asked, model = fit.specification, fit.model
    fields = data_fields(fit, "observation", fit.patterns.levels)
    fields.append(("Model", shortened(fit.formula)))
    items = [name for name in model.variables if name not in fit.latent]
    is_plain = len(fit.latent) == 1 and not model.special and len(items) > 1
    is_plain = is_plain and {*map(frozenset, model.generators)} == {
        frozenset([*fit.latent, name]) for name in items
    }
    if is_plain:
        fields.append(("", f"The items are independent within each class of {fit.latent[0]}."))
    elif len(statements := model.independences()) <= 4:
        fields += [("", f"{shortened(statement)}.") for statement in statements]
    remark = None
    if fit.latent:
        sizes = (f"{n} has {counted(k, 'class', 'classes')}" for n, k in asked.classes.items())
        kind = "Latent class model" if is_plain else "Log-linear model with latent variables"
        title = f"{kind}: {listing(sizes)}"
        remark = "{} of {} reached this fit.".format(
            amount(fit.starts_at_best[0]), counted(fit.starts_at_best[1], "start")
        )
        if not math.isnan(fit.entropy):
            remark += f" Entropy is {decimal(fit.entropy)}, where 1 puts each record in one class."
    else:
        title = "Log-linear model of incomplete records"
    return Description(title, fields, remark)


def notes(fit: "LatentFit") -> tuple[str, ...]:
    found = [*fit.design.notes, *fit.origin.notes]
    if not fit.patterns.is_complete:
        masks, _, totals = fit.patterns.answered
        found.append(
            f"Used {counted(totals[~masks.all(axis=1)].sum(), 'incomplete record')}, as missing at "
            "random: whether an answer is missing may depend on the answers given, but not on "
            "itself. The data cannot show whether that holds."
        )
    if skips := fit.patterns.skips:
        levels = fit.patterns.levels
        named = (f"{item} where {name}={levels[name][level]}" for name, level, item in skips)
        found.append(
            f"No record answers {listing(named, 'or', most=4)}, so only the model speaks for those "
            "answers. If a question does not apply to some records, fit them apart with where=."
        )
    if groups := fit.specification.own_groups:
        found.append(
            f"The classes of each level of {listing(groups)} are its own. They share a number "
            "with those whose answers are most alike."
        )
    if zeros := fit.specification.zeros:
        cells = listing((f"({cell_name(zero)})" for zero in zeros), most=6)
        found.append(f"Structural zeros: {cells}.")
    found += [*_search(fit), *_identification(fit), *_boundary(fit), *_test_of_fit(fit)]
    return (*found, *fit.columns.notes())


def _search(fit: "LatentFit") -> list[str]:
    found, peak, (n_best, n_starts) = [], fit.estimate.peak, fit.starts_at_best
    if not peak.has_converged:
        found.append(
            "The search stopped short of a peak, so the estimates and their errors are rough. "
            "That is usual for more classes than the data hold."
        )
    rivals = fit.estimate.logliks[fit.estimate.logliks <= peak.loglik - SAME_PEAK]
    if len(rivals) and not fit.latent:
        found.append(
            f"The likelihood has several peaks: {n_best} of {n_starts} starts reached this."
        )
    if n_best < 3 and (len(rivals) or math.prod(fit.specification.classes.values()) > 1):
        found.append(
            f"Only {counted(n_best, 'start')} reached this fit, so a better one may exist. Give "
            "more as starts=."
        )
    return found


def _identification(fit: "LatentFit") -> list[str]:
    peak, left = fit.estimate.peak, "What the data leave open is NaN, shown as a dash."
    if peak.is_separated:
        return [f"A covariate separates the classes, so its slope has no finite estimate. {left}"]
    if fit.n_unidentified:
        remedy = "Use fewer classes, more items, or restrictions."
        return [
            f"The model is not identified: the data determine {fit.n_params:,} of its "
            f"{fit.n_params + fit.n_unidentified:,} parameters, and df counts those. {left} "
            + (remedy if fit.latent else "No record answers all the variables of some term.")
        ]
    if peak.flat.size:
        return [f"Other estimates fit these data as well, as when two classes coincide. {left}"]
    return []


def _boundary(fit: "LatentFit") -> list[str]:
    if not fit.emptied.any():
        return []
    margins = fit.design.empty_margins(fit.emptied, fit.estimate.peak.offset > -np.inf)
    named = listing((f"({cell_name(labels)})" for labels in margins), most=6)
    return [
        f"The estimate lies on the boundary, with a probability of exactly 0 for {named}. Such a "
        "probability, or one of 1, has no error, and the other errors take it as known."
    ]


def _test_of_fit(fit: "LatentFit") -> list[str]:
    size = n_cells(fit.patterns.levels)
    instead = "Compare models by AIC and BIC."
    if fit.specification.membership:
        return [f"With covariates there is no table to test against, so no G² or X². {instead}"]
    if math.isnan(fit.deviance):
        return [
            f"The saturated table of {amount(size)} cells is too large to estimate from incomplete "
            f"records, so there is no G², X² or test of how answers are missing. {instead}"
        ]
    if not fit.saturated.has_known_rank(fit.n_positive):
        return [
            f"With those answers unseen, df is an upper bound, and G² has no p-value. {instead}"
        ]
    if not fit.is_testable:
        return [
            f"With {counted(fit.sample_size, 'record')} in {counted(size, 'cell')}, the table is "
            f"too sparse for G² and X² to be chi-squared, so they have no p-value. {instead}"
        ]
    means = fit.sample_size * fit.table.ravel()
    if not fit.df or np.isnan(means).any():
        return []
    return [*small_counts_notes(np.zeros_like(means), means)]
