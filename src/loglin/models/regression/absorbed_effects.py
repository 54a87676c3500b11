"""The effects of absorbed factors, which complete the reported coefficients."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Mask, sums_by
from loglin.core.words import counted, listing
from loglin.design.absorbed.equations import Absorbed
from loglin.design.absorbed.normalisation import Normalisation
from loglin.models.observations import AbsorbedEffects, LevelEffects

if TYPE_CHECKING:
    from loglin.models.regression.fit import RegressionFit


def absorbed_effects(fit: "RegressionFit") -> AbsorbedEffects:
    design, groupings, face = fit.solution.design, fit.sample.absorbed, fit.face
    # The design has the largest factor first, and the result follows the formula.
    written = [set(names) for names in fit.sample.terms.absorbed]
    order = sorted(range(len(groupings)), key=lambda at: written.index(set(groupings[at].parts)))
    groupings = [groupings[at] for at in order]
    normalisation = Normalisation([Absorbed(own.codes, own.size) for own in groupings], face)
    ends = np.cumsum([factor.size for factor in design.factors])

    def normalised(coefficients: Floats) -> Floats:
        coefficients = fit.columns.without_aliases(coefficients, fit.aliasing)
        *effects, slopes = np.split(coefficients, ends)
        constant = (fit.columns.unscale @ slopes)[0]
        return np.vstack(normalisation.applied([effects[at] for at in order], constant))

    has_events = np.concatenate([sums_by(own.codes, fit.counts, own.size) > 0 for own in groupings])
    estimate = np.where(has_events, normalised(fit.solution.beta[:, None])[:, 0], -np.inf)
    is_unbounded = np.zeros(len(estimate), bool)
    if not np.isfinite(fit.effects.estimate[~fit.columns.is_aliased]).all():
        moves = np.abs(normalised(fit.solution.inverse[1])).max(axis=1)
        is_unbounded = has_events & (moves > 1e-6)
        limits = fit.parameters.mapped(lambda matrix: normalised(matrix)[is_unbounded])
        estimate[is_unbounded] = limits.estimate

    free = np.zeros(len(estimate))
    if len(groupings) > 2:
        free = normalised(design.null_effects(face.astype(float), 1))[:, 0]
        free[(np.abs(free) < 1e-5) | ~has_events] = 0
    splits = np.cumsum([own.size for own in groupings])[:-1]
    linked = normalisation.linked_sets(np.split(free, splits))
    factors = []
    parts = groupings, np.split(estimate, splits), linked, np.split(has_events, splits)
    for grouping, values, sets, is_fitted in zip(*parts, strict=True):
        numbers = np.zeros(grouping.size, np.intp)
        numbers[is_fitted] = np.unique(sets[is_fitted], return_inverse=True)[1] + 1
        factors.append(LevelEffects(grouping, values, numbers))
    return AbsorbedEffects(factors, _notes(factors, bool(free.any()), is_unbounded))


def _notes(factors: Sequence[LevelEffects], is_arbitrary: bool, is_unbounded: Mask) -> list[str]:
    first, *others = (own.grouping.name for own in factors)
    notes = [
        "A row's log mean is its levels' effects, plus the coefficients' terms and any offset."
    ]
    if others:
        notes[0] += f" {first} holds the constant, and the first level of {listing(others)} is 0."
    split = [own for own in factors if own.linked_set.max() > 1]
    if split:
        sizes = listing(f"{own.linked_set.max():,} of {own.grouping.name}" for own in split)
        notes.append(
            f"The data link the levels only within sets ({sizes}), and each set has its own 0. "
            "Effects in different sets cannot be compared."
        )
    if is_arbitrary:
        notes.append(
            "Even so the factors overlap, and these effects are one choice of many that give the "
            "same fitted values."
        )
    if n_empty := sum(int((own.linked_set == 0).sum()) for own in factors):
        notes.append(f"Without events, and so at -inf and in no set: {counted(n_empty, 'level')}.")
    if is_unbounded.any():
        n_levels = counted(int(is_unbounded.sum()), "level")
        notes.append(f"Without a finite effect, since a coefficient has none: {n_levels}.")
    return notes
