"""The kinds of covariance that a fit's coefficients may have."""

from collections.abc import Mapping
from typing import Any

from loglin.covariance.base import Covariance
from loglin.covariance.clustered import Clustered
from loglin.covariance.design_based import DesignBased
from loglin.covariance.model_based import ModelBased
from loglin.covariance.multiway import Multiway
from loglin.covariance.newey_west import NeweyWest
from loglin.covariance.sandwich import Sandwich

# Of those that the options ask for, the last is used.
COVARIANCES: list[type[Covariance]] = [
    ModelBased,
    Sandwich,
    Clustered,
    Multiway,
    DesignBased,
    NeweyWest,
]


def covariance_for(options: Mapping[str, Any]) -> type[Covariance]:
    """The kind that a verb's options choose, once it has checked them."""
    kind = [kind for kind in COVARIANCES if kind.is_asked_for(options)][-1]
    kind.check(options)
    return kind
