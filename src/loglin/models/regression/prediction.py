"""The linear predictors of new rows, with their errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.errors import LoglinError
from loglin.core.factor import Grouping
from loglin.core.words import cell_name
from loglin.design.rows import RowDesign, row_design
from loglin.families.base import Contrast
from loglin.models.regression.sample import RowReader

if TYPE_CHECKING:
    from loglin.models.regression.fit import RegressionFit


def new_predictor(fit: "RegressionFit", reader: RowReader, with_offsets: bool) -> Contrast:
    (layout, _, scaling), made = fit.standardised, reader.predictors(fit.sample.states)
    codes = {name: reader.codes(name, f, fit.levels[name]) for name, f in made.factors.items()}
    slopes = scaling.applied(layout, {name: np.nan_to_num(x) for name, x in made.slopes.items()})
    design = row_design(layout, codes, slopes, reader.rows.n_rows)
    atoms = fit.sample.terms.offsets * with_offsets
    offset = sum(reader.offset(atom, not fit.outcomes) for atom in atoms)

    def contrast(i: int, j: int) -> tuple[Floats, Floats]:
        def difference(matrix: Floats) -> Floats:
            blocks = np.split(matrix, len(matrix) // design.n_columns)
            return blocks[i - 1] - blocks[j - 1] if j else blocks[i - 1]

        if fit.sample.absorbed:
            eta, error = _with_effects(fit, design, reader)
        else:
            eta, error = _linear_functions(fit, design, difference)
        return eta + offset, error * fit.origin.error_scale

    return contrast


def _linear_functions(
    fit: "RegressionFit",
    design: RowDesign,
    coefficients: Callable[[Floats], Floats],
    effects: Sequence[Integers] = (),
) -> tuple[Floats, Floats]:
    """Estimates and errors of x'b, plus any absorbed `effects` at these positions.

    `coefficients` picks b out of all the coefficients.
    """
    root = np.hstack([fit.parameters.root, fit.covariance.unseen_root])
    parameters = replace(fit.parameters, root=root)
    if not effects:
        # A root of many columns is costly to carry to every row, and look-ups do as well.
        root = coefficients(parameters.root)
        variances = np.maximum(design.quadratic(root @ root.T), 0)
        parameters = replace(parameters, root=parameters.root[:, :0])

    def of_rows(rows: slice, matrix: Floats) -> Floats:
        batch = design.select(rows)
        images = np.reshape([batch.times(b) for b in coefficients(matrix).T], (-1, batch.n_rows)).T
        return images + sum(matrix[positions[rows]] for positions in effects)

    step = 2**22 // (parameters.root.shape[1] + parameters.slopes.shape[1] + 8)
    found = []
    for start in range(0, design.n_rows, step):
        batch = parameters.mapped(partial(of_rows, slice(start, start + step)))
        found.append((batch.estimate, batch.std_error))
    eta, error = np.concatenate(found, axis=1)
    return eta, error if effects else error + np.sqrt(variances)


def _with_effects(fit: "RegressionFit", new: RowDesign, reader: RowReader) -> tuple[Floats, Floats]:
    design, groupings = fit.solution.design, fit.sample.absorbed
    codes = [_group_codes(reader, grouping) for grouping in groupings]
    starts = np.cumsum([0, *(grouping.size for grouping in groupings)])
    positions = [levels + start for levels, start in zip(codes, starts, strict=False)]
    eta, error = _linear_functions(fit, new, lambda m: m[design.n_effects :], positions)

    def predictor(beta: Floats) -> Floats:
        return new.times(beta[design.n_effects :]) + sum(beta[at] for at in positions)

    added = fit.covariance.effect_variances(codes, predictor) if design.has_variances else np.nan
    error = np.sqrt(np.maximum(error**2 + added, 0))

    # Levels that the data never link have no common scale.
    null = design.null_effects(fit.solution.weights, 1)[:, 0]
    eta[np.isfinite(eta) & (np.abs(predictor(null)) > 1e-5)] = np.nan
    for grouping, levels in zip(groupings, codes, strict=True):
        is_empty = (sums_by(grouping.codes, fit.counts, grouping.size) == 0)[levels]
        eta[is_empty & np.isnan(eta) & np.isfinite(fit.effects.estimate).all()] = -np.inf
    return eta, np.where(np.isfinite(eta), error, np.nan)


def _group_codes(reader: RowReader, grouping: Grouping) -> Integers:
    codes = {
        name: reader.codes(name, reader.factor(name), part.levels)
        for name, part in grouping.parts.items()
    }
    if len(codes) == 1:
        return next(iter(codes.values()))
    sizes = [part.n_levels for part in grouping.parts.values()]
    seen = np.unique(np.ravel_multi_index([part.codes for part in grouping.parts.values()], sizes))
    wanted = np.ravel_multi_index(list(codes.values()), sizes)
    if (unseen := ~np.isin(wanted, seen) & reader.finish()).any():
        row = int(unseen.argmax())
        cell = cell_name({name: grouping.parts[name].levels[at[row]] for name, at in codes.items()})
        raise LoglinError(f"The fit has not seen the level in {reader.rows.row_name(row)}: {cell}.")
    return np.minimum(np.searchsorted(seen, wanted), len(seen) - 1)
