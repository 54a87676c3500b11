"""What every kind of covariance must satisfy."""

import numpy as np
import pandas as pd
import pytest
from extensions import HC1
from pytest import approx

import loglin as ll
from loglin.covariance import kinds

OPTIONS = {
    "ModelBased": {},
    "Sandwich": {"robust": True},
    "Clustered": {"cluster": "id"},
    "Multiway": {"cluster": ["id", "wave"]},
    "NeweyWest": {"hac": 2},
    "DesignBased": {"survey": ll.Survey(cluster="id")},
}


@pytest.fixture(params=[*kinds.COVARIANCES, HC1], ids=lambda kind: kind.__name__)
def glm(request, monkeypatch):
    if request.param is HC1:
        monkeypatch.setattr(kinds, "COVARIANCES", [*kinds.COVARIANCES, HC1])
    options = OPTIONS.get(request.param.__name__, {"robust": True})

    def fit(formula, data, **more):
        data = pd.DataFrame(data)
        found = ll.glm(formula, data.assign(wave=data.index // 7), **options, **more)
        assert type(found._fitted.covariance) is request.param
        return found

    return fit


def test_errors_match_the_spread_and_tests_keep_their_level(glm):
    random = np.random.default_rng(0)
    design = {"x": random.normal(size=300), "id": np.arange(300) % 50}
    fits = [glm("y ~ x", design | {"y": random.poisson(4, 300)}) for _ in range(200)]
    estimates, errors = np.array([fit.coefficients().iloc[1, :2] for fit in fits]).T
    assert errors.mean() == approx(estimates.std(), rel=0.12)
    assert 0.015 < np.mean([fit.term_tests().terms.p_value[0] < 0.05 for fit in fits]) < 0.095


def test_the_matrix_gives_the_errors_of_coefficients_and_predictions(glm, rows):
    fit = glm("y ~ x + z", rows)
    cov, table = fit.cov().to_numpy(), fit.coefficients()
    assert np.sqrt(cov.diagonal()) == approx(table.std_error.to_numpy())
    critical = (table.conf_high - table.estimate).iloc[0] / table.std_error.iloc[0]
    [(middle, _, high)] = fit.predict({"x": [2], "z": [3]}).to_numpy()
    assert np.log(high / middle) / critical == approx(np.sqrt([1, 2, 3] @ cov @ [1, 2, 3]))


def test_absorbing_equals_listing(glm, rows):
    fits = glm("y ~ x | f + g", rows), glm("y ~ x + f + g", rows)
    one, other = ([*fit.coefficients().loc["x"], *fit.predict(rows[:2]).conf_low] for fit in fits)
    assert one == approx(other, rel=1e-6)


def test_frequencies_equal_repeated_rows(glm, rows, request):
    if request.node.callspec.id == "NeweyWest":
        with pytest.raises(ll.LoglinError, match="hac= needs one row for each time"):
            glm("y ~ x + f", rows, weights="w")
        return
    fits = (
        glm("y ~ x + f", rows, weights="w"),
        glm("y ~ x + f", rows.loc[rows.index.repeat(rows.w)]),
    )
    assert fits[0].cov().to_numpy() == approx(fits[1].cov().to_numpy())


def test_a_term_has_one_test_by_either_route(glm, rows):
    small, large = glm("y ~ x", rows), glm("y ~ x + g", rows)
    columns = ["statistic", "df", "p_value"]
    expected = large.term_tests().terms[columns].iloc[-1]
    assert list(ll.compare(small, large).tests[columns].iloc[0]) == approx(list(expected))
