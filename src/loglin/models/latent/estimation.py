"""The search for the highest peak: EM from all starts, then Newton's method from the promising."""

from dataclasses import dataclass, replace

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.system.memory import require_room
from loglin.core.system.parallel import single_blas_thread
from loglin.core.system.progress import progress
from loglin.core.words import cell_name
from loglin.models.latent.design import BlockDesign
from loglin.models.latent.labelling import relabelled
from loglin.models.latent.patterns import Patterns
from loglin.solvers.latent.em import EM, MOST_CYCLES
from loglin.solvers.latent.likelihood import Completion, PatternLikelihood
from loglin.solvers.latent.peak import Peak, peak_from

# Log-likelihoods that differ by less are of one peak.
SAME_PEAK = 0.005
# A start that EM leaves further behind the best is not taken to its peak.
_WITHIN_REACH = 2
# Newton's method takes the best starts until their parameters add up to this.
_PARAMETERS_FINISHED = 500
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Estimate:
    peak: Peak
    logliks: Floats
    """What each start reached."""

    @property
    def n_best(self) -> int:
        return int(np.count_nonzero(self.logliks > self.peak.loglik - SAME_PEAK))


def estimate(design: BlockDesign, patterns: Patterns, is_quiet: bool = False) -> Estimate:
    asked, blocks = design.specification, design.blocks
    size = asked.n_starts * design.offset.size + 4 * blocks.n_core * len(patterns)
    require_room(size, "The search", "Use fewer starts, or fewer classes.")
    likelihood = design.likelihood(patterns)
    offset = design.widened(design.offset)
    _require_possible(likelihood, offset, patterns)
    # EM fits the hierarchical model that holds this one, without covariates.
    shown, counts = likelihood.patterns, patterns.counts
    if asked.membership:
        plain = replace(patterns, covariates=None).distinct()
        shown, counts = blocks.evidence(plain.codes, len(plain)), plain.counts
    em = EM(blocks, asked.model.scopes, design.offset, shown, counts)
    is_restricted = bool(asked.model.special)
    with single_blas_thread():
        rough, tables = _run(em, design, 3 if is_restricted else MOST_CYCLES, is_quiet)

    def finished(start: int) -> Peak:
        eta = design.widened(em.interior(tables[start]))
        beta = likelihood.projected(eta, eta if is_restricted else offset)
        return peak_from(likelihood, beta, offset, design.n_slopes)

    logliks, best = rough.copy(), None
    ends: dict[float, float] = {}
    reach = np.inf if is_restricted else _WITHIN_REACH * (10 if asked.membership else 1)
    n_left = len(rough) if is_restricted else max(2, _PARAMETERS_FINISHED // design.matrix.shape[1])
    with progress("Finishing", len(rough), is_quiet) as advance:
        for done, start in enumerate(np.argsort(-rough).tolist()):
            advance(done)
            known = [end for at, end in ends.items() if abs(at - rough[start]) < SAME_PEAK]
            if known and not is_restricted:
                logliks[start] = known[0]
            elif rough.max() - rough[start] <= reach and n_left:
                peak, n_left = finished(start), n_left - 1
                logliks[start] = ends[rough[start]] = peak.loglik
                if not asked.membership:
                    ends[peak.loglik] = peak.loglik
                best = peak if best is None or peak.loglik > best.loglik + 1e-7 else best
    assert best is not None
    return Estimate(relabelled(design, likelihood, best), logliks)


def _run(em: EM, design: BlockDesign, cycles: int, is_quiet: bool) -> tuple[Floats, Floats]:
    asked = design.specification
    random, n = np.random.default_rng(asked.seed or 0), asked.n_starts
    step, parts = max(1, min(32, _CELLS_AT_ONCE // design.offset.size)), []
    with progress("Running the starts", n, is_quiet) as advance:
        for first in range(0, n, step):

            def report(done: float, first: int = first) -> None:
                advance(first + done)

            starts = em.random_starts(min(step, n - first), random)
            parts.append(em.run(starts, 2e-4, cycles, report))
    logliks, tables = map(np.concatenate, zip(*parts, strict=True))
    return logliks, tables


def _require_possible(likelihood: PatternLikelihood, offset: Floats, patterns: Patterns) -> None:
    if not np.isinf(offset).any():
        return
    if (is_ruled_out := np.isinf(Completion(likelihood.patterns, offset).log_sums)).any():
        at = int(is_ruled_out.argmax())
        codes = {name: own[at] for name, own in patterns.codes.items()}
        cell = cell_name({n: patterns.levels[n][code] for n, code in codes.items() if code >= 0})
        raise LoglinError(
            f"The structural zeros rule out {cell}, which has a count. Correct the data or "
            "structural_zeros."
        )
