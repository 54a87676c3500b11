import json

import pytest
from pytest import approx

import loglin as ll


def test_edge_tests(command, death_penalty):
    data = json.loads(command("fit", ".^2", death_penalty, "--edge-tests", "--json").stdout)
    statistics = sorted(edge["statistic"] for edge in data["edge_tests"]["edges"])
    assert statistics == approx([5.014, 20.350, 384.047], abs=1e-3)


def test_regressions_are_compared_on_standard_input(command):
    crabs = ll.datasets.path("crabs").read_text()
    done = command("compare", "sat ~ 1", "sat ~ width", "-", "--family", "poisson", input=crabs)
    assert "64.913" in done.stdout


def test_marginal_homogeneity_of_two_levels_is_mcnemars_test(command):
    pairs = "before,after,n\nno,no,40\nno,yes,15\nyes,no,5\nyes,yes,30\n"
    data = json.loads(command("marginal-homogeneity", "-", "--json", input=pairs).stdout)
    assert data["tests"][-1]["statistic"] == approx((15 - 5) ** 2 / (15 + 5))


@pytest.mark.parametrize(
    ("options", "before"), [(["--count", "Freq"], [159, 515]), (["--no-weights"], [4, 4])]
)
def test_rake_takes_counts_or_bare_rows(command, death_penalty, options, before):
    targets = ["--targets", "Victim=Black:50,White:50"]
    data = json.loads(command("rake", death_penalty, *targets, *options, "--json").stdout)
    assert [row["before"] for row in data["margins"]] == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", ".", "--space", "graphical"], "add --search"),
        (["report", "--search", "--family", "poisson"], "--family does not apply to a search"),
        (["table", "--json", "--format", "latex"], "only one"),
        (["compare", ".", ".^2", "--robust"], "add --family"),
        (["compare", ".", ".^2", "--family", "poisson", "--fixed", "Victim"], "--fixed does not"),
        (["rake", "--targets", "Victim=Black:1", "--count", "Freq", "--weights", "w"], "only one"),
    ],
)
def test_a_misplaced_option_is_named_with_its_remedy(
    command, death_penalty, tmp_path, words, message
):
    done = command(*words, death_penalty, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_results_print_as_markdown_and_latex(command, death_penalty):
    fit = command("fit", ".^2", death_penalty, "--term-tests", "--format", "markdown")
    assert "| DeathPen:Defendant | 5.014 | 1 | 0.0251 |" in fit.stdout
    table = command("table", death_penalty, "Victim", "DeathPen", "--format", "latex")
    assert r"& 451 & 64 \\" in table.stdout


def test_the_list_of_commands_is_not_cut_short(command):
    assert "..." not in command("--help").stdout.partition("Commands:")[2]


@pytest.mark.parametrize("words", [["glm", "n ~ pay"], ["fit", "n ~ pay"]])
def test_a_reference_may_hold_signs_and_commas(command, words):
    text = 'pay,n\n"<5,000",10\n"5,000-9,999",20\n">=10,000",40\n'
    done = command(*words, "-", "--reference", "pay=>=10,000", "--json", input=text)
    data = json.loads(done.stdout)
    assert data["references"] == {"pay": ">=10,000"}
    assert data["coefficients"]["pay[<5,000]"]["estimate"] == approx(-1.386294)


def test_random_intercepts(command, tmp_path):
    formula, file = "infections ~ checklist + (1 | hospital)", ll.datasets.path("infections")
    fit, given = ll.glm(formula, file, exposure="days"), (formula, file, "--exposure", "days")
    data = json.loads(command("glm", *given, "--group-effects", "--json").stdout)
    assert data["group_sd"] == approx(fit.group_sd)
    effects = [row["estimate"] for row in data["group_effects"]["hospital"]]
    assert effects == approx([*fit.group_effects()["hospital"].estimate])
    command("plot", "groups", *given, "--group", "hospital", "-o", tmp_path / "a.png")
    assert (tmp_path / "a.png").stat().st_size > 1000
