import os
import shutil
import subprocess

import pytest

import loglin as ll
from loglin.display.render.blocks import Paragraph
from loglin.display.render.markup import as_latex

LABELS = ["≥65", "\u03b1", "CO₂", "€5", "Doña", "Łąka", r"\input{x} 5% $_^~#&", "[a]", "a--b"]


@pytest.mark.skipif(not (shutil.which("pdflatex") or os.getenv("CI")), reason="needs LaTeX")
def test_latex_compiles_with_booktabs_alone(tmp_path):
    table = ll.Table(range(1, len(LABELS) + 1), {"label": LABELS})
    each = [as_latex([Paragraph(f"a{chr(code)}b")]) for code in range(0x2800)]
    body = [table.to_latex(), ll.fit("label", table).to_latex(), *filter(str.isascii, each)]
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "page.tex").write_text("\n".join([preamble, *body, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "page"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-500:]


def test_other_scripts_are_left_to_a_unicode_engine():
    assert as_latex([Paragraph("Киев 東京 a--b")]) == "Киев 東京 a-\\/-b\n"


@pytest.mark.parametrize(("family", "name"), [("poisson", "z"), ("quasipoisson", "t")])
def test_the_statistic_is_named_for_its_distribution(family, name):
    fit = ll.glm("sat ~ width", ll.datasets.load("crabs"), family=family)
    assert f" {name} " in fit.to_text()
    assert f"| {name} |" in fit.to_markdown()
    assert f"& {name} &" in fit.to_latex()
    assert f">{name}</th>" in fit._repr_html_()
