"""Fit a regression whose family has several predictors."""

from functools import partial

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import single_blas_thread
from loglin.covariance.block_solution import BlockSolution
from loglin.covariance.solution import Solution, solved
from loglin.design.coding import Coding
from loglin.design.layout import lay_out
from loglin.design.rows import RowDesign
from loglin.families.blocks import BlockFamily
from loglin.families.objective import LogLikelihood
from loglin.families.poisson import POISSON
from loglin.formula.regression import Terms
from loglin.models.columns import StandardisedDesign
from loglin.models.regression.offsets import refuse_unlogged
from loglin.models.regression.reading import RegressionData
from loglin.solvers.blocks import BlockLikelihood
from loglin.solvers.starts import start


def solve_blocks(
    data: RegressionData, family: BlockFamily, coding: Coding
) -> tuple[list[StandardisedDesign], BlockSolution]:
    """The design of each formula, and the maximum."""
    sample, made = data.sample, data.predictors
    if family.is_ordered and not sample.has_intercept:
        raise LoglinError("The thresholds are an ordinal model's intercepts. Leave out the - 1.")
    designs: dict[Terms, StandardisedDesign] = {}
    formulas = [Terms(own.terms, own.intercept, (), ()) for own in sample.formulas]
    for terms in dict.fromkeys(formulas):
        names = [[atom.name for atom in term] for term in terms.terms]
        layout = lay_out(names, sample.levels, terms.intercept, coding, bases=made.bases)
        designs[terms] = StandardisedDesign.of(layout, made, sample.n_rows, len(formulas))
    parts = [designs[terms] for terms in formulas]
    for name, values in data.unlogged.items():
        plain = partial(_plain, parts[0].design, data)
        refuse_unlogged(name, values, data.counts, data.offset - values, plain)
    design = family.block_design([part.design for part in parts], len(data.outcomes))
    offset = np.broadcast_to(0.0, design.shape)
    if data.offset.any():
        offset = np.zeros(design.shape)
        offset[0] = data.offset
    likelihood = BlockLikelihood(family, design, data.counts, sample.frequency, offset)
    with single_blas_thread():
        return parts, BlockSolution.of(likelihood)


def _plain(design: RowDesign, data: RegressionData, offset: Floats) -> Solution:
    objective = LogLikelihood(POISSON, data.counts, data.sample.frequency)
    return solved(design, objective, offset, start(design, objective, offset), None)
