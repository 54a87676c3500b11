"""The rows that a mean averages over, and their weights: the data's, or a standard population's."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio, sums_by
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.labels import level_position
from loglin.core.records import Records, joint_codes
from loglin.core.words import cell_name, listing
from loglin.inference.effects.question import MAX_MEANS, Question
from loglin.io.targets import read_targets
from loglin.models.covariates import Covariate, Values


class Population(NamedTuple):
    weights: Floats
    """Of the rows as they are. With the borrowed strata's, they sum to 1 in each group."""
    borrowed: Sequence[tuple[Values, Floats]] = ()
    """Each stratum that some group has no rows of, with its share in each such group."""
    standardised: Sequence[str] = ()
    notes: Sequence[str] = ()


def population_of(question: Question, standard: Any) -> Population:
    """A standard's stratum is averaged over its rows or, lacking any, over all rows set to it."""
    sizes, groups, n_groups = question.fit.sizes, question.groups, len(question.group_labels)
    if standard is None:
        return Population(ratio(sizes, sums_by(groups, sizes, n_groups)[groups]))
    margins = [*read_targets(standard, tuple(question.fit.covariates), {})]
    names = [name for margin in margins for name in margin.variables]
    taken = [*question.set_names, *question.group_labels[0]]
    for name in names:
        if [*names, *taken].count(name) > 1:
            raise LoglinError(f"{name} is named twice. A standard is of the other predictors.")
    covariates = [question.fit.covariates[name] for name in names]
    shares, strata, examples = _laid_out(margins, covariates)
    if shares.size * n_groups > 100 * MAX_MEANS:
        raise LoglinError(f"The standard has {shares.size:,} strata, too many. Merge levels.")
    if any(own is None for own in strata):
        stratum, sizes = np.zeros_like(groups), np.zeros_like(sizes)
    else:
        stratum = joint_codes([own.codes for own in strata if own], shares.shape, len(sizes))
    cells = groups * shares.size + stratum
    totals = sums_by(cells, sizes, n_groups * shares.size).reshape(n_groups, -1)
    lacking = np.where(totals == 0, shares.ravel(), 0)
    borrowed = [
        (dict(zip(names, values, strict=True)), share)
        for values, share in zip(product(*examples), lacking.T, strict=True)
        if share.any()
    ]
    notes = [f"The standard takes {listing(names)} as independent."] * (len(margins) > 1)
    return Population(sizes * ratio(shares.ravel(), totals).ravel()[cells], borrowed, names, notes)


def _laid_out(
    margins: Sequence[Records], covariates: Sequence[Covariate]
) -> tuple[Floats, list[Factor | None], list[Any]]:
    """The standard's shares; and for each variable the rows' levels, and a value for each level."""
    shares, strata, examples, remaining = np.ones(()), [], [], iter(covariates)
    for margin in margins:
        positions: dict[str, Integers] = {}
        levels = {}
        for name, labels in margin.levels.items():
            own = next(remaining)
            is_band = own.bands is not None and set(labels) & set(own.bands.levels)
            strata.append(own.categories(0) if own.levels or is_band else None)
            levels[name] = strata[-1].levels if strata[-1] else labels
            positions[name] = _positions(margin, name, levels[name])
            examples.append([*map(own.value_of, levels[name])])
        assert margin.counts is not None
        is_known = np.all([at >= 0 for at in positions.values()], axis=0)
        known = {name: at[is_known] for name, at in positions.items()}
        table = Records(levels, known, margin.counts[is_known]).margin(*levels)
        if len(gaps := np.flatnonzero(Records(levels, known).margin(*levels).array == 0)):
            cell = cell_name(table.labels_at(int(gaps[0])))
            raise LoglinError(f"The standard lacks {cell}. Give it a size, even if 0.")
        if not table.total:
            raise LoglinError(f"The standard for {listing(levels)} is all 0. Give it some people.")
        shares = np.multiply.outer(shares, table.array / table.total)
    return shares, strata, examples


def _positions(margin: Records, name: str, levels: Sequence[str]) -> Integers:
    """Each entry's position among the levels; −1 for an empty one that they lack."""
    lookup = []
    for label, size in zip(margin.levels[name], margin.margin(name).array, strict=True):
        try:
            lookup.append(level_position(name, levels, label))
        except LoglinError as unknown:
            if size:
                raise LoglinError(
                    f"The standard has a level that the fit lacks: {unknown}"
                ) from None
            lookup.append(-1)
    return np.array(lookup, np.intp)[margin.codes[name]]
