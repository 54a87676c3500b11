"""Log-linear models for counts and contingency tables."""

from loglin import datasets
from loglin.api.fit_result import Fit
from loglin.api.tables import fit, table
from loglin.core.errors import LoglinError
from loglin.core.table import Table
from loglin.formula.model import Model

__version__ = "0.1.0"
__all__ = ["Fit", "LoglinError", "Model", "Table", "datasets", "fit", "table"]
