import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll


def assert_same_fit(absorbed, included, frame):
    ours = absorbed.coefficients()
    pd.testing.assert_frame_equal(ours, included.coefficients().loc[ours.index], rtol=1e-5)
    for name in ("deviance", "df", "n_params", "aic", "mle_exists", "null_deviance"):
        assert getattr(absorbed, name) == approx(getattr(included, name), nan_ok=True)
    assert absorbed.fitted == approx(included.fitted, rel=1e-6, abs=0)
    seen = frame[included.fitted > 0]
    assert list(absorbed.predict(seen).estimate) == approx(included.fitted[seen.index], rel=1e-6)


@pytest.mark.parametrize("factors", ["id", "id + g", "id + g + k", "g:k + id"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"family": "negbin"},
        {"family": "quasipoisson", "weights": "w"},
        {"cluster": "g"},
        {"robust": True},
    ],
)
def test_absorbing_a_factor_equals_including_it(rows, factors, options):
    absorbed = ll.glm(f"y ~ x*f | {factors}", rows, exposure="t", **options)
    terms = factors.replace("id", "C(id)").replace(":", "*")
    included = ll.glm(f"y ~ x*f + {terms}", rows, exposure="t", **options)
    assert_same_fit(absorbed, included, rows)
    assert absorbed.residuals("adjusted") == approx(included.residuals("adjusted"), rel=1e-5)
    if "family" in options or not options:
        assert absorbed.predict(rows).to_numpy() == approx(
            included.predict(rows).to_numpy(), rel=1e-5
        )


def test_a_poorly_connected_panel_in_two_parts():
    random, people, firms = np.random.default_rng(0), 400, 160
    person, year = np.divmod(np.arange(people * 4), 4)
    firm = (person * firms // people + (year > 1) * (person % 2)) % (firms // 2)
    frame = pd.DataFrame({"person": person, "year": year, "firm": firm + firms * (person >= 200)})
    frame = frame.assign(x=random.normal(size=len(frame)), y=random.poisson(1.0, len(frame)))
    absorbed = ll.glm("y ~ x | person + firm + year", frame)
    assert_same_fit(absorbed, ll.glm("y ~ x + C(person) + C(firm) + C(year)", frame), frame)
    seen = frame[absorbed.fitted > 0].iloc[[0, -1]]
    assert absorbed.predict(seen.assign(firm=seen.firm.to_numpy()[::-1])).estimate.isna().all()


def test_df_where_three_factors_depend_on_each_other():
    age, period = np.divmod(np.arange(60), 10)
    data = {"age": age, "period": period, "cohort": period - age, "y": np.arange(60) % 7 + 1}
    assert ll.glm("y ~ 1 | age + period + cohort", data).n_params == 6 + 10 + 15 - 3


def test_a_slope_that_is_constant_within_a_factor_is_aliased(rows):
    fit = ll.glm("y ~ x + sqrt(id) | id + g", rows)
    assert np.isnan(fit.coefficients().estimate["sqrt(id)"])
    assert "sqrt(id)" in fit.notes[0]
    assert fit.df == ll.glm("y ~ x | id + g", rows).df


def test_too_many_levels_to_include_suggests_absorbing():
    data = {"id": np.arange(20_000), "y": np.ones(20_000)}
    with pytest.raises(ll.LoglinError, match="absorb"):
        ll.glm("y ~ C(id)", data)
