"""The summary of any estimate."""

from loglin.core.blocks import Block
from loglin.estimation.estimate import Estimate
from loglin.estimation.table_estimate import TableEstimate
from loglin.reporting.coefficients import Detail
from loglin.reporting.table_summary import table_summary


def summary_blocks(estimate: Estimate, detail: Detail) -> list[Block]:
    if isinstance(estimate, TableEstimate):
        return table_summary(estimate, detail)
    from loglin.estimation.wide import WideEstimate
    from loglin.reporting.wide_summary import wide_summary

    if isinstance(estimate, WideEstimate):
        return wide_summary(estimate, detail)
    from loglin.estimation.row_estimate import RowEstimate
    from loglin.reporting.regression_summary import regression_summary

    assert isinstance(estimate, RowEstimate)
    return regression_summary(estimate, detail)
