"""Targets as arrays over the data's levels, checked against each other and against the seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.errors import LoglinError, suggestion
from loglin.core.labels import level_position
from loglin.core.records import Records
from loglin.core.table import Table
from loglin.core.words import amount, cell_name
from loglin.io.columns.factor import MISSING_LEVEL

Bounds = tuple[float, float]
_ROUNDING = 1e-9
# Published proportions are rounded, so their sum may miss 1 by this much; but not by more.
_ROUNDED_SHARES, _FAULTY_SHARES = 0.0201, 0.2


@dataclass(frozen=True)
class Margin:
    """One margin to rake to. `is_share` says that its target was given as proportions."""

    target: Table
    before: Floats
    """The seed's margin."""
    is_share: bool

    @property
    def name(self) -> str:
        return ":".join(self.target.variables)

    def cell(self, at: int) -> str:
        return cell_name(self.target.labels_at(at))

    def scaled_to(self, total: float) -> "Margin":
        scaled = self.target.array * total / self.target.total
        return replace(self, target=self.target.with_values(scaled))


def margin_of(target: Records, seed: Table, is_exempt: Mask, rescale: bool) -> Margin:
    """Lay a target over the cells of the seed's margin. Exempt cells keep their share."""
    assert target.counts is not None
    positions = np.array([_positions(target, name, labels) for name, labels in seed.levels.items()])
    is_known = (positions >= 0).all(axis=0)
    cells = np.ravel_multi_index(tuple(positions[:, is_known]), seed.shape)
    values = sums_by(cells, target.counts[is_known], seed.array.size).reshape(seed.shape)
    is_given = sums_by(cells, None, seed.array.size).reshape(seed.shape) > 0
    if len(lacking := np.flatnonzero(~is_given & ~is_exempt & (seed.array > 0))):
        cell = cell_name(seed.labels_at(int(lacking[0])))
        raise LoglinError(f"The data have {cell}, but the targets do not. Give it one, even if 0.")
    name, total = ":".join(seed.variables), float(values.sum())
    if not total:
        raise LoglinError(f"The targets for {name} are all 0. Give them a positive total.")
    if _ROUNDED_SHARES <= abs(total - 1) < _FAULTY_SHARES and not rescale:
        raise LoglinError(
            f"The targets for {name} look like proportions, but sum to "
            f"{total:.4g}. Correct them, or give rescale=True."
        )
    if is_exempt.any():
        exempt = seed.array * is_exempt / seed.total
        values = values * (1 - exempt.sum()) + total * exempt
    return Margin(seed.with_values(values), seed.array, abs(total - 1) < _FAULTY_SHARES)


def _positions(target: Records, name: str, levels: Sequence[str]) -> Integers:
    """Each target's position among the data's levels; −1 for a target of 0 that they lack."""
    known, lookup = {label: at for at, label in enumerate(levels)}, []
    for label, total in zip(target.levels[name], target.margin(name).array, strict=True):
        try:
            lookup.append(known[label] if label in known else level_position(name, levels, label))
        except LoglinError:
            if total:
                raise LoglinError(
                    f"The target for {name}={label} is {amount(total)}, but no record has that "
                    f"level. {suggestion(label, levels, 'levels')} If it is real, merge it."
                ) from None
            lookup.append(-1)
    return np.array(lookup, np.intp)[target.codes[name]]


def reconciled(
    margins: Sequence[Margin], seed_total: float, rescale: bool
) -> tuple[list[Margin], list[str]]:
    """Scale all margins to one total, with notes. If all are shares, it is the seed's total."""
    totals = [margin for margin in margins if not margin.is_share]
    total, notes = totals[0].target.total if totals else seed_total, []
    for margin in totals:
        if abs(margin.target.total - total) <= _ROUNDING * total:
            continue
        conflict = (
            f"{totals[0].name} sum to {total:.12g}, but those for {margin.name} to "
            f"{margin.target.total:.12g}"
        )
        if not rescale:
            raise LoglinError(
                f"The targets for {conflict}. Correct them, or give rescale=True to scale all to "
                "the first."
            )
        notes.append(f"The targets for {conflict}; they are scaled to the first.")
    if shares := ", ".join(margin.name for margin in margins if margin.is_share):
        notes.append(f"Taken as proportions of {amount(total)}: the targets for {shares}.")
    scaled = [margin.scaled_to(total) for margin in margins]
    for first, second in combinations(scaled, 2):
        _require_agreement(first, second)
    return scaled, notes


def _require_agreement(first: Margin, second: Margin) -> None:
    shared = [name for name in first.target.variables if name in second.target.variables]
    one, other = first.target.margin(*shared), second.target.margin(*shared)
    gaps = np.abs(one.array - other.array)
    if gaps.max() > _ROUNDING * one.total:
        at = int(gaps.argmax())
        remedy = "Make them agree, or leave one out."
        levels = [*first.target.levels.values(), *second.target.levels.values()]
        if any(MISSING_LEVEL in labels for labels in levels):
            remedy = 'Those totals include the incomplete records: try incomplete="drop".'
        elif first.is_share or second.is_share:
            remedy = f"Rounded proportions can disagree like this. {remedy}"
        raise LoglinError(
            f"The targets for {first.name} give {cell_name(one.labels_at(at))} a total of "
            f"{one.array.flat[at]:.12g}, but those for {second.name} give it "
            f"{other.array.flat[at]:.12g}. {remedy}"
        )


def require_feasible(margin: Margin, bounds: Bounds | None) -> None:
    """Refuse a target that the seed cannot meet within the bounds, whatever the other targets."""
    scale = margin.target.total / margin.before.sum()
    if bounds and not bounds[0] * (1 - _ROUNDING) <= scale <= bounds[1] * (1 + _ROUNDING):
        raise LoglinError(
            "The bounds are multiples of the starting weights, and the targets' total is "
            f"{scale:.4g} times theirs. Multiply the bounds by that, or give the targets as "
            "proportions."
        )
    target, before = margin.target.array, margin.before
    if len(empty := np.flatnonzero((target > 0) & (before == 0))):
        at = int(empty[0])
        raise LoglinError(
            f"The target for {margin.cell(at)} is {amount(target.flat[at])}, but there are no "
            "records there, or only zeros. Merge it with another level."
        )
    if bounds is None:
        return
    low, high = bounds[0], min(bounds[1], 1e100)
    outside = (target < low * before * (1 - _ROUNDING)) | (target > high * before * (1 + _ROUNDING))
    if outside.any():
        at = int(outside.argmax())
        raise LoglinError(
            f"The target for {margin.cell(at)} needs its weights multiplied by "
            f"{target.flat[at] / before.flat[at]:.4g} on average, outside the bounds {low:g} to "
            f"{high:g}. Widen them."
        )
