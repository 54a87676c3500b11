import subprocess
import sys

import pytest


@pytest.mark.parametrize("verb", ["fit", "glm", "table"])
def test_a_missing_argument_is_named(verb):
    done = subprocess.run([sys.executable, "-m", "loglin", verb], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Missing argument" in done.stderr
