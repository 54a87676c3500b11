"""Fit a model with multiplicative terms: the best peak, its facial set and its normal form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats, Mask, generic
from loglin.core.errors import LoglinError
from loglin.core.margins import margin
from loglin.core.system.parallel import single_blas_thread
from loglin.design.equations import Cholesky
from loglin.design.explicit import ExplicitDesign
from loglin.design.matrices import Matrix, identity, side_by_side
from loglin.design.matrices import placed as placed_blocks
from loglin.design.recoded import RecodedDesign
from loglin.formula.model import Model
from loglin.models.table.cells import Cells
from loglin.models.table.products.fit import Fitter, MultiplicativeFit
from loglin.models.table.products.search import Placed, all_factors, search_peaks
from loglin.solvers.bilinear import jacobian
from loglin.solvers.facial_set import facial_set
from loglin.terms import term_of
from loglin.terms.base import CellData
from loglin.terms.product import Product

MAX_PARAMETERS = 4_000
# An empty cell whose mean is below this may be on its way to 0.
_VANISHING = 1e-6


@single_blas_thread()
def fit_multiplicative(
    model: Model, cells: Cells, data: CellData, fit_model: Fitter
) -> MultiplicativeFit:
    terms, others = [], []
    for interaction in model.special:
        found = [term for term in map(term_of, interaction) if isinstance(term, Product)]
        if found and len(interaction) > 1:
            raise LoglinError(
                f"{found[0].atom.name} cannot be part of an interaction. Add it alone, or fit each "
                "layer by itself with where=. Layers that differ in strength are unidiff()."
            )
        terms += found
        others += [interaction] * (not found)
    base = fit_model(Model.assemble(model.variables, model.generators, others), cells)
    placed: list[Placed] = []
    face, table = base.face.copy(), base.observed
    for term in terms:
        state = {**term.learn(data), "reference": [*map(base.coding.reference, term.atom.columns)]}
        positions = term.columns(state, data)
        start, first = (placed[-1].span.stop, placed[-1].products.stop) if placed else (0, 0)
        spans = (
            slice(start, start + int(positions.max()) + 1),
            slice(first, first + positions.shape[1]),
        )
        placed.append(Placed(term, state, positions, *spans))
        for names in term.remainder:
            face &= np.broadcast_to(margin(table.array, table.axes(names)) > 0, table.shape).ravel()
    if (size := base.full_rank + placed[-1].span.stop) > MAX_PARAMETERS:
        raise LoglinError(
            f"The model has {size:,} parameters, and with {terms[0].atom.name} the limit is "
            f"{MAX_PARAMETERS:,}. Merge levels."
        )
    linear = base.design_rows(np.arange(len(face)))
    search = search_peaks(base, linear, placed, face)
    mean = np.zeros(len(face))
    mean[face] = np.maximum(np.exp(search.best.eta), 1e-300)
    slopes = jacobian(all_factors(placed), search.best.theta, search.best.signs)
    scale = min(base.counts[base.counts > 0].min(), 1)
    is_sure = (base.counts > 0) | (mean > _VANISHING * scale)
    if search.earlier is not None:
        face = is_sure
    elif (face != is_sure).any():
        face = facial_set(ExplicitDesign(side_by_side([slopes, linear])), is_sure, face)
    if not face.all():
        information = _information(slopes, linear, face)
        placed = [
            replace(own, state=own.term.without_free(own.state, information[own.span, own.span]))
            for own in placed
        ]
    theta = np.concatenate(
        [own.term.normalised(own.state, search.best.theta[own.span]) for own in placed]
    )
    moves = _moves(placed, theta)
    slopes = jacobian(all_factors(placed), theta, search.best.signs)
    # The product of the slopes and the moves would be dense, so it is never formed.
    n_linear, (n_theta, n_moves) = linear.shape[1], moves.shape
    blocks = [(0, 0, moves), (n_theta, n_moves, identity(n_linear))]
    recoding = placed_blocks(blocks, (n_theta + n_linear, n_moves + n_linear))
    tangent = RecodedDesign(ExplicitDesign(side_by_side([slopes, linear])), recoding).on(face)
    anywhere = jacobian(all_factors(placed), generic().normal(size=n_theta), search.best.signs)
    generic_tangent, rank = ExplicitDesign(side_by_side([anywhere, linear])), tangent.rank
    # At a special point, such as a strength of 0, the rank is below the model's.
    if rank < tangent.n_columns or not (face.all() and search.best.theta.all()):
        rank = generic_tangent.on(face).rank
    return MultiplicativeFit(
        model,
        base.cells,
        base.coding,
        mean * face,
        rank,
        base,
        placed,
        search,
        theta,
        moves,
        tangent,
        generic_tangent,
        fit_model,
    )


def _information(slopes: Matrix, linear: Matrix, face: Mask) -> Floats:
    """What the cells say about θ beyond the linear terms, as a share of what they would alone."""
    size = slopes.shape[1]
    gram = ExplicitDesign(side_by_side([slopes, linear])).gram(face.astype(float))
    crossed = gram[:size, size:] @ Cholesky(gram[size:, size:]).root
    scale = np.sqrt(gram.diagonal()[:size]) + 1e-150
    return (gram[:size, :size] - crossed @ crossed.T) / np.outer(scale, scale)


def _moves(terms: Sequence[Placed], theta: Floats) -> Matrix:
    """Columns that span the changes of θ that keep it normal. Most change just one entry freely."""
    from scipy.linalg import qr

    blocks, n_free = [], 0
    for own in terms:
        rows = own.term.constraints(own.state, theta[own.span])
        rows = rows[np.abs(rows).max(axis=1) > 0]
        upper, order = qr(rows / np.linalg.norm(rows, axis=1)[:, None], mode="r", pivoting=True)
        n_bound = np.count_nonzero(np.abs(upper.diagonal()) > 1e-9)
        bound = -np.linalg.solve(upper[:n_bound, :n_bound], upper[:n_bound, n_bound:])
        block = np.vstack([bound, np.eye(bound.shape[1])])[np.argsort(order)]
        blocks.append((own.span.start, n_free, block))
        n_free += block.shape[1]
    return placed_blocks(blocks, (len(theta), n_free))
