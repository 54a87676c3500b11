"""Writing a report."""

import subprocess
import tempfile

import loglin as ll
from benchmarks.harness import Result, best, workload
from benchmarks.tables import COMMAND


@workload
def report():
    words = [COMMAND, "report", ".^2", ll.datasets.path("death_penalty"), "-o", "report.html"]
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = best(lambda: subprocess.check_output(words, cwd=folder), 3)
    return Result("`loglin report` on a textbook table, whole process", seconds, remark="limit 3 s")
