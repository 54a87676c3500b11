"""What a fit shows, in plain sentences that claim no more than its tests support."""

import math
from collections.abc import Sequence

import numpy as np

from loglin.core.distributions import two_sided_tail
from loglin.core.labels import n_cells
from loglin.core.notes import Kind, of_kind
from loglin.core.words import decimal, listing
from loglin.inference.coefficients import coefficient_columns, exponentiated
from loglin.inference.findings import Findings, Row
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins
from loglin.models.observations import Grouped

_ALPHA = 0.05
_MOST_NAMED = 4
_NOT_CAUSES = "These are associations: the model does not show what causes them."


def findings_in_words(fit: Fitted, edges: Sequence[Row], ratios: Sequence[Findings]) -> list[str]:
    """`edges` are the tests of the model's edges, and `ratios` the odds ratios of the strongest."""
    outcome, fits = fit.outcome, not fit.p_value < _ALPHA
    if outcome and not fit.offering(Margins):
        return _regression_finding(fit, outcome.quantity)
    sentences = [_adequacy(fit, outcome is not None)]
    if outcome:
        return [*sentences, *_strongest_ratios(fit, outcome.quantity, fits), _NOT_CAUSES]
    if supported := [f"{row['a']} with {row['b']}" for row in edges if row["p_value"] < _ALPHA]:
        given = ", allowing for the other variables" if len(fit.model.variables) > 2 else ""
        order = "; strongest evidence first" if len(supported) > 1 else ""
        hedge = "The data show" if fits else "Within this model, the data show"
        sentences.append(
            f"{hedge} an association of {listing(supported, most=_MOST_NAMED)} (p < "
            f"0.05{given}{order})."
        )
    if weak := [f"{row['a']} with {row['b']}" for row in edges if row["p_value"] >= _ALPHA]:
        sentences.append(f"The evidence is weak for {listing(weak, most=_MOST_NAMED)}.")
    for found in ratios:
        if of_kind(found.notes, Kind.REVERSAL):
            a, b = list(found.parts["reference"].rows[0])[:2]
            sentences.append(
                f"The estimated association of {a} with {b} reverses when the other variables are "
                f"ignored (Simpson's paradox). {found.parts['reference'].lead or ''}".strip()
            )
    return sentences + [_NOT_CAUSES] * bool(supported)


def _adequacy(fit: Fitted, has_exposure: bool) -> str:
    if not fit.is_testable:
        return "The model cannot be tested as a whole on these data; the notes say why."
    if fit.df == 0:
        return "The model reproduces the counts exactly, so its fit cannot be tested."
    test = str(fit.test_of_fit)
    if math.isnan(fit.p_value):
        return "The survey's design fixes all that the model leaves out, so there is no test."
    if of_kind(fit.notes, Kind.SMALL_COUNTS):
        test += "; some expected counts are small, so p is rough"
    # A model's name and independences hold only for a complete table of just its variables.
    is_plain = not has_exposure and len(fit.levels) == len(fit.model.variables)
    is_plain = is_plain and fit.null_df + 1 == n_cells(fit.levels)
    claims, name = fit.model.independences(), fit.model.name
    subject = f"the model of {name}" if is_plain and name else "this model"
    if is_plain and len(claims) == 1:
        subject = f"the model that {claims[0]}"
    if fit.p_value < _ALPHA:
        return (
            f"The data do not fit {subject} ({test}). It misplaces "
            f"{100 * fit.dissimilarity:.1f}% of the counts."
        )
    return (
        f"The data are consistent with {subject} ({test}). That does not prove it: a departure "
        "too small for this sample would go unnoticed."
    )


def _regression_finding(fit: Fitted, what: str) -> list[str]:
    is_overdispersed = bool(of_kind(fit.notes, Kind.OVERDISPERSED))
    sentences = _strongest_ratios(fit, what, not is_overdispersed)
    if is_overdispersed:
        sentences.insert(
            0,
            "The counts vary more than this model allows, so its intervals are too narrow and its "
            "p-values too small. Refit as the notes advise before relying on them.",
        )
    if not fit.mle_exists:
        sentences.append(
            "Some fitted values are exactly 0, so not every effect has a finite estimate."
        )
    if grouped := fit.offering(Grouped):
        sentences += [_variation(name, sd, what) for name, sd in grouped.group_sd.items()]
    return [*sentences, _NOT_CAUSES]


def _variation(grouping: str, sd: float, what: str) -> str:
    if not sd:
        return f"The groups of {grouping} differ no more than the rest of the model explains."
    low, high = (decimal(math.exp(side * 1.96 * sd), 2) for side in (-1, 1))
    return (
        f"In an estimated 95% of the groups of {grouping}, {what} would be {low} to {high} times "
        "as high as in a typical one."
    )


def _strongest_ratios(fit: Fitted, what: str, is_sound: bool) -> list[str]:
    """Only a term that no other term involves has an effect that can be stated by itself."""
    terms, columns = fit.effects.terms, exponentiated(coefficient_columns(fit))
    owners = np.repeat(np.arange(len(terms)), [term.size for term in terms])
    is_effect = np.array([term.name not in fit.baselines for term in terms], bool)[owners]
    for note in of_kind(fit.notes, Kind.ALIASED):
        is_effect &= ~note.values["is_arbitrary"]
        if not is_effect.any():
            return ["The predictors are aliased, so the data cannot tell their effects apart."]
    if not is_effect.any():
        return ["The model has no predictor to report."]
    if np.isinf(fit.effects.estimate[is_effect]).any():
        names = np.array(fit.effects.names())[is_effect & np.isinf(fit.effects.estimate)]
        return [
            f"The data put {listing(names, most=_MOST_NAMED)} at the extreme: a ratio of 0 or "
            "infinity, as "
            "for a group without events. Only a one-sided limit can be given, and no usual test."
        ]
    if np.isnan(columns["p_value"][is_effect]).all():
        return ["No effect in the model has a standard error."]
    # A model that fits badly understates its errors, by about the root of X²/df.
    inflation = 1 if is_sound else max(fit.pearson / fit.df, 1) ** 0.5
    clear = np.flatnonzero(
        is_effect & (two_sided_tail(columns["z"] / inflation, fit.t_df) < _ALPHA)
    )
    if not len(clear):
        return [
            f"No single coefficient is clearly related to {what} at the 5% level. That does not "
            "show that none is."
        ]
    alone, names = fit.lone_terms, fit.effects.names()
    sentences: list[str] = []
    involved: dict[str, None] = {}
    for row in sorted(clear.tolist(), key=lambda row: -abs(columns["z"][row])):
        term = terms[owners[row]]
        if term.name not in alone or fit.coding.scheme != "treatment":
            involved[term.name] = None
        elif len(sentences) < _MOST_NAMED and math.isfinite(ratio := columns["estimate"][row]):
            [(name, labels)] = term.parts
            # Enough places to tell the ratio from 1, and from 0.
            places = max(2, 1 - math.floor(math.log10(min(abs(ratio - 1), ratio) + 1e-12)))
            where = (
                f"for each added unit of {name}"
                if labels is None
                else f"at {name}={names[row][len(name) + 1 : -1]} as at "
                f"{name}={fit.references[name]}"
            )
            low, high = (decimal(columns[side][row], places) for side in ("conf_low", "conf_high"))
            interval = f" (95% interval {low} to {high})" if is_sound else ""
            times = (
                f"multiplied by {decimal(ratio, places)}"
                if labels is None
                else f"{decimal(ratio, places)} times as high"
            )
            verb = "are" if what.startswith("the odds") else "is"
            sentences.append(
                f"{what[0].upper()}{what[1:]} {verb} estimated to be {times} {where}{interval}."
            )
    if sentences and len(fit.model.variables) > 1:
        sentences.append("Each such ratio holds the other predictors fixed.")
    if involved:
        sentences.append(
            f"Some coefficients of {listing(involved, most=_MOST_NAMED)} differ from 0 (p < "
            "0.05); the table gives them."
        )
    return sentences
