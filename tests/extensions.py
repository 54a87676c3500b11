"""A family, a term and a covariance that loglin lacks, each written only against its protocol."""

import numpy as np
from scipy.stats import nbinom

from loglin.covariance.sandwich import Sandwich
from loglin.families.base import Derivatives
from loglin.families.poisson import Poisson, times_log
from loglin.terms.base import Term


class Geometric(Poisson):
    name, title = "geometric", "Geometric regression"

    def derivatives(self, y, eta):
        mean = np.exp(eta)
        loglik = times_log(y, eta) - (y + 1) * np.log1p(mean)
        return Derivatives(mean, (y - mean) / (1 + mean), (y + 1) * mean / (1 + mean) ** 2, loglik)

    def variance(self, y, mean):
        return mean * (1 + mean)

    def expected_information(self, y, mean):
        return mean / (1 + mean)

    def saturated_loglik(self, y):
        return nbinom.logpmf(y, 1, 1 / (1 + y))

    def unit_deviance(self, y, mean):
        return 2 * (self.saturated_loglik(y) - nbinom.logpmf(y, 1, 1 / (1 + mean)))

    def draw(self, mean, random):
        return random.geometric(1 / (1 + mean)) - 1.0

    def cdf(self, counts, mean):
        return nbinom.cdf(counts, 1, 1 / (1 + mean))


class Powers(Term):
    """`powers(x, 3)`: the first powers of x about its mean."""

    parameters, constants = ("x",), ("degree",)

    def learn(self, data):
        return {"centre": float(np.nanmean(data.numbers(self.atom.columns[0])))}

    def labels(self, state):
        return [str(k + 1) for k in range(int(self.atom.constants[0]))]

    def columns(self, state, data):
        centred = data.numbers(self.atom.columns[0]) - state["centre"]
        return np.array([centred ** int(k) for k in self.labels(state)])


class HC1(Sandwich):
    description = "robust (HC1)"

    @property
    def correction(self):
        return (self.solution.df + self.solution.design.rank) / self.solution.df
