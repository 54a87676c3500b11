"""A regression's covariates: from the rows that were read, and back into a reader of rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from loglin.core.arrays import Floats, Mask
from loglin.core.factor import Factor, Grouping, on_rows
from loglin.formula.regression import Terms
from loglin.io.store import Rows
from loglin.models.covariates import Covariate, Values
from loglin.models.regression.sample import RowReader
from loglin.terms.atom import Atom, columns_in


def covariates_of(
    reader: RowReader,
    terms: Terms,
    kept: Mask,
    made: Mapping[str, Factor],
    absorbed: Sequence[Grouping],
    with_offsets: bool,
) -> dict[str, Covariate]:
    """`made` are the terms' factors on the kept rows. Only a logit's offsets predict anything."""
    atoms = {*(atom for term in terms.terms for atom in term), *terms.offsets * with_offsets}
    known = {**made, **{name: part for group in absorbed for name, part in group.parts.items()}}
    used, found = {*columns_in(tuple(atoms)), *known}, {}
    for name in filter(used.__contains__, terms.columns):
        numbers = reader.numeric_columns.get(name)
        numbers = numbers if numbers is None or kept.all() else numbers[kept]
        if name in known or numbers is None:
            factor = known.get(name) or on_rows(reader.factor(name), kept)[0]
            of_levels = None if numbers is None else np.empty(factor.n_levels)
            if of_levels is not None:
                of_levels[factor.codes] = numbers
            found[name] = Covariate(
                name, factor.codes, factor.levels, factor.ordered, numbers=of_levels
            )
        else:
            first, *others = (atom for atom in atoms if name in atom.columns)
            bands = None if others or first.columns != (name,) else _bands(first, numbers, made)
            is_date = reader.rows[name].is_date
            found[name] = Covariate(
                name, numbers, is_date=is_date, bands=bands, band_name=first.name if bands else None
            )
    return found


def _bands(atom: Atom, numbers: Floats, made: Mapping[str, Factor]) -> Factor | None:
    """The classes into which an atom sorts its one column, if it does."""
    if not atom.is_comparison:
        return made.get(atom.name)
    holds = atom.evaluate(dict.fromkeys(atom.columns, numbers)).astype(np.int8)
    condition = atom.name.removeprefix("I(").removesuffix(")")
    return on_rows(Factor(holds, ("otherwise", condition), True), holds >= 0)[0]


def reader_of(covariates: Mapping[str, Covariate], values: Values, n_rows: int) -> RowReader:
    """A reader of rows with these values, whose combinations the fit need not have seen."""
    factors, numbers = {}, {}
    for name, covariate in covariates.items():
        own = np.broadcast_to(values[name], n_rows)
        if covariate.levels is None:
            numbers[name] = own.astype(np.float64, copy=False)
            continue
        own = own if own.dtype.kind in "iu" else own.astype(np.intp)
        factors[name] = Factor(own, covariate.levels)
        if covariate.numbers is not None:
            numbers[name] = covariate.numbers[own]
    rows = Rows({}, n_rows, lambda _: "the rows as they are set")
    return RowReader(rows, skips_unseen=True, _numbers=numbers, _factors=factors)
