"""Wald tests of linear hypotheses about the coefficients."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.system.memory import require_room
from loglin.design.coding import TermLabels
from loglin.formula.parser.hypothesis import Combination, read_hypothesis
from loglin.inference.coefficients import exponentiated, is_phi, wald_columns
from loglin.inference.findings import Findings, Intervals, Part
from loglin.inference.hypotheses.term_tests import unanswered_notes
from loglin.models.fitted import Fitted


def linear_test(
    fit: Fitted, hypotheses: str | Sequence[str], exponentiate: bool, level: float
) -> Findings:
    texts = [hypotheses] if isinstance(hypotheses, str) else hypotheses
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)):
        raise LoglinError('Give a hypothesis such as "a[2] = a[3]", or a list of them.')
    fit.origin.require_sample_size()
    found = [row for text in texts for row in _equations(fit, text)]
    n_columns = len(fit.effects.estimate)
    require_room(3 * len(found) * n_columns, "So many hypotheses", "Use term_tests().")
    matrix, wanted = np.zeros((len(found), n_columns)), np.zeros(len(found))
    for at, (text, weights) in enumerate(found):
        wanted[at] = -weights.get(None, 0)
        for column, weight in weights.items():
            if column is not None:
                matrix[at, column] = weight
        if not matrix[at].any():
            raise LoglinError(f"{text!r} says nothing about a coefficient. Name one in it.")
        if fit.term_roles and not wanted[at] and is_phi(fit)[matrix[at] != 0].tolist() == [True]:
            raise LoglinError(
                "A Wald test that phi is 0 rejects far too often, since the scores then fit noise. "
                "Use term_tests(), or compare with a model of fewer dimensions."
            )

    estimates = fit.combinations(matrix)
    errors = np.where(estimates.is_blind, np.nan, estimates.errors(with_unseen=False))
    columns = wald_columns(estimates.values, errors, level, fit.t_df)
    tested = wald_columns(estimates.values - wanted, errors, level, fit.t_df)
    del columns["z"], columns["p_value"]
    columns |= {
        "statistic": tested["z"] ** 2,
        "df": np.ones(len(found)),
        "p_value": tested["p_value"],
    }

    basis = _independent(matrix, wanted)
    joint = estimates.mapped((estimates.values - wanted)[basis], np.eye(len(found))[basis])
    wald = joint.wald() if np.isfinite(errors).all() else np.nan
    test = fit.wald_test(wald, len(basis))
    values = {"statistic": wald, "df": len(basis), "p_value": test.p_value}
    notes = unanswered_notes([test])
    if fit.t_df is not None:
        notes.append(
            f"The statistic is Wald's χ²; p is by {test.method}, with {fit.t_df:,g} df of error."
        )
    title = "Linear combinations" + ", exponentiated" * exponentiate
    shown = Intervals(title, ["hypothesis"], float(exponentiate), exponentiate)
    labels = [{"hypothesis": text} for text, _ in found]
    columns = exponentiated(columns) if exponentiate else columns
    each = Findings.of_intervals("hypotheses", labels, columns, shown, None, notes, level)
    together = Part("Joint test", [values], None if len(found) > 1 else [])
    return replace(each, parts={**each.parts, "joint": together}, values=values)


def _equations(fit: Fitted, text: str) -> Iterator[tuple[str, Combination]]:
    """A term's name alone stands for all its coefficients."""
    terms, start = fit.effects.terms, 0
    typed = re.sub(r"=+\s*0\s*$", "", text)
    for term in terms:
        # A multinomial's terms start with its response, which need not be typed.
        is_of_outcome = fit.family.names_each_outcome and len(term.parts) > 1
        if term.is_named(typed) or (is_of_outcome and TermLabels(term.parts[1:]).is_named(typed)):
            for at, name in enumerate(term.names(), start):
                yield name, {at: 1.0}
            return
        start += term.size
    names = [parts for term in terms for parts in term.name_parts()]
    equations = read_hypothesis(text, names)
    for at, equation in enumerate(equations, 1):
        yield text.strip() + f" ({at})" * (len(equations) > 1), equation


def _independent(matrix: Floats, wanted: Floats) -> list[int]:
    """The hypotheses that do not follow from the others."""
    from scipy.linalg import qr

    used = matrix[:, matrix.any(axis=0)]
    sizes = np.linalg.norm(used, axis=1)
    used, wanted = used / sizes[:, None], wanted / sizes
    upper, order = qr(used.T, mode="r", pivoting=True)
    basis = np.sort(order[: np.count_nonzero(np.abs(upper.diagonal()) > 1e-10)])
    implied = used @ np.linalg.lstsq(used[basis], wanted[basis], rcond=None)[0]
    if not np.allclose(implied, wanted, atol=1e-9 * np.abs(wanted).max()):
        raise LoglinError("These hypotheses contradict each other. Leave one out.")
    return list(basis)
