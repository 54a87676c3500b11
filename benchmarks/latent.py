"""Latent classes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import loglin as ll
from benchmarks.harness import PeerMissing, Result, best, require_agreement, workload

_IN_POLCA = """
import sys, time, polars, pypolca
data = polars.read_csv(sys.argv[1])
start = time.perf_counter()
fit = pypolca.fit(f"cbind({', '.join(data.columns)}) ~ 1", data, nclass=4, nrep=10, seed=1)
print(time.perf_counter() - start, fit.loglik)
"""


def answers(n_records, n_items, n_levels, shares, seed):
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(n_levels, 1.5), (len(shares), n_items)).cumsum(axis=2)
    member = random.choice(len(shares), n_records, p=shares)
    drawn = (random.random((n_records, n_items, 1)) > chances[member]).sum(axis=2) + 1
    return pd.DataFrame(drawn).add_prefix("q")


def classes(frame, n_classes, **options):
    fit = ll.latent_classes(frame, n_classes, starts=10, count=False, **options).best
    return fit.loglik, fit.coefficients()


@workload
def latent_classes():
    frame = answers(30_000, 11, 3, [0.4, 0.3, 0.2, 0.1], 1)
    seconds, (loglik, _) = best(lambda: classes(frame, 4), 3)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "answers.csv"), index=False)
        python = os.environ.get("POLCA_PYTHON", sys.executable)
        done = subprocess.run([python, "-c", _IN_POLCA, path], capture_output=True, text=True)
    if "ModuleNotFoundError" in done.stderr:
        raise PeerMissing("polca (put a Python 3.12 that has it in POLCA_PYTHON)")
    done.check_returncode()
    peer_seconds, theirs = map(float, done.stdout.split())
    require_agreement(loglik, theirs)
    title = "Four latent classes, 11 items, 30,000 records, 10 starts"
    return Result(title, seconds, "polca", peer_seconds, 10)


@workload
def many_items():
    frame = answers(5000, 60, 2, [0.4, 0.3, 0.2, 0.1], 2)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05)
    seconds, _ = best(lambda: classes(frame, 4, incomplete="use"), 3)
    return Result("Four latent classes, 60 items with 5% unanswered, 5,000 records", seconds)
