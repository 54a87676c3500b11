"""The verb for reports."""

import os
from pathlib import Path

from loglin.api.fit_result import Fit
from loglin.api.selection import Search
from loglin.core.errors import LoglinError
from loglin.io.write.output_file import whole_file


def report(fit: Fit | Search, path: str | os.PathLike[str], *, title: str | None = None) -> Path:
    """Write a fit, or a search with its best fit, as one self-contained HTML file.

    Args:
        fit: What `fit`, `glm` or `search` returned.
        path: The file to write, which is also the result.
        title: The page's heading; by default the kind of model.
    """
    from loglin.display.report.page import report_html

    chosen, search = (fit.best, fit._findings) if isinstance(fit, Search) else (fit, None)
    if not isinstance(chosen, Fit):
        raise LoglinError("A report is of a fit or a search. Make one with fit, glm or search.")
    with whole_file(path, [chosen._call.arguments["data"]]) as scratch:
        scratch.write_text(
            report_html(chosen, chosen._call.text(), search, title), encoding="utf-8"
        )
    return Path(path)
