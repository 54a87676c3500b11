import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import loglin as ll

HOSTILE = ["<b>bold</b>", "$x_{", "a | b & c_d%", "Ångström"]


def hostile_fit():
    table = ll.Table(np.arange(1, 9).reshape(4, 2) ** 2, {"<script>": HOSTILE, "y": ["no", "yes"]})
    return ll.fit([["<script>", "y"]], table)


def text_of(path):
    page = path.read_text(encoding="utf-8")
    return html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.DOTALL))


def test_a_table_report_leads_with_the_finding_and_ends_with_its_call(
    death_penalty, tmp_path, monkeypatch
):
    fit = ll.fit(".^2", death_penalty, levels={"Defendant": ["White", "Black"]})
    path = ll.report(fit, tmp_path / "report.html")
    text = text_of(path)
    order = [
        "consistent with",
        "does not prove",
        "Simpson",
        "Data and model",
        "Figures",
        "Odds ratios",
        "Coefficients",
        "Worst",
        "Notes",
        "To reproduce",
    ]
    at = 0
    for part in order:
        at = text.index(part, at)
    assert set(re.findall(r'(?:src|href)="(\w+):', path.read_text("utf-8"))) == {"data"}
    monkeypatch.chdir(death_penalty.parent)
    names = {}
    exec(text[text.index("import loglin") :], names)
    assert str(names["fit"]) == str(fit)


def test_the_finding_claims_no_more_than_the_fit_supports(death_penalty, tmp_path):
    def finding(fit):
        return text_of(ll.report(fit, tmp_path / "report.html")).split("Data and model")[0]

    assert "do not fit" in finding(ll.fit(".", death_penalty))
    crabs = ll.datasets.load("crabs")
    overdispersed = finding(ll.glm("sat ~ width", crabs))
    assert "too narrow" in overdispersed
    assert "95% interval" not in overdispersed
    assert "1.21 for each added unit of width (95% interval 1.11 to 1.32)" in finding(
        ll.glm("sat ~ width", crabs, family="negbin")
    )
    assert "each added unit" not in finding(
        ll.glm("y ~ width + I(width^2)", crabs, family="binomial")
    )
    rates = ll.fit("deaths ~ time + stage", ll.datasets.load("lung_cancer"), exposure="months")
    assert "times as high at stage=3 as at stage=1" in finding(rates)


def test_the_command_reports_a_search_and_spares_its_input(command, death_penalty, tmp_path):
    assert (
        command("report", "--search", death_penalty, "-o", tmp_path / "found.html").returncode == 0
    )
    text = text_of(tmp_path / "found.html")
    assert "Runners-up" in text
    assert "ll.search('death_penalty.csv').best" in text
    data = shutil.copy(death_penalty, tmp_path)
    assert "is an input" in command("report", ".", data, "-o", data).stderr


def test_labels_stay_text_in_every_markup(tmp_path):
    fit = hostile_fit()
    path = ll.report(fit, tmp_path / "report.html")
    assert all(label in text_of(path) for label in HOSTILE)
    for page in (path.read_text("utf-8"), fit._repr_html_(), fit.observed._repr_html_()):
        assert "<script>" not in page
        assert "<b>" not in page
    markdown, latex = fit.observed.to_markdown(), fit.observed.to_latex()
    assert r"| a \| b \& c\_d% |" in markdown
    assert r"\<b\>" in markdown
    assert r"\$x\_\{ &" in latex
    assert r"a \textbar{} b \& c\_d\% &" in latex


def test_results_export_their_tables(death_penalty):
    result = ll.compare(ll.fit(".", death_penalty), ll.fit(".^2", death_penalty))
    assert f"| 1 | 2 | {result.tests.statistic[0]:.3f} | 3 | \\<0.0001 |" in result.to_markdown()
    assert "\\begin{tabular}{llrrrrrrr}\n\\toprule" in result.to_latex()
    assert "<table>" in ll.search(death_penalty)._repr_html_()


MEASURE = """<iframe src="report.html" style="width:{}px" onload="
    const page = this.contentDocument, images = [...page.images];
    document.title = [page.documentElement.scrollWidth - page.documentElement.clientWidth,
        images.filter(image => image.naturalWidth > 0).length,
        page.querySelectorAll('b, script').length];
"></iframe>"""


@pytest.mark.skipif(not (shutil.which("chromium") or "CI" in os.environ), reason="needs Chromium")
@pytest.mark.parametrize("width", [1280, 360])
def test_in_a_browser_nothing_overflows_and_every_figure_loads(width, tmp_path):
    ll.report(hostile_fit(), tmp_path / "report.html")
    (tmp_path / "frame.html").write_text(MEASURE.format(width))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    words = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'user'}",
    ]
    done = subprocess.run(
        [*words, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "<title>0,3,0</title>" in done.stdout


def test_a_group_without_events_leads_the_finding(tmp_path):
    fit = ll.glm("y ~ g", {"y": [9, 10, 0, 0, 10, 11], "g": list("aabbcc")})
    assert "put g[b] at the extreme" in text_of(ll.report(fit, tmp_path / "report.html"))
