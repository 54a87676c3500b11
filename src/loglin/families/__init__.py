"""The distributions that a response may have."""

from pkgutil import resolve_name

from loglin.core.errors import require_choice
from loglin.families.base import Family

# Each is imported on first use, since some need SciPy.
FAMILIES = {
    "poisson": "loglin.families.poisson:Poisson",
    "quasipoisson": "loglin.families.poisson:QuasiPoisson",
    "negbin": "loglin.families.negative_binomial:NegativeBinomial",
    "binomial": "loglin.families.logit:Binomial",
    "multinomial": "loglin.families.logit:Multinomial",
}


def family_named(name: str) -> Family:
    require_choice("family", name, FAMILIES)
    return resolve_name(FAMILIES[name])()
