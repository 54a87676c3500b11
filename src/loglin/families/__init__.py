"""The distributions that a response may have."""

from pkgutil import resolve_name

from loglin.core.errors import LoglinError, require_choice
from loglin.families.base import Family

# Each is imported on first use, since some need SciPy.
FAMILIES = {
    "poisson": "loglin.families.poisson:Poisson",
    "quasipoisson": "loglin.families.poisson:QuasiPoisson",
    "negbin": "loglin.families.negative_binomial:NegativeBinomial",
    "binomial": "loglin.families.logit:Binomial",
    "multinomial": "loglin.families.logit:Multinomial",
    "ordinal": "loglin.families.ordinal:Ordinal",
}
ZEROS = {
    "inflated": "loglin.families.zeros:Inflated",
    "hurdle": "loglin.families.zeros:Hurdle",
    "truncated": "loglin.families.zeros:Truncated",
}


def family_named(name: str, zeros: str | None = None) -> Family:
    require_choice("family", name, FAMILIES)
    if zeros is None:
        return resolve_name(FAMILIES[name])()
    require_choice("zeros", zeros, ZEROS)
    if name not in ("poisson", "negbin"):
        raise LoglinError(f'zeros= goes with family="poisson" or "negbin", not {name}.')
    return resolve_name(ZEROS[zeros])(has_theta=name == "negbin")
