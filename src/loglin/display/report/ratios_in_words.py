"""The sizes of a fit's strongest effects, or of those in focus, in plain sentences."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import two_sided_tail
from loglin.core.notes import Kind, of_kind
from loglin.core.words import cell_name, decimal, listing, places_apart
from loglin.design.coding import TermLabels
from loglin.display.coefficients import interval_text
from loglin.inference.coefficients import ON_RATIO_SCALE, coefficient_columns, step_of
from loglin.inference.findings import Findings, Row
from loglin.models.fitted import Fitted

_ALPHA = 0.05
_MOST_NAMED = 4


@dataclass(frozen=True)
class _Effect:
    """One coefficient, with its limits."""

    term: TermLabels
    at: int
    logs: Floats
    z: float
    is_clear: bool

    @property
    def labels(self) -> list[str | None]:
        """Its level of each of the term's variables; None for a slope."""
        positions = iter(
            np.unravel_index(self.at, self.term.shape, order="F") if self.term.shape else ()
        )
        return [None if own is None else own[int(next(positions))] for _, own in self.term.parts]


def effects_in_words(
    fit: Fitted, what: str, is_sound: bool, focus: Sequence[TermLabels]
) -> list[str]:
    """A sentence for the strongest coefficient of each term, after those of the terms in focus."""
    terms, columns = fit.effects.terms, coefficient_columns(fit)
    owners = np.repeat(np.arange(len(terms)), [term.size for term in terms])
    is_effect = np.array([term.name not in fit.baselines for term in terms], bool)[owners]
    for note in of_kind(fit.notes, Kind.ALIASED):
        is_effect &= ~note.values["is_arbitrary"]
        if not is_effect.any():
            return ["The predictors are aliased, so the data cannot tell their effects apart."]
    if not is_effect.any():
        return ["The model has no predictor to report."]
    extreme = []
    if (is_infinite := is_effect & np.isinf(fit.effects.estimate)).any():
        names = np.array(fit.effects.names())[is_infinite]
        extreme = [
            f"The data put {listing(names, most=_MOST_NAMED)} at the extreme: a ratio of 0 or "
            "infinity, as for a group without events. Only a one-sided limit can be given, and no "
            "usual test."
        ]
    is_effect &= np.isfinite(columns["p_value"])
    if not is_effect.any() or (extreme and not focus):
        return extreme or ["No effect in the model has a standard error."]
    # A model that fits badly understates its errors, by about the root of X²/df.
    inflation = 1 if is_sound else max(fit.pearson / fit.df, 1) ** 0.5
    is_clear = two_sided_tail(columns["z"] / inflation, fit.t_df) < _ALPHA
    logs, starts = (
        np.column_stack([columns[k] for k in ON_RATIO_SCALE]),
        np.searchsorted(owners, owners),
    )
    effects = [
        _Effect(terms[owners[row]], row - starts[row], logs[row], columns["z"][row], is_clear[row])
        for row in sorted(np.flatnonzero(is_effect), key=lambda row: -abs(columns["z"][row]))
    ]
    return _sentences(fit, what, is_sound, effects, [term.name for term in focus]) + extreme


def _sentences(
    fit: Fitted, what: str, is_sound: bool, effects: Sequence[_Effect], focus: Sequence[str]
) -> list[str]:
    chosen = [effect for effect in effects if effect.term.name in focus][:_MOST_NAMED]
    strongest: dict[str, _Effect] = {}
    for effect in effects:
        if effect.is_clear and effect.term.name not in focus:
            strongest.setdefault(effect.term.name, effect)
    if not chosen and not strongest:
        return [
            f"No single coefficient is clearly related to {what} at the 5% level. That does not "
            "show that none is."
        ]
    sentences: list[str] = []
    unstated = {}
    for effect in (*chosen, *strongest.values()):
        is_wanted = effect.term.name in focus or len(sentences) < _MOST_NAMED
        if is_wanted and (sentence := _stated(fit, what, effect, is_sound)):
            sentences.append(sentence)
        else:
            unstated[effect.term.name] = effect.term.name in focus
    if sentences and len(fit.model.variables) > 1:
        sentences.append("Each such ratio holds the other predictors fixed.")
    if first := [name for name, is_focus in unstated.items() if is_focus]:
        sentences.insert(0, f"No one ratio describes {listing(first)}; see the figures and tables.")
    if rest := [name for name, is_focus in unstated.items() if not is_focus]:
        sentences.append(
            f"Some coefficients of {listing(rest, most=_MOST_NAMED)} differ from 0 (p < 0.05); "
            "the table gives them."
        )
    return sentences


def _stated(fit: Fitted, what: str, effect: _Effect, is_sound: bool) -> str | None:
    """None for a coefficient that means nothing alone, as of a curve."""
    term, held = effect.term, _held(fit, effect.term)
    if held is None or fit.coding.scheme != "treatment":
        return None
    step = 1.0
    changes: list[tuple[str, str]] = []
    for (name, _), label in zip(term.parts, effect.labels, strict=True):
        if label is None:
            change, size = step_of(name)
            step, changes = step * size, [*changes, (f"for each {change}", f"each {change}")]
        else:
            own, base = f"{name}={label}", f"{name}={fit.references[name]}"
            changes.append((f"at {own} as at {base}", f"{own} against {base}"))
    with np.errstate(over="ignore"):
        ratio, interval = _written(*np.exp(step * effect.logs))
    times = f"multiplied by {ratio}" if effect.labels[-1] is None else f"{ratio} times as high"
    subject, verb = f"{what[0].upper()}{what[1:]}", "are" if what.startswith("the odds") else "is"
    if len(changes) > 1:
        assert fit.outcome
        subject, verb = f"The {fit.outcome.ratio_name} for {changes[0][1]}", "is"
    where = f", where {cell_name(held)}" * bool(held) + interval * is_sound
    doubt = "" if effect.is_clear else " That is consistent with no difference."
    return f"{subject} {verb} estimated to be {times} {changes[-1][0]}{where}.{doubt}"


def _held(fit: Fitted, term: TermLabels) -> dict[str, str] | None:
    """The levels of other factors at which a term's coefficient is a ratio, or a ratio of two.

    None if it is neither: a curve's, or one whose column acts through another term too.
    """
    if term.name in fit.lone_terms:
        return {}
    scopes = [dict(other.parts) for other in fit.effects.terms]
    own = {name for name, _ in term.parts}
    larger = {name: labels for scope in scopes if own <= {*scope} for name, labels in scope.items()}
    uses = Counter(
        column for name in {n for scope in scopes for n in scope} for column in _columns(fit, name)
    )
    is_plain = (
        len(own) <= 2
        and term.name not in fit.curved_terms
        and all(
            {name} in map(set, scopes)
            and [uses[column] for column in _columns(fit, name)] == [1]
            and (name in own if labels is None else fit.references.get(name) not in (None, *labels))
            for name, labels in larger.items()
        )
    )
    if not is_plain or len(larger) == 1:
        return None
    return {name: fit.references[name] for name in larger if name not in own}


def _columns(fit: Fitted, name: str) -> list[str]:
    return [
        own for own in fit.model.variables if re.search(rf"(?<!\w){re.escape(own)}(?!\w)", name)
    ]


def odds_ratio_in_words(ratios: Findings) -> list[str]:
    """The ratio of a pair of variables that is furthest from 1 for its error."""
    part = ratios.parts["reference"]
    rows = [row for row in part.rows if 0 < row["conf_low"] < row["conf_high"] < math.inf]
    if not rows:
        return []
    row = max(rows, key=_evidence)
    a, b, *modifiers = (name for name, value in row.items() if isinstance(value, str))
    where = f" at {cell_name({name: row[name] for name in modifiers})}" * bool(modifiers)
    ratio, interval = _written(*(row[name] for name in ON_RATIO_SCALE))
    which = "The odds ratio" if len(part.rows) == 1 else "The clearest odds ratio"
    return [f"{which} of {a} ({row[a]}) and {b} ({row[b]}){where} is {ratio}{interval}."]


def _evidence(row: Row) -> float:
    return abs(math.log(row["estimate"])) / math.log(row["conf_high"] / row["conf_low"])


def _written(ratio: float, low: float, high: float) -> tuple[str, str]:
    # Enough places to tell the ratio from 1 and from 0, and its limits from each other.
    least = max(2, 1 - math.floor(math.log10(min(abs(ratio - 1), ratio, 1) + 1e-6)))
    places = places_apart(low, high, least)
    written = partial(decimal, places=places)
    return written(ratio), f" (95% interval {interval_text(low, high, written)})"
