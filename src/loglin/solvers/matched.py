"""Separation in matched sets, as a facial set of the pairs of a case and a control.

The conditional likelihood rises for ever along a direction that puts no control above a case of its
set. A row's outcome becomes certain unless it is tied, along all such directions, with a row of the
other outcome. All the ties in a set are at one value, so once a tied case and a tied control are
known, the other rows need only be paired with those two.
"""

from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Integers, Mask, generic
from loglin.core.errors import LoglinError
from loglin.design.matched import MatchedDesign
from loglin.design.rows import RowDesign
from loglin.solvers.facial_set import facial_set

_PAIRS_FOR_EACH_ROW = 4
MAX_FURTHER_PAIRS = 2_000_000


class Pairs(NamedTuple):
    """The row of each pair's case, and of its control."""

    cases: Integers
    controls: Integers

    def among(self, rows: Mask) -> Mask:
        return rows[self.cases] & rows[self.controls]


def matched_facial_set(design: MatchedDesign, positive: Mask, possible: Mask) -> Mask:
    """The cells that are not fitted as 0. All are `possible`."""
    outcomes, codes = positive.reshape(2, -1), design.sets.codes
    is_tied = np.logical_and(*outcomes)
    controls, cases = map(np.flatnonzero, outcomes)
    if np.bincount(codes[controls])[codes[cases]].sum() > _PAIRS_FOR_EACH_ROW * len(codes):
        # What ties among some of the pairs does so among all.
        is_tied = _tied(design, _some_pairs(codes, cases, controls), is_tied)
    return (outcomes | _tied(design, _deciding_pairs(design, outcomes, is_tied), is_tied)).ravel()


def design_of_pairs(design: MatchedDesign, positive: Mask) -> RowDesign:
    """For a design on its facial set, that of the pairs which bound it, on those that are tied."""
    is_tied = np.logical_and(*design.rows.reshape(2, -1))
    pairs = _deciding_pairs(design, positive.reshape(2, -1), is_tied)
    return design.of_pairs(*pairs).on(pairs.among(is_tied))


def _tied(design: MatchedDesign, pairs: Pairs, known: Mask) -> Mask:
    """The rows that are known to be tied, and those that these pairs show to be."""
    every, is_tied = np.ones(len(pairs.cases), bool), known.copy()
    face = facial_set(design.of_pairs(*pairs), pairs.among(known), every)
    is_tied[pairs.cases[face]] = is_tied[pairs.controls[face]] = True
    return is_tied


def _deciding_pairs(design: MatchedDesign, outcomes: Mask, is_tied: Mask) -> Pairs:
    """All the pairs of a set without known ties; in another, those with one of two tied rows."""
    codes, (controls, cases) = design.sets.codes, map(np.flatnonzero, outcomes)
    tied_control, tied_case = (
        rows[np.unique(codes[rows], return_index=True)[1]]
        for rows in (controls[is_tied[controls]], cases[is_tied[cases]])
    )
    untied = controls[~np.isin(codes[controls], codes[tied_control])]
    one = _all_pairs(codes, cases, np.concatenate([tied_control, untied]))
    other = _all_pairs(codes, tied_case, controls)
    return Pairs(*map(np.concatenate, zip(one, other, strict=True)))


def _by_set(codes: Integers, rows: Integers) -> tuple[Integers, Integers, Integers]:
    """The rows in order of their sets, and each set's number of them and first position."""
    sizes = np.bincount(codes[rows], minlength=codes.max() + 1)
    return rows[np.argsort(codes[rows], kind="stable")], sizes, np.cumsum(sizes) - sizes


def _counting_within(sizes: Integers) -> Integers:
    """0 to n − 1 for each n in turn."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def _all_pairs(codes: Integers, cases: Integers, controls: Integers) -> Pairs:
    controls, sizes, starts = _by_set(codes, controls)
    partners = sizes[codes[cases]]
    if partners.sum() > _PAIRS_FOR_EACH_ROW * len(codes) + MAX_FURTHER_PAIRS:
        raise LoglinError(
            "The predictors set the cases apart from the controls, or nearly, in sets that are too "
            f"large to tell which coefficients are infinite ({partners.sum():,} pairs of a case "
            "and a control). Leave out the predictor that decides the outcome."
        )
    cases = np.repeat(cases, partners)
    return Pairs(cases, controls[starts[codes[cases]] + _counting_within(partners)])


def _some_pairs(codes: Integers, cases: Integers, controls: Integers) -> Pairs:
    """Random pairs, among which every row occurs."""
    random = generic()
    sides = [_by_set(codes, random.permutation(rows)) for rows in (cases, controls)]
    n_pairs = np.maximum(*(sizes for _, sizes, _ in sides))
    sets, place = np.repeat(np.arange(len(n_pairs)), n_pairs), _counting_within(n_pairs)
    return Pairs(*(rows[starts[sets] + place % sizes[sets]] for rows, sizes, starts in sides))
