"""What every kind of term must satisfy."""

import json

import numpy as np
import pytest
from extensions import Powers
from pytest import approx

import loglin as ll
from loglin.terms import TERMS

EXAMPLES = {
    "variable": "y ~ x + f",
    "expression": "y ~ log(z) + f",
    "C": "y ~ C(w)",
    "ns": "y ~ ns(x, 3)*f",
    "bs": "y ~ f + bs(log(z), 5)",
    "poly": "y ~ poly(x, 3)",
    "cut": "y ~ x + cut(z, 1, 1.5)",
    "harmonic": "y ~ f + harmonic(id, 12, 2)",
    "powers": "y ~ powers(x, 3)*f",
    "score": "a + b + score(a):score(b)",
    "diag": "a + b + diag(a, b)",
    "symm": "a + b + symm(a, b)",
    "same": "a + b + same(a, b)",
    "crossings": "a + b + crossings(a, b)",
    "rc": "rc(a, b)",
    "rc_equal": "rc_equal(a, b)",
    "unidiff": "unidiff(f, a, b)",
    "cell": "a + b + cell(far)",
}


@pytest.fixture(params=[*TERMS, "powers"])
def case(request, rows, monkeypatch):
    """The kind, a function that fits its example, and data for it."""
    monkeypatch.setitem(TERMS, "powers", Powers)
    formula = EXAMPLES[request.param]
    if TERMS[request.param].is_for_tables:
        frame = rows.assign(a=rows.id % 4, b=np.where(rows.w > 2, rows.id, rows.y) % 4)[
            ["a", "b", "f"]
        ]
        frame["far"] = np.where(abs(frame.a - frame.b) > 1, "yes", "no")
        return request.param, lambda data: ll.fit(formula, data), frame
    return request.param, lambda data: ll.glm(formula, data), rows


def test_what_is_learnt_is_plain_data(case):
    kind, fit, data = case
    fitted = fit(data)._fitted
    states = getattr(fitted, "sample", fitted).states
    assert kind in {atom.kind for atom in states}
    assert json.loads(json.dumps([*states.values()])) == [*states.values()]


def test_new_data_get_the_columns_of_the_fitted_data(case):
    _, fit, data = case
    whole = fit(data)
    few = whole.predict(data.iloc[5:8]).to_numpy()
    assert few == approx(whole.predict(data).to_numpy()[5:8])
    if isinstance(whole.fitted, np.ndarray):
        assert few[:, 0] == approx(whole.fitted[5:8])


def test_the_order_of_the_rows_does_not_matter(case):
    _, fit, data = case
    one, other = fit(data).coefficients(), fit(data[::-1]).coefficients()
    assert list(one.index) == list(other.index)
    assert one.to_numpy() == approx(other.to_numpy(), nan_ok=True)


def test_there_is_a_label_for_each_column_and_one_test_for_the_term(case):
    kind, fit, data = case
    whole = fit(data)
    last = whole._fitted.effects.terms[-1]
    # Each set of scores is bound by its mean and variance, and UNIDIFF leaves the pattern behind.
    n_bound, df = {"rc": (4, 5), "rc_equal": (2, 3), "unidiff": (0, 2)}.get(kind, (0, last.size))
    assert whole.coefficients().index.nunique() == whole.n_params + n_bound
    name = EXAMPLES[kind] if whole._fitted.term_roles else last.name
    assert whole.term_tests().terms.set_index("term").df[name] == df


def test_a_term_of_several_slopes_spans_what_they_do(rows, monkeypatch):
    monkeypatch.setitem(TERMS, "powers", Powers)
    fit, rows["c"] = ll.glm("y ~ powers(x, 2)*f", rows), rows.x - rows.x.mean()
    plain = ll.glm("y ~ (c + I(c^2))*f", rows).coefficients()
    assert list(fit.coefficients().loc["f[c]:powers(x, 2)[2]"]) == approx(
        list(plain.loc["I(c^2):f[c]"])
    )
