"""Tests that the two margins of a square table are equal."""

import numpy as np

from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.labels import level_position
from loglin.formula.model import Model
from loglin.formula.parser.tokens import quoted
from loglin.inference.findings import Findings, Part
from loglin.models.table.cells import Cells
from loglin.models.table.structured import with_needed_levels
from loglin.models.table_models import fit_table


def marginal_homogeneity(cells: Cells) -> Findings:
    cells.origin.require_sample_size()
    if len(cells.observed.variables) != 2:
        raise LoglinError("Marginal homogeneity is about two variables. Name them in variables=.")
    a, b = map(quoted, cells.observed.variables)
    models = [Model(f"symm({a}, {b})"), Model(f"{a} + {b} + symm({a}, {b})")]
    cells = with_needed_levels(cells, models)
    symmetry, quasi_symmetry = (fit_table(model, cells) for model in models)
    conditional = quasi_symmetry.test(symmetry)

    (_, rows), (name, columns) = cells.observed.levels.items()
    counts = cells.observed.array[:, [level_position(name, columns, label) for label in rows]]
    excess, moves = counts.sum(axis=1) - counts.sum(axis=0), counts + counts.T
    solution, _, rank, _ = np.linalg.lstsq(np.diag(moves.sum(axis=1)) - moves, excess, rcond=1e-12)
    score, df = float(excess @ solution), int(rank)
    tests = [
        {"test": "symmetry against quasi-symmetry", **conditional.row()},
        {"test": "Stuart-Maxwell", "statistic": score, "df": df, "p_value": chi2_tail(score, df)},
    ]
    note = "The first test assumes quasi-symmetry; the second assumes no model."
    if cells.origin.survey:
        tests, note = tests[:1], f"The test assumes quasi-symmetry, and is by {conditional.method}."
    parts = {"tests": Part("Marginal homogeneity", tests)}
    return Findings(parts, [*cells.origin.notes, note], conditional.row())
