"""What a conditional logit needs of its rows and its options."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor, Grouping, on_rows
from loglin.core.words import counted
from loglin.families.base import Family
from loglin.formula.regression import Terms
from loglin.models.regression.sample import RowReader, Sample


def informative_rows(
    reader: RowReader, terms: Terms, family: Family, response: Floats | Factor, kept: Mask
) -> Mask:
    """The kept rows whose set has both outcomes. The notes then count the others."""
    if family.most_outcomes != 2:
        raise LoglinError(
            f"A {family.name} model cannot absorb factors. Move them before the |, in C()."
        )
    if len(terms.absorbed) > 1:
        raise LoglinError(
            "A logit can absorb one factor, the matched sets. Move the others before the |, in "
            "C(), or join them with : if each combination is a set."
        )
    sets = Grouping.of({name: on_rows(reader.factor(name), kept)[0] for name in terms.absorbed[0]})
    if isinstance(response, Factor):
        has_both = _varies(response.codes[kept], sets)
    else:
        has_both = np.all([sums_by(sets.codes, own[kept], sets.size) for own in response], axis=0)
    if not has_both.any():
        raise LoglinError(
            f"No level of {sets.name} has both a case and a control, so there is nothing to "
            "compare. After the |, name the column that a case shares with its controls."
        )
    informative = kept.copy()
    informative[kept] = has_both[sets.codes]
    if not has_both.all():
        n_rows = counted(int((kept & ~informative).sum()), "row")
        reader.notes.append(
            f"Left out for having only one outcome, and so no information: "
            f"{int((~has_both).sum()):,} of {sets.size:,} sets ({n_rows})."
        )
    return informative


def require_matched(sample: Sample, options: Mapping[str, Any]) -> None:
    """Refuse what has no meaning, or no one meaning, in a conditional logit."""
    [sets] = sample.absorbed
    for option in ("survey", "hac"):
        if options.get(option) is not None:
            raise LoglinError(
                f"A conditional logit takes no {option}=. Give cluster= for groups of sets, or "
                f"move {sets.name} before the |, in C(), if its levels are large."
            )
    if sample.is_amount:
        raise LoglinError(
            f"A conditional logit counts cases, and {sample.response} is not whole. "
            "Give the number of cases in each row."
        )
    weights = sample.frequency
    if weights is not None and (weights > 1).any() and not _varies(weights, sets).any():
        raise LoglinError(
            f"{sample.weights_column} is the same throughout each set, so it could count sets or "
            "their members. If it counts sets, repeat each under a label of its own. If it counts "
            "members, give the cases as the response and all members as trials=."
        )
    for clusters in sample.clusterings:
        if _varies(clusters.codes, sets).any():
            raise LoglinError(
                f"{clusters.name} varies within a level of {sets.name}. A conditional logit's "
                "clusters must hold whole sets: give such a column, or robust=True."
            )


def clusterings_of(sample: Sample, is_robust: bool) -> Sequence[Grouping]:
    """The rows of a set depend on each other, so the sets are the units of robust errors."""
    if sample.clusterings or not is_robust:
        return sample.clusterings
    if sample.absorbed[0].size < 2:
        raise LoglinError("Robust errors need at least two sets. Leave out robust=True.")
    return sample.absorbed


def _varies(values: Floats | Integers, sets: Grouping) -> Mask:
    """Whether each set has several of the values."""
    one = np.empty(sets.size, values.dtype)
    one[sets.codes] = values
    return np.bincount(sets.codes[values != one[sets.codes]], minlength=sets.size) > 0
