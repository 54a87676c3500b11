import subprocess
import sys
from pathlib import Path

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
