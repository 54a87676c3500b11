"""Run the examples in the manual. As a script, write their output back into the pages.

A `pycon` or `console` block shows what it prints; a `python` block need only run. The blocks of a
page share their names and an empty folder, which holds the bundled data.
"""

import contextlib
import doctest
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import loglin as ll

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?<=^```)(pycon|console|python)\n(.*?)(?=^```$)", re.MULTILINE | re.DOTALL)


def with_fresh_output(page):
    names = {}

    def run(block):
        kind, text = block.groups()
        if kind == "python":
            with contextlib.redirect_stdout(io.StringIO()):
                exec(text, names)
            return block[0]
        return f"{kind}\n" + "".join(
            python_session(text, names) if kind == "pycon" else shell_session(text)
        )

    wide = pd.option_context("display.width", 100, "display.max_columns", 20)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), wide:
        for name in ll.datasets.names():
            shutil.copy(ll.datasets.path(name), folder)
        return BLOCK.sub(run, page.read_text(encoding="utf-8"))


def python_session(text, names):
    for example in doctest.DocTestParser().get_examples(text):
        yield ">>> " + example.source.rstrip().replace("\n", "\n... ") + "\n"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(compile(example.source, "<manual>", "single"), names)
            except ll.LoglinError as error:
                if not example.want.startswith("LoglinError"):
                    raise
                print(f"LoglinError: {error}")
        yield printed.getvalue()


def shell_session(text):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONIOENCODING": "utf-8"}
    for line in re.findall(r"^\$ (.*)", text, re.MULTILINE):
        yield f"$ {line}\n"
        yield subprocess.check_output(line, shell=True, encoding="utf-8", env=environment)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        page.write_text(with_fresh_output(page), encoding="utf-8")
