"""Moves: the changes to a table of whole counts that leave its sufficient statistics as they are.

They form a lattice, the integer kernel of X'. Euclid's algorithm gives a basis of it, but a chain
on one basis is slow. So moves are combined in pairs, as in a lattice sieve, and the shortest are
kept. Length is weighted: a short move touches few cells, and prefers those with large means.
"""

import numpy as np
from scipy import sparse

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.design.matrices import Matrix

# Sums of products of entries up to this size are exact in floating point.
_LARGEST_ENTRY = 2**30
_MOST_REDUCTIONS = 200
_PATIENCE = 6
_MOST_SIEVES = 5
# Sieving is dear in a large lattice, so the sieves share about this many rows of a basis.
_MOST_SIEVED = 5_000
_SIEVE_ROUNDS = 16
_PAIRED = 50
_WEIGHT_NOISE = 0.3
_MOVES_PER_CELL = 12
_FEW_MOVES = 300


def kernel_basis(design: Matrix) -> Matrix:
    """Sparse rows whose whole multiples add up to every move, for a design of whole numbers."""
    columns = sparse.csc_array(design)
    basis = np.eye(design.shape[0])  # A vector in each column.
    sizes = np.ones(len(basis))
    # Interactions come last, and have the fewest cells: to start there keeps the vectors short.
    for at in reversed(range(design.shape[1])):
        entries = slice(*columns.indptr[at : at + 2])
        values = columns.data[entries] @ basis[columns.indices[entries]]
        while len(left := np.flatnonzero(values)):
            pivot = left[np.lexsort((sizes[left], abs(values[left])))[0]]
            cells = np.flatnonzero(basis[:, pivot])
            if len(left) == 1:
                basis[cells, pivot] = sizes[pivot] = 0
                break
            others = left[left != pivot]
            multiples = np.rint(values[others] / values[pivot])
            old = basis[np.ix_(cells, others)]
            new = old - np.outer(basis[cells, pivot], multiples)
            if abs(new).max() > _LARGEST_ENTRY:
                raise LoglinError(
                    "The tables with these sufficient statistics are too intricate to draw. "
                    "Merge levels, round any scores, or fit a smaller model."
                )
            basis[np.ix_(cells, others)] = new
            sizes[others] += (abs(new) - abs(old)).sum(axis=0)
            values[others] -= multiples * values[pivot]
    return sparse.csr_array(sparse.csr_array(basis).T)[np.flatnonzero(sizes)]


def short_moves(basis: Matrix, mean: Floats, random: np.random.Generator) -> Matrix:
    """Distinct sparse rows that span the basis's lattice, and avoid cells whose mean is small."""
    if (rank := basis.shape[0]) == 1:
        return basis
    # The moves of one sieve are akin, and all but miss some directions. Those of several do not.
    sieves = range(min(1 + rank // 10, _MOST_SIEVES, 1 + _MOST_SIEVED // rank))
    weights = np.log1p(1 / mean)
    moves = _distinct([_sieved(basis, weights, random) for _ in sieves], random)
    if moves.shape[0] > _FEW_MOVES:
        return moves
    # In a small fibre, a table's nearest neighbours are often two moves away.
    pairs = sparse.triu(moves @ sparse.diags_array(weights) @ moves.T, 1)
    signs = sparse.diags_array(np.sign(pairs.data))
    sums = _distinct([moves, moves[pairs.row] - signs @ moves[pairs.col]], random)
    return _distinct([moves, _shortest(sums, weights, 2 * _MOVES_PER_CELL)], random)


def _sieved(basis: Matrix, weights: Floats, random: np.random.Generator) -> Matrix:
    """The shortest moves that turn up when pairs are combined, round after round."""
    rank, reduced = basis.shape[0], _reduced(basis, basis[:0], weights, random)
    moves = sparse.vstack([basis, reduced], "csr")
    for _ in range(min(rank, _SIEVE_ROUNDS)):
        some, others = (moves[random.integers(moves.shape[0], size=_PAIRED + rank)] for _ in "ab")
        noisy = weights * random.lognormal(0, _WEIGHT_NOISE, len(weights))
        moves = _distinct([moves, _combined(some, others, noisy, is_new=True)], random)
        moves = _shortest(moves, weights, _MOVES_PER_CELL)
    # What they leave of the basis is needed to span the lattice.
    return sparse.vstack([moves, _reduced(reduced, moves, weights, random)], "csr")


def _reduced(basis: Matrix, moves: Matrix, weights: Floats, random: np.random.Generator) -> Matrix:
    """Shorter rows, and perhaps fewer, that span the same lattice together with the moves."""
    lengths = [np.inf] * _PATIENCE
    while basis.shape[0] and len(lengths) < _MOST_REDUCTIONS:
        lengths.append(np.log1p(basis.power(2) @ weights / weights.min()).sum())
        if lengths[-1] > 0.995 * lengths[-1 - _PATIENCE]:
            break
        order = random.permutation(basis.shape[0])
        changed, kept = basis[order[::2]], basis[order[1::2]]
        changed = _combined(changed, sparse.vstack([kept, moves], "csr"), weights, is_new=False)
        basis = sparse.vstack([changed[np.diff(changed.indptr) > 0], kept], "csr")
    return basis


def _combined(moves: Matrix, others: Matrix, weights: Floats, is_new: bool) -> Matrix:
    """Each move less the multiple of another that leaves it shortest.

    With `is_new`, the result is neither the old move nor 0, and so may be longer.
    """
    products = (moves @ sparse.diags_array(weights) @ others.T).tocoo()
    own, other = (moves.power(2) @ weights)[products.row], (others.power(2) @ weights)[products.col]
    multiples = np.rint(products.data / other)
    if is_new:
        multiples = np.where(multiples, multiples, np.sign(products.data))
    lengths = own - multiples * (2 * products.data - multiples * other)
    if is_new:
        lengths[lengths < 1e-9 * own] = np.inf
    least = np.full(moves.shape[0], np.finfo(float).max)
    np.minimum.at(least, products.row, lengths)
    best = np.flatnonzero(lengths == least[products.row])
    rows, first = np.unique(products.row[best], return_index=True)
    best = best[first]
    steps = sparse.csr_array((multiples[best], (rows, products.col[best])), products.shape)
    return moves - steps @ others


def _distinct(parts: list[Matrix], random: np.random.Generator) -> Matrix:
    """The rows of all parts, each once whatever its sign."""
    moves = sparse.vstack(parts, "csr")
    fingerprints = abs(moves @ random.integers(2**32, size=moves.shape[1]))
    return moves[np.unique(fingerprints, return_index=True)[1]]


def _shortest(moves: Matrix, weights: Floats, per_cell: int) -> Matrix:
    """The moves that are among the shortest through some cell."""
    order = np.argsort(moves.power(2) @ weights)
    by_cell = moves[order].tocsc()
    ranks = np.arange(by_cell.nnz) - by_cell.indptr[:-1].repeat(np.diff(by_cell.indptr))
    return moves[order[np.unique(by_cell.indices[ranks < per_cell])]]
