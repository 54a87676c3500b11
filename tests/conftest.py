import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import loglin as ll

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def death_penalty():
    return ll.datasets.path("death_penalty")


@pytest.fixture
def command():
    """Run the installed command, as a user does."""

    def run(*arguments, **options):
        program = Path(sys.executable).with_name("loglin")
        words = [program, *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture
def crabs():
    return ll.datasets.load("crabs")


@pytest.fixture
def rows():
    """Overdispersed counts, with factors, slopes, an exposure, frequencies and outcomes."""
    random, n = np.random.default_rng(5), 400
    frame = pd.DataFrame(
        {
            "f": random.choice(list("abc"), n),
            "g": random.choice(list("uvwx"), n),
            "id": random.integers(25, size=n),
            "x": random.normal(3, 1, n),
            "z": random.uniform(1, 5, n),
            "t": random.uniform(0.5, 2, n),
            "w": random.integers(1, 4, n),
            "k": random.choice(list("pqr"), n),
        }
    )
    mean = frame.t * np.exp(0.3 * frame.x + 0.4 * (frame.f == "b"))
    return frame.assign(
        y=random.negative_binomial(3, 3 / (3 + mean)),
        s=random.binomial(frame.w + 2, mean / (mean + 3)),
        m=frame.w + 2,
    )
