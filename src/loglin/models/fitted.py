"""What every fitted model can tell. Costly parts are computed on first use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from loglin.core.arrays import Floats, Mask
from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels
from loglin.core.table import Table
from loglin.design.base import Design
from loglin.design.coding import Coding
from loglin.formula.model import Model
from loglin.models.table.cells import Origin
from loglin.solvers.newton import Likelihood
from loglin.solvers.parameters import Effects, Parameters


@dataclass(frozen=True)
class Profile:
    """What it takes to refit with a listed coefficient held fixed."""

    likelihood: Likelihood
    face: Mask
    parameters: Parameters
    functions: Floats
    """Each listed coefficient as a combination of the design's last ones."""


class Fitted(ABC):
    model: Model
    coding: Coding
    origin: Origin

    @property
    @abstractmethod
    def levels(self) -> Levels:
        """Of the variables, or factors."""

    @property
    @abstractmethod
    def deviance(self) -> float: ...

    @property
    @abstractmethod
    def mle_exists(self) -> bool | None:
        """None where that cannot be settled."""

    @property
    @abstractmethod
    def df(self) -> float: ...

    @property
    @abstractmethod
    def full_rank(self) -> int:
        """Of the design on all possible cells."""

    @property
    def n_params(self) -> int:
        return self.full_rank

    @property
    def formula(self) -> str:
        return self.model.formula

    @property
    @abstractmethod
    def dissimilarity(self) -> float:
        """The share of the observations that would have to move for the fit to be perfect."""

    @property
    @abstractmethod
    def pearson(self) -> float: ...

    @property
    @abstractmethod
    def loglik(self) -> float: ...

    @property
    @abstractmethod
    def null_deviance(self) -> float: ...

    @property
    @abstractmethod
    def null_df(self) -> float: ...

    @property
    @abstractmethod
    def sample_size(self) -> float:
        """The n of BIC."""

    @property
    @abstractmethod
    def is_testable(self) -> bool:
        """Whether the deviance can be referred to a chi-squared distribution."""

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def observed(self) -> Any: ...

    @property
    @abstractmethod
    def fitted(self) -> Any: ...

    @abstractmethod
    def margin(self, variables: Sequence[str]) -> Table:
        """The fitted counts of these variables."""

    @abstractmethod
    def residuals(self, kind: str) -> Any: ...

    @property
    @abstractmethod
    def effects(self) -> Effects: ...

    @abstractmethod
    def covariance(self) -> Floats:
        """Of the coefficients in `effects`."""

    @property
    def theta(self) -> float | None:
        """The shape of a negative binomial."""
        return None

    @property
    def theta_std_error(self) -> float | None:
        return None

    @property
    def t_df(self) -> float | None:
        """The df of Student's t, where a dispersion is estimated or errors are clustered."""
        return None

    @property
    def probabilities(self) -> Any:
        raise LoglinError("A model for counts in rows has no probabilities. Use fitted.")

    @property
    def fitted_errors(self) -> Table:
        raise LoglinError("Only a complete table has errors for its cells. Use predict, or margin.")

    @abstractmethod
    def profile(self) -> Profile: ...

    @property
    def has_quick_effects(self) -> bool:
        """Whether a summary may compute the coefficients unasked."""
        return True

    @property
    def dispersion(self) -> float:
        """The factor by which variances are scaled."""
        return 1.0

    @property
    def p_value(self) -> float:
        return chi2_tail(self.deviance, self.df) if self.is_testable else math.nan

    @property
    def pearson_p_value(self) -> float:
        return chi2_tail(self.pearson, self.df) if self.is_testable else math.nan

    @property
    def has_criteria(self) -> bool:
        """Whether the likelihood has a scale of its own, so that AIC and BIC mean something."""
        return self.origin.has_sample_size

    @property
    def aic(self) -> float:
        return self._penalised(2)

    @property
    def bic(self) -> float:
        return self._penalised(math.log(self.sample_size))

    def _penalised(self, cost: float) -> float:
        if not self.has_criteria:
            return math.nan
        return -2 * self.loglik + cost * (self.n_params + (self.theta is not None))


class Observations(Fitted):
    """An estimate that holds a fitted value for every cell, or row, of its data."""

    rank: int
    """Of the design on the facial set."""

    @property
    @abstractmethod
    def space(self) -> Design:
        """A design whose columns span the model."""

    @property
    @abstractmethod
    def offset(self) -> Floats: ...

    @property
    def own_offset(self) -> Floats:
        """Without the frequencies that a Poisson regression folds into it."""
        return self.offset

    @property
    @abstractmethod
    def possible(self) -> Mask: ...

    @property
    @abstractmethod
    def face(self) -> Mask: ...
