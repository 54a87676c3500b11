"""The directions among absorbed effects that some functions of them vary along.

A root has columns for the slopes only, since the effects may be millions. But k functions depend on
the effects through at most k directions, and those can join the root as if they were slopes.
"""

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio
from loglin.covariance.solution import Solution


def effect_directions(
    solution: Solution, gradients: Floats, is_lone: Mask
) -> tuple[Floats, Floats]:
    """Orthonormal ones: first among the `is_lone` effects, all of one factor, then the rest."""
    design, weights = solution.design, solution.weights
    own = gradients[:, : design.n_effects]
    own = own[own.any(axis=1)]
    # Means within one absorbed level share a direction, and the cost is cubic in their number.
    own = own / np.abs(own).max(axis=1, keepdims=True, initial=0)
    own = own[[*{row.round(12).tobytes(): at for at, row in enumerate(own)}.values()]]
    equations = design.factor_equations(weights)
    whole = np.reshape([equations.solve(gradient) for gradient in own], own.shape)
    sizes = np.sqrt(np.einsum("ij,ij->i", own, whole))[:, None]
    own, whole = own / sizes, whole / sizes
    lone = ratio(own * is_lone, design.transposed(weights)[: design.n_effects])

    def orthonormal(directions: Floats) -> Floats:
        if not directions.any():
            return np.zeros((design.n_columns, 0))
        values, vectors = np.linalg.eigh(own @ directions.T)
        basis = vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])
        return np.pad(directions.T @ basis, ((0, design.slopes.n_columns), (0, 0)))

    return orthonormal(lone), orthonormal(whole - lone)
