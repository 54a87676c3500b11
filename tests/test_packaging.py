"""What an installation with no extras can do, and what it says about the rest."""

import subprocess
import sys

import pandas as pd
import pyreadstat
import pytest

import loglin

WITHOUT_EXTRAS = """
import sys

# A module that is None here cannot be imported.
sys.modules |= dict.fromkeys(["dask", "duckdb", "openpyxl", "polars", "pyreadstat", "xarray"])

import pandas as pd
import loglin as ll

def attempt(job):
    try:
        return job()
    except ll.LoglinError as error:
        return error

frame = pd.read_csv("large.csv")
sources = {
    "pandas": frame,
    "csv": "large.csv",
    "parquet": "large.parquet",
}
for name, data in sources.items():
    table = ll.table(data, ["dose"], count=False)
    print(name, table.sel(dose="low"), table.sel(dose="high"), *table.notes)
for name in ("pandas", "csv", "parquet"):
    print(f"{name}-glm", round(ll.glm("y ~ dose", sources[name]).fitted[0], 6))
print("xarray", attempt(table.to_xarray))
print("spss", attempt(lambda: ll.table("small.sav")))
print("stata", attempt(lambda: ll.table("small.dta")))
"""


def python(*arguments, cwd=None):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def without_extras(tmp_path_factory):
    """What each job prints when no optional dependency can be imported."""
    folder = tmp_path_factory.mktemp("without_extras")
    dose = pd.Categorical(["low", "low", "high"] * 30_000, ["low", "high"], ordered=True)
    frame = pd.DataFrame({"dose": dose, "y": [1, 3, 7] * 30_000})
    frame.to_csv(folder / "large.csv", index=False)
    frame.to_parquet(folder / "large.parquet")
    pyreadstat.write_sav(frame[["y"]].head(), str(folder / "small.sav"))
    pyreadstat.write_dta(frame[["y"]].head(), str(folder / "small.dta"))
    lines = python("-c", WITHOUT_EXTRAS, cwd=folder).splitlines()
    return dict(line.split(" ", 1) for line in lines)


@pytest.mark.parametrize("source", ["pandas", "csv", "parquet"])
def test_tables_need_no_extra(without_extras, source):
    assert without_extras[source].startswith("60000.0 30000.0")


@pytest.mark.parametrize("source", ["pandas", "csv", "parquet"])
def test_regressions_need_no_extra(without_extras, source):
    assert without_extras[f"{source}-glm"] == "2.0"


@pytest.mark.parametrize(
    ("job", "extra"),
    [("xarray", "xarray"), ("spss", "stats"), ("stata", "stats")],
)
def test_a_missing_dependency_names_its_extra(without_extras, job, extra):
    assert f"its {extra} extra" in without_extras[job]


def test_the_package_runs_as_a_module():
    assert python("-m", "loglin", "--version") == f"loglin {loglin.__version__}\n"
