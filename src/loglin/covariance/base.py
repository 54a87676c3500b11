"""What a kind of covariance provides, and what it is made from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.distributions import chi2_tail
from loglin.core.factor import Grouping
from loglin.core.system.parallel import own_threads
from loglin.families.base import Family
from loglin.families.objective import total


class Test(NamedTuple):
    statistic: float
    df: float
    p_value: float
    method: str = "likelihood ratio"

    @classmethod
    def of(cls, chi_squared: float, df: float, error_df: float | None, *methods: str) -> "Test":
        """By χ² under the first method's name or, given the error's df, by F under the second's."""
        if error_df is None:
            return cls(chi_squared, df, chi2_tail(chi_squared, df), methods[0])
        from scipy.special import fdtrc

        ratio = chi_squared / df if df else np.nan
        return cls(ratio, df, float(fdtrc(df, error_df, ratio)), methods[1])

    def row(self) -> dict[str, float]:
        return {"statistic": self.statistic, "df": self.df, "p_value": self.p_value}


@dataclass(frozen=True, eq=False)
class Solution:
    """A regression at its maximum, with the scores and the information there."""

    family: Family
    y: Floats
    frequency: Floats | None
    offset: Floats
    design: Any
    """On the facial set."""
    beta: Floats
    mean: Floats
    """Shaped as `y`, for one occurrence of each row."""

    def repeated(self, cells: Floats) -> Floats:
        """Values of the cells, each times its row's frequency, flat."""
        return (cells if self.frequency is None else cells * self.frequency).ravel()

    @property
    def weights(self) -> Floats:
        """W in the expected information X'WX."""
        return self.repeated(self.family.expected_information(self.y, self.mean))

    @cached_property
    def inverse(self) -> tuple[Floats, Floats]:
        """R, where RR' is a generalised inverse of the information; and the null space."""
        with own_threads(self.y.shape[-1], self.design.n_columns - self.design.n_effects):
            return self.design.inverse(self.weights)

    @property
    def root(self) -> Floats:
        return self.inverse[0]

    def n_free(self, cells: Mask) -> int:
        """How many of these cells are free to vary: all but one in a row whose total is fixed."""
        n_cells = total(np.positive, self.frequency, cells.reshape(self.y.shape).view(np.int8))
        n_rows = self.y.shape[-1] if self.frequency is None else self.frequency.sum()
        return round(n_cells - n_rows * bool(self.family.most_outcomes))

    @cached_property
    def df(self) -> int:
        return self.n_free(self.design.rows) - self.design.rank

    @cached_property
    def pearson(self) -> float:
        return total(self.family.pearson_terms, self.frequency, self.y, self.mean)

    @cached_property
    def deviance(self) -> float:
        return max(total(self.family.unit_deviance, self.frequency, self.y, self.mean), 0.0)

    @cached_property
    def loglik(self) -> float:
        if not self.family.has_likelihood:
            return np.nan
        return total(self.family.saturated_loglik, self.frequency, self.y) - self.deviance / 2

    @property
    def dispersion(self) -> float:
        if self.family.has_likelihood:
            return 1.0
        return self.pearson / self.df if self.df > 0 else np.nan


@dataclass(frozen=True, eq=False)
class Covariance(ABC):
    """How uncertain a fit's coefficients are, and how it is tested against a submodel."""

    solution: Solution
    clusters: Grouping | None = None

    is_model_based: ClassVar[bool] = False
    """Whether it trusts the likelihood, as profiles and tests of fit do."""

    @classmethod
    @abstractmethod
    def is_asked_for(cls, options: Mapping[str, Any]) -> bool:
        """Whether a verb's options choose it."""

    @property
    @abstractmethod
    def root(self) -> Floats:
        """A matrix that, times its transpose, is the covariance of the design's coefficients."""

    @property
    def unseen_root(self) -> Floats:
        """The same for the variance that it is blind to, as the model has it, for predictions."""
        return self.solution.root[:, :0]

    @property
    def df(self) -> float | None:
        """The df of t and F, or None for the normal and χ²."""
        return None if self.solution.family.has_likelihood else self.solution.df

    @property
    def description(self) -> str | None:
        return None

    @abstractmethod
    def test(self, small: Solution, df: float) -> Test:
        """Test a submodel, which has `df` fewer parameters."""

    def test_without_refit(self, values: Floats, loadings: Floats) -> Test | None:
        """Test that linear functions are 0, from their values at the solution and on its root.

        None if that needs the submodel's fit.
        """
        return None

    def is_blind_to(self, loadings: Floats) -> Mask:
        """Which functions it has no variance for, given their values on the solution's `root`."""
        return np.zeros(len(loadings), bool)

    @abstractmethod
    def effect_variances(
        self, codes: Sequence[Integers], predictor: Callable[[Floats], Floats]
    ) -> Floats:
        """What absorbed effects at these levels add to the variance of new rows' predictor."""
