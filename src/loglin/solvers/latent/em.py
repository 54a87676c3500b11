"""The EM algorithm for a hierarchical model, from many starts at once.

The E-step completes the patterns, and the M-step is one cycle of IPF on the blocks' tables. Two
steps are extrapolated as in Varadhan and Roland's SQUAREM, on the log scale, which stays within the
model. Arrays of tables have shape (starts, K, R), as `Blocks.normalised` gives them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.system.parallel import each
from loglin.design.matrices import Matrix
from loglin.solvers.latent.blocks import Blocks, Evidence, Names
from loglin.solvers.latent.likelihood import classified, set_sums, spread

MOST_CYCLES = 150


@dataclass(frozen=True, eq=False)
class EM:
    blocks: Blocks
    generators: Sequence[Names]
    offset: Floats
    """Of shape (K, R): −∞ where a cell cannot occur, and otherwise 0."""
    patterns: Evidence
    counts: Floats

    def expectation(self, tables: Floats) -> tuple[Floats, Floats]:
        """Each start's log-likelihood, and its completed counts."""
        sums, logs = set_sums(self.patterns, tables)
        logs = logs.reshape(-1, sums.shape[-1])

        def complete(chunk: tuple[slice, Matrix]) -> tuple[Floats, Floats]:
            rows, shown = chunk
            log_sums, posterior = classified((logs @ shown.T).reshape(*sums.shape[:2], -1))
            posterior *= self.counts[rows]
            return log_sums @ self.counts[rows], posterior.reshape(len(logs), -1) @ shown

        parts = each(complete, self.patterns.chunks, len(logs) * len(self.counts))
        logliks, counts = (np.sum(own, axis=0) for own in zip(*parts, strict=True))
        return logliks, spread(self.patterns, tables, sums, counts.reshape(sums.shape))

    @cached_property
    def _has_closed_form(self) -> bool:
        whole = {frozenset(self.blocks.variables(b)) for b in range(1, len(self.blocks.members))}
        return bool(whole) and whole <= set(map(frozenset, self.generators))

    def maximisation(self, tables: Floats, counts: Floats) -> Floats:
        blocks, core = self.blocks, np.arange(self.blocks.n_core)
        counts = counts / counts[:, core, core].sum(axis=1)[:, None, None]
        sizes = counts[:, core, core]
        if self._has_closed_form:
            tables = ratio(counts, sizes[..., None])
            tables[:, core, core] = sizes
            return tables
        tables, shares = tables.copy(), tables[:, core, core]
        for generator in self.generators:
            block = blocks.home(generator)
            names, span = blocks.variables(block), blocks.span(block)
            joint = (tables[..., span] if block else 1) * shares[..., None]
            shape = (len(tables), *blocks.shape_of(names))
            others = tuple(at for at, name in enumerate(names, 1) if name not in generator)
            wanted, now = (
                own.reshape(shape).sum(axis=others, keepdims=True)
                for own in (counts[..., span] if block else sizes, joint)
            )
            joint = (joint.reshape(shape) * ratio(wanted, now)).reshape(joint.shape)
            shares = joint.sum(axis=-1)
            if block:
                tables[..., span] = ratio(joint, shares[..., None])
        tables[:, core, core] = shares
        return tables

    def _step(self, tables: Floats) -> tuple[Floats, Floats]:
        logliks, counts = self.expectation(tables)
        return logliks, self.maximisation(tables, counts)

    def _logs(self, tables: Floats) -> Floats:
        return np.log(np.maximum(tables, 1e-100))

    def random_starts(self, n: int, random: np.random.Generator) -> Floats:
        """The model's fits to the data as completed by random tables."""
        eta = random.normal(size=(n, *self.offset.shape))
        core = self.blocks.span(0)
        eta = self._logs(self.blocks.normalised(eta + self.offset))
        eta[..., core] = 0
        _, counts = self.expectation(self.blocks.normalised(eta + self.offset))
        return self._afresh(counts)

    def _afresh(self, counts: Floats, tables: Floats | None = None) -> Floats:
        """An M-step with a twentieth of a record added, so that no probability is 0."""
        even, core = self.blocks.normalised(self.offset), self.blocks.span(0)
        added = even * even[:, core].sum(axis=1, keepdims=True)
        added[:, core] = even[:, core]
        tables = np.broadcast_to(even, counts.shape) if tables is None else tables
        return self.maximisation(tables, counts + 0.05 * added)

    def interior(self, tables: Floats) -> Floats:
        """The η of one start, moved off the boundary so that Newton's method can leave it."""
        _, counts = self.expectation(tables[None])
        lifted = self.blocks.normalised(self._logs(tables[None]) + self.offset)
        return self._logs(self._afresh(counts, lifted)[0]) + self.offset

    def run(
        self,
        tables: Floats,
        tolerance: float,
        cycles: int = MOST_CYCLES,
        advance: Callable[[float], None] = lambda done: None,
    ) -> tuple[Floats, Floats]:
        """Each start's log-likelihood and tables, once a cycle gains less than the tolerance."""
        tables, logliks = tables.copy(), np.full(len(tables), -np.inf)
        active, longest = np.arange(len(tables)), np.full(len(tables), 2.0)
        for cycle in range(cycles):
            start = tables[active]
            before, once = self._step(start)
            reached, twice = self._step(once)
            # On the scale of roots, a probability that drifts to 0 does not decide the length.
            first, second, third = np.sqrt([start, once, twice])
            speed = np.square(second - first).sum(axis=(1, 2))
            bend = np.square(third - 2 * second + first).sum(axis=(1, 2))
            length = np.clip(np.sqrt(speed / (bend + 1e-300)), 1, longest[active])
            first, second, third = map(self._logs, (start, once, twice))
            a = length[:, None, None]
            leap = first + 2 * a * (second - first) + a**2 * (third - 2 * second + first)
            leap = third + np.clip(leap - third, -200, 200)
            after, thrice = self._step(self.blocks.normalised(leap + self.offset))
            is_better = after >= reached
            tables[active] = np.where(is_better[:, None, None], thrice, twice)
            longest[active] = np.where(
                is_better, np.maximum(longest[active], 3 * length), np.maximum(length / 3, 1)
            )
            now = np.where(is_better, after, reached)
            gain = now - (logliks[active] if cycle else before)
            logliks[active] = now
            is_hopeless = (logliks.max() - now > 10 + 1000 * gain) & (cycle > 4)
            active = active[(gain > tolerance) & ~is_hopeless]
            advance(len(tables) - len(active))
            if not len(active):
                break
        return logliks, tables
