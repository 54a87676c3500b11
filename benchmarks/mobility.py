"""Models whose terms multiply parameters."""

import numpy as np

import loglin as ll
from benchmarks.harness import Result, best, in_r, require_agreement, workload


def against_gnm(title, counts, names, formula, in_gnm, target):
    table = ll.Table(
        counts, {name: range(size) for name, size in zip(names, counts.shape, strict=True)}
    )

    def ours():
        fit = ll.fit(formula, table)
        return fit.deviance, fit.coefficients()

    seconds, (deviance, _) = best(ours)
    frame = f"setNames(as.data.frame(as.table(y)), c{(*names, 'Freq')})"
    setup = f"library(gnm); d <- {frame}"
    # From some random starts gnm gives up early, so every run gets a start that converges.
    job = f"set.seed(2); gnm({in_gnm}, family = poisson, data = d, verbose = FALSE)"
    peer_seconds, theirs = in_r(job, "deviance(fit)", setup=setup, y=counts.astype(float))
    require_agreement(deviance, theirs)
    return Result(title, seconds, "R `gnm`", peer_seconds, target)


@workload
def unidiff():
    random = np.random.default_rng(1)
    steps = np.abs(np.subtract.outer(range(10), range(10)))
    pattern = 1.2 * (steps == 0) - 0.25 * steps + random.normal(0, 0.2, (10, 10))
    margins = random.normal(0, 0.5, (26, 10, 1)) + random.normal(0, 0.5, (26, 1, 10))
    counts = random.poisson(80 * np.exp(margins + random.uniform(0.6, 1.4, (26, 1, 1)) * pattern))
    in_gnm = "Freq ~ l:b + Mult(Exp(l), a:b), eliminate = interaction(l, a)"
    return against_gnm("UNIDIFF, 10×10×26", counts, "lab", "unidiff(l, a, b)", in_gnm, 15)


@workload
def row_column():
    random = np.random.default_rng(2)
    rows, columns = random.normal(size=(45, 3)), random.normal(size=(35, 3))
    association = rows[:, :2] * [0.4, 0.2] @ columns[:, :2].T
    counts = random.poisson(40 * np.exp(0.5 * (rows[:, [2]] + columns[:, 2]) + association))
    in_gnm = "Freq ~ b + instances(Mult(a, b), 2), eliminate = a"
    return against_gnm("RC(2), 45×35", counts, "ab", "rc(a, b, 2)", in_gnm, 10)
