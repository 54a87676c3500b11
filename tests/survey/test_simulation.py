"""In stratified cluster samples, tests keep their level and intervals their coverage."""

import numpy as np
import pytest

import loglin as ll

DESIGN = ll.Survey(weights="w", strata="stratum", cluster="psu")
N_STRATA, N_CLUSTERS, SIZE = 10, 60, 40


def sample(random):
    """a, b and c are independent in the population, but their shares and links vary by cluster.

    Those with a = 1 respond half as often, and the weights say so. c is known from a census.
    """
    psu = np.repeat(np.arange(N_CLUSTERS), SIZE)
    shared, link = random.normal(size=len(psu)), random.choice([-0.5, 0.5], N_CLUSTERS)[psu]

    def latent(loading):
        return (
            random.normal(0, 0.5, N_CLUSTERS)[psu] + loading * shared + random.normal(size=len(psu))
        )

    a, b = latent(1) > 0, np.digitize(latent(link), [-0.5, 0.5])
    c = latent(link * random.choice([-1, 1], N_CLUSTERS)[psu]) > 0
    responds = random.random(len(psu)) < np.where(a, 0.5, 1)
    columns = {"psu": psu, "stratum": psu % N_STRATA, "w": 1.0 + a, "a": a, "b": b, "c": c}
    return {name: 1 * values[responds] for name, values in columns.items()}


def outcomes(data, is_raked):
    survey = DESIGN
    if is_raked:
        survey = ll.rake(data, targets={"c": {0: 5000, 1: 5000}}, survey=survey).survey
    table = ll.table(data, ["a", "b", "c"], survey=survey)
    independence, larger = ll.fit("a + b + c", table), ll.fit("a*b + c", table)
    logit = ll.glm("a ~ C(b) + c", data, family="binomial", survey=survey)
    share, slope = table.margin("a").proportions().to_frame(), logit.coefficients().loc["c"]
    return {
        "fit": independence.p_value < 0.05,
        "nested": ll.compare(independence, larger).tests.p_value[0] < 0.05,
        "term": logit.term_tests().terms.p_value[0] < 0.05,
        "share": not share.conf_low[1] < 0.5 < share.conf_high[1],
        "slope": not slope.conf_low < 0 < slope.conf_high,
        "residual": abs(independence.residuals("adjusted").array[0, 0, 0]) > 2,
        "naive": ll.fit("a + b + c", table.with_values(table.array), total=len(data["a"])).p_value
        < 0.05,
    }


def rates(n_samples, is_raked):
    random = np.random.default_rng(2)
    found = [outcomes(sample(random), is_raked) for _ in range(n_samples)]
    return {name: np.mean([own[name] for own in found]) for name in found[0]}


@pytest.mark.parametrize("is_raked", [False, True])
def test_one_in_twenty_is_wrong(is_raked):
    found = rates(200, is_raked)
    assert found.pop("naive") > 0.2
    assert all(0.015 <= rate <= 0.09 for rate in found.values()), found
