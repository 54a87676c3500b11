"""The summary of any estimate."""

from loglin.core.document import Block
from loglin.estimation.estimate import Estimate
from loglin.estimation.table_estimate import TableEstimate
from loglin.report.coefficients import Detail
from loglin.report.table_summary import table_summary


def summary_blocks(estimate: Estimate, detail: Detail) -> list[Block]:
    if isinstance(estimate, TableEstimate):
        return table_summary(estimate, detail)
    from loglin.estimation.row_estimate import RowEstimate
    from loglin.report.regression_summary import regression_summary

    assert isinstance(estimate, RowEstimate)
    return regression_summary(estimate, detail)
