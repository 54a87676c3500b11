"""The fitted probability of any pattern, with its error, or NaN where it is not identified."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio
from loglin.covariance.estimates import Estimates
from loglin.design.matrices import dense
from loglin.models.latent.design import BlockDesign
from loglin.models.latent.identification import RESOLUTION
from loglin.models.latent.patterns import Patterns
from loglin.solvers.latent.blocks import Codes
from loglin.solvers.latent.likelihood import NEVER, Completion
from loglin.solvers.latent.peak import Peak


@dataclass(frozen=True, eq=False)
class Distribution:
    """With covariates, a class's probability is its mean over the records."""

    design: BlockDesign
    patterns: Patterns
    peak: Peak

    @cached_property
    def eta(self) -> Floats:
        offset = self.peak.offset
        return (self.design.matrix @ self.peak.beta).reshape(offset.shape) + offset

    @cached_property
    def flat(self) -> Floats:
        """The directions that the data leave free, each changing some log mean by 1."""
        moves = dense(self.design.matrix @ self.peak.flat)[np.isfinite(self.eta).ravel()]
        return self.peak.flat / np.abs(moves).max(axis=0)

    @cached_property
    def _columns(self) -> Floats:
        """How η changes in the flat directions, then along the root of the covariance."""
        return dense(self.design.matrix @ np.hstack([self.flat, self.peak.root]))

    def completion(self, codes: Codes, n: int, covariates: Floats | None = None) -> Completion:
        return Completion(self.design.sloped.evidence(codes, n, covariates), self.eta)

    @cached_property
    def _blank(self) -> tuple[Completion, Floats]:
        rows, totals = self.patterns.strata
        return self.completion({}, len(totals), rows), totals

    @cached_property
    def means(self) -> Floats:
        """The expected count of each cell of the blocks' tables."""
        blank, totals = self._blank
        return blank.expected(totals)

    @cached_property
    def _tilt(self) -> tuple[Floats, Floats]:
        """What turns each core cell's sum into its probability, and its change along `_columns`."""
        (blank, totals), blocks, columns = self._blank, self.design.sloped, self._columns
        weighted = blank.posterior * totals
        sizes, core = weighted.sum(axis=1), np.arange(blocks.n_core)
        weights = ratio(weighted, sizes[:, None])
        slopes = -weights @ blank.means(columns)
        if (rows := self.patterns.strata[0]) is not None:
            of_covariates = columns.reshape(*blocks.shape, -1)[:, blocks.starts[-1] :]
            slopes += np.einsum("kj,kjd->kd", weights @ rows, of_covariates)
        sums = blank.logs[:, : len(blocks.members)].sum(axis=1)
        tilt = np.full(len(core), NEVER)
        tilt[sizes > 0] = np.log(sizes[sizes > 0] / totals.sum()) - sums[sizes > 0]
        return tilt, slopes

    def _logs(self, codes: Codes, n: int, width: int) -> tuple[Floats, Floats]:
        """Log probabilities, and their changes along the first few `_columns`."""
        tilt, slopes = self._tilt
        seen = Completion(self.design.sloped.evidence(codes, n), self.eta, tilt)
        if not width:
            return seen.log_sums, np.empty((n, 0))
        changes = seen.means(self._columns[:, :width]) + seen.posterior.T @ slopes[:, :width]
        return seen.log_sums, changes

    def log_probabilities(self, codes: Codes, given: Sequence[str], has_errors: bool) -> Estimates:
        n, n_flat = len(next(iter(codes.values()), [0])), self.flat.shape[1]
        width = self._columns.shape[1] if has_errors else n_flat
        values, changes = self._logs(codes, n, width)
        if given:
            below, less = self._logs({name: codes[name] for name in given}, n, width)
            with np.errstate(invalid="ignore"):
                values, changes = values - below, changes - less
        changes[np.isinf(values)] = 0
        values[np.abs(changes[:, :n_flat]).max(axis=1, initial=0) > RESOLUTION] = np.nan
        return Estimates.of(values, changes[:, n_flat:])

    def table(self, names: Sequence[str]) -> Floats:
        """The probabilities of some variables' table."""
        shape = self.design.blocks.shape_of(names)
        size, parts = math.prod(shape), []
        for first in range(0, size, 2**16):
            cells = np.arange(first, min(first + 2**16, size))
            codes = dict(zip(names, np.unravel_index(cells, shape) if names else (), strict=True))
            parts.append(self.log_probabilities(codes, (), False).values)
        return np.exp(np.concatenate(parts)).reshape(shape)

    def classes(
        self, codes: Codes, n: int, covariates: Floats | None, names: Sequence[str]
    ) -> Floats:
        """Each pattern's probabilities of some latent variables' joint classes, in columns."""
        blocks, seen = self.design.sloped, self.completion(codes, n, covariates)
        cells = np.indices(blocks.shape_of(blocks.core)).reshape(len(blocks.core), -1)
        own = np.ravel_multi_index(
            tuple(cells[[*map(blocks.core.index, names)]]), blocks.shape_of(names)
        )
        adding = np.eye(blocks.size_of(names))[own]
        found = seen.posterior.T @ adding
        found[np.isinf(seen.log_sums)] = np.nan
        for direction in self._columns[:, : self.flat.shape[1]].T:
            nearby = Completion(seen.evidence, self.eta + 1e-4 * direction.reshape(blocks.shape))
            changes = np.abs(nearby.posterior.T @ adding - found).max(axis=1)
            found[changes > 1e-4 * RESOLUTION] = np.nan
        return found

    def draw(self, rows: Integers, random: np.random.Generator) -> dict[str, Integers]:
        """Every variable's level in new records, which take the covariates of these patterns."""
        blocks, patterns = self.design.sloped, self.patterns
        prior = self.completion({}, len(patterns), patterns.covariates).posterior
        steps = prior.cumsum(axis=0)[:-1]
        chance = random.random(len(rows))
        core = sum((step[rows] <= chance for step in steps), np.zeros(len(rows), np.intp))
        members = [np.flatnonzero(core == at) for at in range(blocks.n_core)]
        codes: dict[str, Integers] = {}
        for block, names in enumerate(blocks.members):
            cells = core.copy()
            for at, own in enumerate(members):
                if block and len(own):
                    shares = self.means[at, blocks.span(block)]
                    cells[own] = random.choice(len(shares), len(own), p=shares / shares.sum())
            levels = np.unravel_index(cells, blocks.shape_of(names)) if names else ()
            codes |= {name: own.astype(np.int32) for name, own in zip(names, levels, strict=True)}
        return codes
