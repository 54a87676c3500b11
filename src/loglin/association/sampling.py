"""How a table was sampled, which decides the error of every measure and the form of every test.

A measure is unchanged when all counts are scaled, so with gradient g its variance is Σ n g² under
Poisson and multinomial sampling alike: the textbook's asymptotic one. In a survey it is the sum of
squares of g times each of the design's deviations, or of the measure's change in each replicate.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from loglin.association.measures import Measure
from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.table import Table
from loglin.covariance.base import Test
from loglin.formula.model import Model
from loglin.models.origin import Origin
from loglin.models.table.cells import Cells
from loglin.models.table_models import fit_table
from loglin.survey.weighted_table import WeightedTable, replicate_tables, share_deviations

# An error this small, against that of the size alone, is rounding.
_NO_ERROR = 1e-9
# In strata of n records, a survey's errors may be too small by one part in n.
_FEWEST_RECORDS = 10


class Estimate(NamedTuple):
    estimate: float
    std_error: float
    conf_low: float = math.nan
    conf_high: float = math.nan


@dataclass(frozen=True)
class Sampling:
    origin: Origin

    @property
    def is_simple(self) -> bool:
        """Whether the counts are of independent records, as exact and score methods assume."""
        return self.origin.has_sample_size and not self.origin.survey

    @property
    def df(self) -> float | None:
        """Of the errors; None where they are taken as known."""
        return self.origin.survey.df if self.origin.survey else None

    def counts(self, table: Table) -> Floats:
        """The table on the scale of its records."""
        return table.array * table._scale if isinstance(table, WeightedTable) else table.array

    def require_large_strata(self, table: Table) -> None:
        """A survey's errors are too small in strata of a few records from different clusters."""
        if not isinstance(table, WeightedTable):
            return
        sizes = table._records.sum(axis=(1, 2))
        if sizes.sum() >= _FEWEST_RECORDS * np.count_nonzero(sizes > 1):
            return
        # Where each stratum lies within a cluster, the design cannot change its shares.
        if np.abs(share_deviations(table, ["stratum"])).max() > _NO_ERROR:
            raise LoglinError(
                f"With a survey, the strata of given= need {_FEWEST_RECORDS} records on average, "
                f"and these have {sizes.sum() / len(sizes):.1f}. Merge them or, if they are "
                "matched sets, keep each within one cluster= of the design."
            )

    def estimate(self, measure: Measure, table: Table) -> Estimate:
        """The measure and its error, which is NaN where the measure is at the end of its range."""
        with np.errstate(divide="ignore", invalid="ignore"):
            value, gradient = measure(table.array)
            if isinstance(table, WeightedTable):
                variance = np.square(_changes(measure, table, value, gradient)).sum()
            else:
                variance = (table.array * np.square(gradient)).sum() * self.origin.error_scale
        has_error = math.isfinite(value) and variance * self.counts(table).sum() > _NO_ERROR**2
        return Estimate(float(value), math.sqrt(variance) if has_error else math.nan)

    def test_of_fit(self, formula: str, table: Table) -> tuple[Test, Test]:
        """Rao and Scott's tests of a model of a survey's table, by X² and by G²."""
        fit = fit_table(Model(formula), Cells(table, replace(self.origin, notes=())))
        test = fit.test_of_fit
        if not (fit.pearson > 0 and math.isfinite(test.p_value)):
            return test._replace(statistic=fit.pearson), test
        from scipy.special import fdtrc

        ratio, df1, df2 = (test.correction[name] for name in ("F", "df1", "df2"))
        ratio *= fit.deviance / fit.pearson
        by_deviance = test._replace(
            p_value=float(fdtrc(df1, df2, ratio)), correction={**test.correction, "F": ratio}
        )
        return test._replace(statistic=fit.pearson), by_deviance


def _changes(measure: Measure, table: WeightedTable, value: float, gradient: Floats) -> Floats:
    """The measure's change along each deviation: to first order, unless a replicate gives it."""
    linear = table._deviations.reshape(-1, gradient.size) @ gradient.ravel()
    if not (step := table._facts.replicate_step):
        return linear
    own = (np.array([measure(counts)[0] for counts in replicate_tables(table)]) - value) / step
    return np.where(np.isfinite(own), own, linear)
