import pytest

import loglin as ll


@pytest.fixture
def people():
    return ll.datasets.load("smoking")


@pytest.fixture
def design():
    return ll.Survey(weights="weight", strata="region", cluster="area", fpc="areas")


@pytest.fixture
def census():
    return {"sex": {"F": 61000, "M": 59000}, "age": {"18-34": 36000, "35-54": 42000, "55+": 42000}}


@pytest.fixture
def jackknifed(people):
    """Each of the 32 replicates drops one cluster."""
    cluster = people.groupby(["region", "area"]).ngroup()
    dropping = {f"rep{k}": people.weight * (cluster != k) * 32 / 31 for k in range(32)}
    return people.assign(**dropping)


@pytest.fixture
def jackknife():
    return ll.Survey(weights="weight", replicates="rep*", method="jk1")
