import json
import os
import subprocess
import sys

from pytest import approx

ALL_PAIRS = "(DeathPen + Defendant + Victim)^2"


def test_fit_prints_the_summary_and_tables(command, death_penalty):
    done = command("fit", ALL_PAIRS, death_penalty, "--fitted", "--residuals", "adjusted")
    assert (done.returncode, done.stderr) == (0, "")
    for part in ("homogeneous association", "0.380", "52.82", "Adjusted residuals"):
        assert part in done.stdout


def test_options_and_standard_input(command, death_penalty):
    options = ["--levels", "Victim=White,Black", "--json"]
    options += ["--structural-zeros", "DeathPen=Yes,Defendant=White,Victim=Black"]
    data = json.loads(command("fit", ".", "-", *options, input=death_penalty.read_text()).stdout)
    assert data["df"] == 3
    assert "Victim[Black]" in data["coefficients"]


def test_table(command, death_penalty):
    done = command("table", death_penalty, "Victim", "DeathPen", "--given", "Victim", "--json")
    assert json.loads(done.stdout)["values"][0] == approx([155 / 159, 4 / 159])
    assert "414" in command("table", death_penalty).stdout


def test_a_refusal_is_one_message_and_status_2(command, death_penalty):
    done = command("fit", "DeathPen + Defendent", death_penalty)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Defendant" in done.stderr
    assert "Traceback" not in done.stderr


def test_an_ascii_terminal(command, death_penalty):
    done = command("fit", ALL_PAIRS, death_penalty, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "G^2" in done.stdout


def test_datasets(command, death_penalty):
    assert "wafers" in command("datasets").stdout
    assert sum(json.loads(command("datasets", "wafers", "--json").stdout)["count"]) == 450
    assert command("datasets", "death_penalty").stdout == death_penalty.read_text()


def test_a_small_fit_imports_no_heavy_library(death_penalty):
    script = (
        "import sys, loglin, loglin.cli.app; loglin.cli.app.application();"
        "str(loglin.fit(*sys.argv[1:]));"
        "print({'matplotlib', 'narwhals', 'numpy.random', 'pandas', 'scipy'} & set(sys.modules))"
    )
    words = [sys.executable, "-c", script, ALL_PAIRS, death_penalty]
    assert subprocess.check_output(words, text=True) == "set()\n"


def test_recoded_levels_with_totals(command, death_penalty):
    options = ["--recode", "Victim=White:W,Black", "--levels", "DeathPen=Yes,No", "--totals"]
    done = command("table", death_penalty, "Victim", "DeathPen", *options, "--json")
    found = json.loads(done.stdout)
    assert found["levels"] == {
        "Victim": ["W", "Black", "Total"],
        "DeathPen": ["Yes", "No", "Total"],
    }
    assert found["values"] == [[64, 451, 515], [4, 155, 159], [68, 606, 674]]
    twice = command("table", death_penalty, *options, "--levels", "Victim=White,Black")
    assert twice.returncode == 2 and "Give one" in twice.stderr


def test_the_steps_of_ipf(command, death_penalty):
    done = command("fit", "(DeathPen + Defendant)*Victim", death_penalty, "--ipf", "3")
    assert "All margins are met after 1 cycle." in " ".join(done.stdout.split())
    assert "Cycle 1, scaled to Defendant:Victim: G² = 5.394" in done.stdout
