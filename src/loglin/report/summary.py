"""The summary of any estimate."""

from loglin.core.document import Block
from loglin.estimation.estimate import Estimate
from loglin.estimation.table_estimate import TableEstimate
from loglin.report.table_summary import table_summary


def summary_blocks(estimate: Estimate, full: bool = False) -> list[Block]:
    """With `full`, every coefficient is listed."""
    assert isinstance(estimate, TableEstimate)
    return table_summary(estimate, full)
