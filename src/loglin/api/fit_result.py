"""`Fit`: what users hold after fitting a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from loglin.api.call import Call
from loglin.api.result import Result
from loglin.api.table import Table, public
from loglin.core.errors import require_choice
from loglin.core.records import Records
from loglin.display.coefficients import Detail
from loglin.display.plain_data import estimate_as_dict
from loglin.display.render.blocks import Block
from loglin.display.render.displayed import Displayed, Text
from loglin.display.render.plain_text import as_text
from loglin.display.summary import summary_blocks
from loglin.families.statistics import RESIDUAL_KINDS
from loglin.formula.model import Model
from loglin.inference.coefficients import coefficient_columns
from loglin.inference.margins import fitted_margin
from loglin.inference.wald import ON_RATIO_SCALE, exponentiated
from loglin.io.options import ReadOptions
from loglin.models.fitted import Fitted

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """A fitted model. It is immutable, and computes its costly parts on first use."""

    _fitted: Fitted
    _call: Call

    @property
    def model(self) -> Model:
        return self._fitted.model

    @property
    def deviance(self) -> float:
        """G², the likelihood-ratio statistic against the saturated model."""
        return self._fitted.deviance

    @property
    def pearson(self) -> float:
        """Pearson's X²."""
        return self._fitted.pearson

    @property
    def df(self) -> float:
        """The cells with a positive fitted value, less the design's rank on them."""
        return self._fitted.df

    @property
    def p_value(self) -> float:
        """The upper tail of G²; NaN where G² tests nothing."""
        return self._fitted.p_value

    @property
    def loglik(self) -> float:
        """The full log-likelihood."""
        return self._fitted.loglik

    @property
    def aic(self) -> float:
        return self._fitted.aic

    @property
    def bic(self) -> float:
        """Its n is a table's total count, a logit's trials, or another regression's rows."""
        return self._fitted.bic

    @property
    def n_params(self) -> int:
        """The design's rank off the structural zeros."""
        return self._fitted.n_params

    @property
    def null_deviance(self) -> float:
        """G² of the model with only an intercept, and the exposure."""
        return self._fitted.null_deviance

    @property
    def null_df(self) -> float:
        return self._fitted.null_df

    @property
    def dispersion(self) -> float:
        """X²/df for a quasi-Poisson fit, and otherwise 1."""
        return self._fitted.dispersion

    @property
    def theta(self) -> float | None:
        """The shape of a negative binomial, whose variance is μ + μ²/θ; otherwise None."""
        return self._fitted.theta

    @property
    def theta_std_error(self) -> float | None:
        return self._fitted.theta_std_error

    @property
    def mle_exists(self) -> bool | None:
        """False if some cells are fitted as exactly 0; None if that cannot be settled."""
        return self._fitted.mle_exists

    @property
    def notes(self) -> list[str]:
        """Everything that was left out, filled in or assumed."""
        return list(self._fitted.notes)

    @property
    def observed(self) -> Any:
        """The counts: a `Table` from `fit`, an array in row order from `glm`."""
        observed = self._fitted.observed
        if isinstance(observed, Records):
            observed = observed.margin(*observed.variables)
        return public(observed)

    @property
    def fitted(self) -> Any:
        """The expected counts, laid out as `observed`."""
        return public(self._fitted.fitted)

    @property
    def probabilities(self) -> Any:
        """The fitted probability of each cell of a table, or of each row's outcomes in a logit."""
        return public(self._fitted.probabilities)

    @property
    def fitted_errors(self) -> Table:
        """The standard error of each fitted count of a table, under its sampling scheme."""
        return public(self._fitted.fitted_errors)

    def residuals(self, kind: str = "pearson") -> Any:
        """The `raw`, `pearson`, `deviance` or `adjusted` residuals, laid out as `observed`."""
        require_choice("kind", kind, RESIDUAL_KINDS)
        return public(self._fitted.residuals(kind))

    def coefficients(
        self, exponentiate: bool = False, level: float = 0.95, interval: str = "wald"
    ) -> pd.DataFrame:
        """Estimates with their errors, tests and confidence limits.

        `exponentiate` turns the estimates and limits into ratios; errors stay on the log scale.
        `interval` is `"wald"` or `"profile"`, which refits several times for each coefficient.
        """
        import pandas as pd

        columns = coefficient_columns(self._fitted, level, interval)
        effects = self._fitted.effects
        columns = exponentiated(columns) if exponentiate else columns
        return pd.DataFrame(np.column_stack([*columns.values()]), effects.names(), [*columns])

    def cov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        import pandas as pd

        covariance = self._fitted.covariance()
        names = self._fitted.effects.names()
        return pd.DataFrame(covariance, names, names, copy=False)

    def margin(
        self, *variables: str, given: Mapping[str, object] | Sequence[str] | str | None = None
    ) -> Table:
        """The expected counts of a margin.

        `given={"sex": "F"}` keeps to those labels. `given="sex"` gives the probabilities of the
        margin within each level of that variable.
        """
        return public(fitted_margin(self._fitted, variables, given))

    def predict(
        self, data: object, kind: str = "count", level: float = 0.95, **options: Unpack[ReadOptions]
    ) -> pd.DataFrame:
        """`estimate`, `conf_low` and `conf_high` of the mean for each row of new data.

        `"count"` needs the exposure or trials that the fit had. `"rate"`, or `"probability"` for a
        logit, does not. A multinomial fit has a column for each outcome under each heading.
        """
        import pandas as pd

        from loglin.inference.prediction import predict

        found = predict(self._fitted, data, kind, level, options)
        index = (
            data.index
            if isinstance(data, pd.DataFrame) and len(data) == len(found.estimate)
            else None
        )
        columns = {name: getattr(found, name) for name in ON_RATIO_SCALE}
        if not found.outcomes:
            return pd.DataFrame(columns, index)
        frames = {name: pd.DataFrame(part, index, found.outcomes) for name, part in columns.items()}
        return pd.concat(frames, axis=1)

    def logit(self, response: str) -> Fit:
        """The logit model that a table's model implies for one of its variables."""
        from loglin.inference.equivalent_logit import equivalent_logit

        return Fit(
            equivalent_logit(self._fitted, response), self._call.then(f".logit({response!r})")
        )

    def odds_ratios(self, a: str, b: str, level: float = 0.95) -> Result:
        """The model's odds ratios of two variables given the others, beside the marginal ones.

        `.reference` compares each level with the first, and `.local` with the one before.
        """
        from loglin.inference.odds_ratios import odds_ratios

        return Result(odds_ratios(self._fitted, a, b, level))

    def term_tests(self) -> Result:
        """Test each term that can be dropped from the model."""
        from loglin.inference.hypotheses.term_tests import term_tests

        return Result(term_tests(self._fitted))

    def edge_tests(self) -> Result:
        """Test each edge of a table's model, by dropping all terms that hold both its variables."""
        from loglin.inference.hypotheses.edges import edge_tests

        return Result(edge_tests(self._fitted))

    def monte_carlo(self, draws: int = 9999, seed: int | None = None) -> Result:
        """Test the fit of a table's model by simulation, for counts too small for chi-squared."""
        from loglin.inference.hypotheses.monte_carlo import monte_carlo

        return Result(monte_carlo(self._fitted, draws, seed))

    def simulate(
        self, draws: int | None = None, seed: int | None = None, *, records: int | None = None
    ) -> Any:
        """New data from the fitted model, laid out as `observed`; with `draws`, so many sets.

        With `records`, a frame of that many synthetic records from a table's model. That is
        also what a model gives whose table is too large to build.
        """
        from loglin.inference.simulation import simulate

        drawn = simulate(self._fitted, draws, seed, records)
        return drawn.to_frame() if isinstance(drawn, Records) else public(drawn)

    def summary(self, full: bool = False, interval: str = "wald") -> str:
        """The data, the model, its fit and coefficients, and notes. `full` omits no coefficient."""
        return Text(as_text(self._blocks(full, interval)))

    def to_dict(self, interval: str = "wald") -> dict[str, Any]:
        """The statistics and coefficients in JSON's types, with None for what is not finite."""
        return estimate_as_dict(self._fitted, interval)

    def _blocks(self, full: bool = False, interval: str = "wald") -> list[Block]:
        return summary_blocks(self._fitted, Detail(full, interval))
