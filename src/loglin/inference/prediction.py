"""Predictions for new rows, with Wald intervals on the scale of the linear predictor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.distributions import critical_value
from loglin.core.errors import LoglinError, require_choice
from loglin.core.labels import level_position, match_name
from loglin.core.words import cell_name
from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.rows import RowDesign, row_design
from loglin.io.options import ReadOptions
from loglin.io.rows import Factor, read_rows
from loglin.io.source import open_source
from loglin.models.fitted import Fitted
from loglin.models.regression.count_regression import CountEstimate
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.logit_regression import LogitEstimate
from loglin.models.regression.sample import Grouping, RowReader
from loglin.models.table.complete import TableFit


@dataclass(frozen=True)
class Prediction:
    """Arrays with a row for each row of the data, and for a multinomial a column an outcome."""

    estimate: Floats
    conf_low: Floats
    conf_high: Floats
    outcomes: tuple[str, ...] = ()


def predict(
    estimate: Fitted, data: object, kind: str, level: float, options: ReadOptions
) -> Prediction:
    is_logit = isinstance(estimate, LogitEstimate)
    require_choice("kind", kind, ("count", "probability" if is_logit else "rate"))
    if isinstance(estimate, TableFit):
        cells = estimate.cells
        size_column, columns = cells.exposure_column, estimate.observed.variables
        if cells.has_exposure and size_column is None:
            size_column = "exposure"
    elif isinstance(estimate, RegressionFit):
        terms, size_column = estimate.sample.terms, estimate.sample.size_column
        columns = (replace(terms, offsets=()) if kind == "rate" else terms).columns
    else:
        raise LoglinError('This model has no table to look in. Use margin("a", given={"b": ...}).')
    size_column = size_column if kind == "count" else None
    reader = _reader(data, columns, size_column, is_logit, options)
    size = (
        reader.amounts(size_column, "An exposure") if size_column else np.ones(reader.rows.n_rows)
    )
    reach = critical_value(level, estimate.t_df)
    if isinstance(estimate, LogitEstimate):
        return _of_logit(estimate, reader, size, reach)
    if isinstance(estimate, CountEstimate):
        eta, error = _of_counts(estimate, reader)
        if kind == "count":
            eta += sum(reader.evaluated(atom, True) for atom in estimate.sample.terms.offsets)
    else:
        assert isinstance(estimate, TableFit)
        eta, error = _of_table(estimate, reader)
    eta[~reader.finish()] = np.nan
    with np.errstate(over="ignore", invalid="ignore"):
        return Prediction(*size * np.exp([eta, eta - reach * error, eta + reach * error]))


def _reader(
    data: object, columns: Sequence[str], size: str | None, is_logit: bool, options: ReadOptions
) -> RowReader:
    source = open_source(data, options)
    if size is not None:
        try:
            match_name(size, source.columns)
        except LoglinError:
            what, kind = ("trials", "probability") if is_logit else ("exposure", "rate")
            raise LoglinError(
                f"Counts depend on the {what}, and the data have no column {size!r}. "
                f'Add it, or ask for kind="{kind}".'
            ) from None
    return RowReader(read_rows(source, [*columns, *([size] if size else [])] or source.columns[:1]))


def _codes(reader: RowReader, name: str, levels: Sequence[str]) -> Integers:
    """Each row's position among the fit's levels; 0 where it is missing."""
    factor: Factor = reader.factor(name)
    known = dict(zip(levels, range(len(levels)), strict=True))
    lookup = np.zeros(factor.n_levels + 1, np.intp)
    for code in np.unique(factor.codes[factor.codes >= 0]).tolist():
        label = factor.levels[code]
        try:
            lookup[code] = known[label] if label in known else level_position(name, levels, label)
        except LoglinError as unknown:
            row = reader.rows.row_name(int((factor.codes == code).argmax()))
            raise LoglinError(f"The fit has not seen the level in {row}: {unknown}") from None
    return lookup[factor.codes]


def _of_table(estimate: TableFit, reader: RowReader) -> tuple[Floats, Floats]:
    table = estimate.observed
    codes = [_codes(reader, name, levels) for name, levels in table.levels.items()]
    cells = np.ravel_multi_index(codes, table.shape)
    return estimate.linear_predictor(cells)


def _new_design(estimate: RegressionFit, reader: RowReader) -> RowDesign:
    layout, n_rows = estimate.layout, reader.rows.n_rows
    codes, values = {}, {}
    for atom in {atom for term in estimate.sample.terms.terms for atom in term}:
        if atom.name in layout.levels:
            codes[atom.name] = _codes(reader, atom.columns[0], layout.levels[atom.name])
        else:
            values[atom.name] = np.nan_to_num(reader.evaluated(atom))
    return row_design(layout, codes, estimate.scaling.applied(layout, values), n_rows)


def _linear_functions(
    estimate: RegressionFit,
    design: RowDesign,
    coefficients: Callable[[Floats], Floats],
    effects: Sequence[Integers] = (),
) -> tuple[Floats, Floats]:
    """Estimates and errors of x'b, plus any absorbed `effects` at these positions.

    `coefficients` picks b out of all the coefficients.
    """
    parameters = estimate.parameters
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


def _of_counts(estimate: CountEstimate, reader: RowReader) -> tuple[Floats, Floats]:
    new, design = _new_design(estimate, reader), estimate.optimum.design
    if not isinstance(design, AbsorbedDesign):
        return _linear_functions(estimate, new, lambda matrix: matrix)
    groupings = estimate.sample.absorbed
    codes = [_group_codes(reader, grouping) for grouping in groupings]
    starts = np.cumsum([0, *(grouping.size for grouping in groupings)])
    positions = [levels + start for levels, start in zip(codes, starts, strict=False)]
    eta, error = _linear_functions(estimate, new, lambda m: m[design.n_effects :], positions)

    weights = estimate.information_weights
    equations = design.factor_equations(weights)
    if not design.has_variances:
        variances: Floats | float = np.nan
    elif estimate.is_robust:
        sums, covariances = estimate.sandwich.effect_scores()
        variances = equations.variances(codes, sums)
        for direction, shared in zip(estimate.root.T, covariances.T, strict=True):
            slopes = new.times(direction[design.n_effects :]) + sum(direction[p] for p in positions)
            variances += 2 * slopes * sum(shared[at] for at in positions)
    else:
        variances = estimate.dispersion * equations.variances(codes)
    error = np.sqrt(np.maximum(error**2 + variances, 0))

    # Levels that the data never link have no common scale.
    null = design.null_effects(weights, 1)[:, 0]
    eta[np.isfinite(eta) & (np.abs(sum(null[at] for at in positions)) > 1e-5)] = np.nan
    for grouping, levels in zip(groupings, codes, strict=True):
        is_empty = (sums_by(grouping.codes, estimate.counts, grouping.size) == 0)[levels]
        eta[is_empty & np.isnan(eta) & np.isfinite(estimate.effects.estimate).all()] = -np.inf
    return eta, np.where(np.isfinite(eta), error, np.nan)


def _group_codes(reader: RowReader, grouping: Grouping) -> Integers:
    codes = {name: _codes(reader, name, part.levels) for name, part in grouping.parts.items()}
    if len(codes) == 1:
        return next(iter(codes.values()))
    sizes = [part.n_levels for part in grouping.parts.values()]
    seen = np.unique(np.ravel_multi_index([part.codes for part in grouping.parts.values()], sizes))
    wanted = np.ravel_multi_index(list(codes.values()), sizes)
    _refuse_unseen(~np.isin(wanted, seen) & reader.finish(), codes, grouping, reader)
    return np.minimum(np.searchsorted(seen, wanted), len(seen) - 1)


def _refuse_unseen(
    unseen: Mask, codes: Mapping[str, Integers], grouping: Grouping, reader: RowReader
) -> None:
    if unseen.any():
        row = int(unseen.argmax())
        cell = cell_name({name: grouping.parts[name].levels[at[row]] for name, at in codes.items()})
        raise LoglinError(f"The fit has not seen the level in {reader.rows.row_name(row)}: {cell}.")


def _of_logit(
    estimate: LogitEstimate, reader: RowReader, trials: Floats, reach: float
) -> Prediction:
    """Each outcome's logit against all the others, with its error by the delta method."""
    new, k = _new_design(estimate, reader), len(estimate.outcomes)
    offset = sum(reader.evaluated(atom) for atom in estimate.sample.terms.offsets)

    def log_odds(i: int, j: int) -> tuple[Floats, Floats]:
        def difference(matrix: Floats) -> Floats:
            blocks = np.split(matrix, k - 1)
            return blocks[i - 1] - blocks[j - 1] if j else blocks[i - 1]

        return _linear_functions(estimate, new, difference)

    odds, variances = np.zeros((2, k, k, new.n_rows))
    for j, i in combinations(range(k), 2):
        eta, error = log_odds(i, j)
        odds[i, j], odds[j, i] = eta + offset, -eta - offset
        variances[i, j] = variances[j, i] = np.nan_to_num(error**2)
    with np.errstate(all="ignore"):
        is_beaten = np.isneginf(odds).any(axis=1)
        shares = np.where(is_beaten, 0, 1 / np.exp(-odds).sum(axis=1))
        # The variance of a contrast follows from those of the pairwise differences.
        with_mean = (variances * shares).sum(axis=1)
        error = np.sqrt(with_mean - (with_mean * shares).sum(axis=0) / 2) / (1 - shares)
        logit = np.log(shares / (1 - shares))
        error[~np.isfinite(logit)] = np.nan
        limits = [1 / (1 + np.exp(side * reach * error - logit)) for side in (1, -1)]
    results = np.where(reader.finish(), trials * np.array([shares, *limits]), np.nan)
    if estimate.family == "binomial":
        return Prediction(*results[:, 1])
    return Prediction(*results.transpose(0, 2, 1), outcomes=estimate.outcomes)  # type: ignore[misc]
