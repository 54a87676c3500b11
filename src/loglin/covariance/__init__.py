"""The kinds of covariance that a fit's coefficients may have."""

from collections.abc import Mapping
from typing import Any

from loglin.covariance.base import Covariance
from loglin.covariance.clustered import Clustered
from loglin.covariance.design_based import DesignBased
from loglin.covariance.model_based import ModelBased
from loglin.covariance.sandwich import Sandwich

# Of those that the options ask for, the last is used.
COVARIANCES: list[type[Covariance]] = [ModelBased, Sandwich, Clustered, DesignBased]


def covariance_for(options: Mapping[str, Any]) -> type[Covariance]:
    return [kind for kind in COVARIANCES if kind.is_asked_for(options)][-1]
