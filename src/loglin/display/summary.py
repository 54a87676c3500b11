"""The summary of any estimate."""

from loglin.display.coefficients import Detail
from loglin.display.render.blocks import Block
from loglin.display.table_summary import table_summary
from loglin.models.fitted import Fitted
from loglin.models.table.complete import TableFit


def summary_blocks(estimate: Fitted, detail: Detail) -> list[Block]:
    if isinstance(estimate, TableFit):
        return table_summary(estimate, detail)
    from loglin.display.wide_summary import wide_summary
    from loglin.models.wide.fit import WideFit

    if isinstance(estimate, WideFit):
        return wide_summary(estimate, detail)
    from loglin.display.regression_summary import regression_summary
    from loglin.models.regression.fit import RegressionFit

    assert isinstance(estimate, RegressionFit)
    return regression_summary(estimate, detail)
