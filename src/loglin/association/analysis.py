"""Which tests and measures apply to a table, and what is said of those that do not."""

import math
from dataclasses import dataclass, field

import numpy as np

from loglin.association import chi_squared, intervals, wording
from loglin.association.crosstab import Crosstab, Square, crosstab_of, expected, square_of
from loglin.association.fisher import fisher
from loglin.association.sampling import Estimate, Sampling
from loglin.core.arrays import is_whole
from loglin.core.distributions import critical_value
from loglin.core.errors import LoglinError
from loglin.core.notes import Kind, Note
from loglin.core.table import Table
from loglin.core.words import amount, counted, listing, significant
from loglin.covariance.base import Test
from loglin.design.coding import References
from loglin.inference.findings import Findings, Part
from loglin.inference.simulation import generator, require_draws
from loglin.models.origin import Origin
from loglin.terms.score import Scores


def association(
    table: Table,
    origin: Origin,
    references: References | None,
    scores: Scores | None,
    level: float,
    draws: int | None,
    seed: int | None,
) -> Findings:
    """The last two variables of `table` are the rows and columns, and any others the strata."""
    critical_value(level)
    if draws is not None:
        require_draws(draws)
    crosstab = crosstab_of(table, references, scores)
    square = None if crosstab.given else square_of(table, scores)
    analysis = _Analysis(crosstab, Sampling(origin), level, generator(seed), draws)
    if crosstab.given:
        analysis.add_strata()
    elif crosstab.varies:
        analysis.add_two_way()
    elif square is None:
        side = min(crosstab.rows, crosstab.columns, key=lambda side: len(side.labels))
        raise LoglinError(
            f"{side.name} is always {side.labels[0]}, so it is associated with nothing. "
            "Name two variables that vary."
        )
    if square:
        analysis.add_square(square)
    return analysis.findings()


@dataclass
class _Analysis:
    crosstab: Crosstab
    sampling: Sampling
    level: float
    random: np.random.Generator
    draws: int | None
    tests: dict[str, Test] = field(default_factory=dict)
    measures: dict[str, Estimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    """The tests whose expected counts are too small for their distribution."""
    mc_error: float = math.nan

    def add_two_way(self) -> None:
        self._add_independence()
        if self._is_sparse():
            self.doubtful += ["pearson", "likelihood_ratio"]
        self._add_fisher()
        self._add_trend()
        pearson = self.tests["pearson"]
        self.measures |= intervals.of_two_way(self.crosstab, self.sampling, pearson, self.level)

    def add_strata(self) -> None:
        crosstab, sampling = self.crosstab, self.sampling
        sampling.require_large_strata(crosstab.table)
        self.measures |= intervals.of_strata(crosstab, sampling, self.level)
        if not sampling.origin.has_sample_size:
            self.tests["cmh"] = Test(math.nan, math.nan, math.nan)
            return
        if (df := math.prod(n - 1 for n in crosstab.table.shape[1:])) > chi_squared.MOST_CMH_DF:
            raise LoglinError(
                f"The CMH test takes up to {chi_squared.MOST_CMH_DF:,} df, and this table has "
                f"{df:,}. Merge levels, or test conditional independence with fit."
            )
        self.tests["cmh"] = chi_squared.general_association(crosstab, sampling)
        if chi_squared.is_sparse(expected(sampling.counts(crosstab.table)).sum(axis=0)):
            self.doubtful.append("cmh")
        self._add_trend()
        if crosstab.is_two_by_two and (found := chi_squared.breslow_day(crosstab, sampling)):
            self.tests["breslow_day"] = found[0]
            self.doubtful += ["breslow_day"] * chi_squared.is_sparse(found[1])
        elif crosstab.is_two_by_two:
            self.notes.append(
                "There is no Breslow-Day test, which needs two strata in which both variables "
                "vary, and a common odds ratio that is neither 0 nor infinite."
            )
        if self._is_sparse():
            self.notes.append("The strata are too small for pearson and likelihood_ratio.")
        else:
            self._add_independence()

    def add_square(self, square: Square) -> None:
        self.notes += square.notes
        self.measures |= intervals.of_agreement(square, self.sampling, self.level)
        if not self.sampling.origin.has_sample_size:
            self.tests["symmetry"] = Test(math.nan, math.nan, math.nan)
            return
        self.tests["symmetry"], means = chi_squared.symmetry(square, self.sampling)
        self.doubtful += ["symmetry"] * chi_squared.is_sparse(means)
        if self.sampling.is_simple and square.table.shape[1] == 2 and is_whole(square.table.array):
            self.tests["exact_symmetry"] = chi_squared.exact_symmetry(square)

    def _is_sparse(self) -> bool:
        means = expected(self.sampling.counts(self.crosstab.table))
        return self.sampling.origin.has_sample_size and chi_squared.is_sparse(means)

    def _add_independence(self) -> None:
        both = chi_squared.independence(self.crosstab, self.sampling)
        self.tests["pearson"], self.tests["likelihood_ratio"] = both

    def _add_fisher(self) -> None:
        counts = self.crosstab.counts[0]
        if not self.sampling.origin.has_sample_size:
            return
        if self.sampling.origin.survey:
            self.notes.append("There is no Fisher's test, which assumes a simple sample.")
        elif not is_whole(counts):
            self.notes.append("There is no Fisher's test, which needs whole counts.")
        elif (found := fisher(counts, self.draws, self.random)) is None:
            remedy = " Give draws= to wait for it." * bool(counts.sum() < 1e9)
            self.notes.append(f"The table is too large for Fisher's test to be quick.{remedy}")
        else:
            self.tests["fisher"] = Test(math.nan, math.nan, found.p_value)
            self.mc_error = found.mc_error
            if found.draws:
                self.notes.append(
                    f"Fisher's p is by Monte Carlo, from {counted(found.draws, 'table')} with "
                    f"these margins. Its standard error is {significant(found.mc_error)}, and it "
                    f"cannot be below 1/{found.draws + 1:,}."
                )

    def _add_trend(self) -> None:
        sides = self.crosstab.rows, self.crosstab.columns
        if unordered := [side.name for side in sides if side.scores is None]:
            what = "a test of trend" if self.crosstab.given else "ordinal measures and a trend test"
            self.notes.append(f"For {what}, give the order of {listing(unordered)} in levels=.")
        elif self.sampling.origin.has_sample_size:
            self.tests["linear_trend"] = chi_squared.linear_trend(self.crosstab, self.sampling)
            self.notes += [
                f"The scores of {side.name} are {listing(map(amount, side.scores), most=10)}."
                for side in sides
                if side.scores is not None and len(side.labels) > 2
            ]

    def findings(self) -> Findings:
        origin, crosstab = self.sampling.origin, self.crosstab
        tests = [{"test": name, **test.row()} for name, test in self.tests.items()]
        measures = [{"measure": name, **own._asdict()} for name, own in self.measures.items()]
        shown = measures
        if not origin.has_sample_size:
            shown = [{key: row[key] for key in ("measure", "estimate")} for row in measures]
        lead = wording.directions(crosstab, self.measures, origin.has_sample_size)
        parts = {
            "tests": Part("Tests", tests, tests if origin.has_sample_size else [], index="test"),
            "measures": Part(
                "Measures", measures, shown, lead, "measure", ("measure", *Estimate._fields)
            ),
        }
        conclusion = "Without a sample size, nothing can be tested."
        if origin.has_sample_size:
            conclusion = wording.conclusion(
                crosstab, self.tests, self.measures, self.doubtful, self.level
            )
        notes = [*origin.notes, *crosstab.notes, *self.notes, *self._cautions()]
        values = {"conclusion": conclusion, "mc_error": self.mc_error}
        return Findings(parts, notes, values, self.level)

    def _cautions(self) -> list[str]:
        origin, notes = self.sampling.origin, []
        if origin.survey:
            notes.append("Each p is by Rao and Scott's F; the statistic is before that correction.")
        if self.doubtful:
            text = f"Expected counts are small, so the p of {listing(self.doubtful)} may be poor."
            notes.append(Note(text, Kind.SMALL_COUNTS))
        unbounded = [name for name, own in self.measures.items() if math.isnan(own.conf_low)]
        if origin.has_sample_size and unbounded:
            notes.append(
                f"There is no interval for {listing(unbounded)}: in this table, a large-sample "
                "error is 0 or undefined."
            )
        for name, own in self.measures.items():
            if name.endswith("odds_ratio") and math.isnan(own.std_error) and own.conf_low >= 0:
                notes.append(f"A count is 0, so the interval of {name} is exact.")
        return notes
