import numpy as np
import pytest
from pytest import approx

import loglin as ll


def test_the_steps_are_those_done_by_hand(death_penalty):
    fit = ll.fit(".^2", death_penalty)
    counts, trace = fit.observed.array, fit.ipf(2)
    table = np.ones((2, 2, 2))
    for step, summed in enumerate([2, 1, 0] * 2, start=1):
        table = table * counts.sum(summed, keepdims=True) / table.sum(summed, keepdims=True)
        assert trace.tables[step].array == approx(table)
        seen = counts[counts > 0]
        assert trace.steps.deviance[step] == approx(2 * seen @ np.log(seen / table[counts > 0]))
    assert trace.steps.cycle.tolist() == [0, 1, 1, 1, 2, 2, 2]
    assert not trace.converged and len(trace.to_dict()["tables"]) == 7


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        (".^2", "death_penalty", {}),
        ("deaths ~ time + stage + histology", "lung_cancer", {"exposure": "months"}),
        ("1", "wafers", {}),
    ],
)
def test_it_falls_from_the_null_model_to_the_fit(model, data, options):
    fit = ll.fit(model, ll.datasets.path(data), **options)
    trace = fit.ipf(500)
    deviances = trace.steps.deviance.to_numpy()
    assert trace.converged and (np.diff(deviances) < 1e-9).all()
    assert deviances[[0, -1]] == approx([fit.null_deviance, fit.deviance])
    assert trace.tables[-1].array == approx(fit.fitted.array, abs=1e-4)


def test_a_survey_ends_at_its_own_deviance():
    data = {"a": [0, 0, 1, 1, 1, 0], "b": [0, 1, 0, 1, 1, 0], "w": [5.5, 9, 2, 4, 30, 8]}
    fit = ll.fit("a + b", data, survey=ll.Survey(weights="w"))
    assert fit.ipf().steps.deviance.tolist()[2:] == approx([fit.deviance])


def test_refusals(death_penalty):
    with pytest.raises(ll.LoglinError, match="hierarchical"):
        ll.fit("symm(Victim, Defendant)", death_penalty).ipf()
    with pytest.raises(ll.LoglinError, match="whole number"):
        ll.fit(".", death_penalty).ipf(0)
