"""A regression with random intercepts, in words."""

from dataclasses import replace
from typing import TYPE_CHECKING

from loglin.core.distributions import chi2_tail
from loglin.core.notes import Kind, Note
from loglin.core.words import listing
from loglin.models.fitted import Description
from loglin.models.regression.description import OVERDISPERSED, described, notes_of

if TYPE_CHECKING:
    from loglin.models.mixed.fit import MixedFit

# With fewer groups, or fewer binary trials in each, a standard deviation is noticeably too small.
_FEW_GROUPS, _FEW_TRIALS = 5, 5


def mixed_description(fit: "MixedFit") -> Description:
    plain = described(fit)
    return replace(plain, title=f"{plain.title} with random intercepts")


def mixed_notes(fit: "MixedFit") -> tuple[str, ...]:
    notes = [
        *notes_of(fit),
        "G², AIC and BIC are of the likelihood over all groups, by Laplace's approximation, with "
        "one parameter for each standard deviation. X², fitted values and residuals are given "
        "each group's own effect.",
    ]
    for name, sd in fit.group_sd.items():
        if not sd:
            notes.append(
                f"The groups of {name} differ no more than the rest of the model explains, so "
                f"their standard deviation is 0, and the estimates are those without (1 | {name})."
            )
    if few := [own.name for own in fit.groupings if own.size < _FEW_GROUPS]:
        notes.append(
            f"With under {_FEW_GROUPS} groups of {listing(few)}, a standard deviation is poorly "
            "known and tends to be too small. Consider a fixed factor, in C()."
        )
    most_groups = max((own.size for own in fit.groupings if fit.group_sd[own.name]), default=0)
    if fit.outcomes and fit.sample_size < _FEW_TRIALS * most_groups:
        notes.append(
            f"With under {_FEW_TRIALS} trials in a group, Laplace's approximation is rough, and a "
            "standard deviation can be well off."
        )
    # The groups' effects use up more than their df, so this errs towards silence.
    if fit.has_dispersion and fit.family.has_fixed_variance and fit.df > 0:
        excess = fit.pearson / fit.df
        if excess > OVERDISPERSED and chi2_tail(fit.pearson, fit.df) < 0.05:
            remedy = "a random intercept for each row" if fit.outcomes else 'family="negbin"'
            wording = (
                f"The counts are overdispersed within groups: X²/df is {excess:,.2f}, so these "
                f"errors may be too small. Look for a missing term, or use {remedy}."
            )
            notes.append(Note(wording, Kind.OVERDISPERSED, dispersion=excess))
    return tuple(notes)
