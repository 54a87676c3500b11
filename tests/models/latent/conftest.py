import numpy as np
import pandas as pd
import pytest

import loglin as ll


@pytest.fixture
def dilemmas():
    return ll.datasets.path("role_conflict")


@pytest.fixture
def answers():
    """Draw binary answers to items a, b, ... from each record's chances of a 1."""

    def draw(chances, random):
        drawn = (random.random(chances.shape) < chances).astype(int)
        few = chances.shape[1] < 20
        return pd.DataFrame(drawn).rename(columns=lambda j: chr(97 + j) if few else f"q{j}")

    return draw


@pytest.fixture
def survey(answers):
    """Two classes on five items, with a group that moves the classes, and a covariate."""
    random = np.random.default_rng(3)
    g, x = random.integers(2, size=1500), random.normal(50, 10, 1500).round()
    member = random.random(1500) < 1 / (1 + np.exp(1.2 - 0.8 * g - 0.05 * (x - 50)))
    chances = np.array([[0.2, 0.3, 0.15, 0.25, 0.3], [0.8, 0.75, 0.7, 0.85, 0.8]])
    return answers(chances[member.astype(int)], random).assign(g=g, x=x)
