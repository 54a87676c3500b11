"""The report: one HTML file that needs nothing else."""

import base64
import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from loglin import plot
from loglin.core.errors import LoglinError
from loglin.display.coefficients import Detail
from loglin.display.findings import findings_blocks
from loglin.display.render.blocks import Block, Bullets, Heading
from loglin.display.render.flat_layout import flat_layout
from loglin.display.render.markup import as_html
from loglin.display.report.in_words import regression_finding, table_finding
from loglin.display.report.worst_cells import worst_cells, worst_rows
from loglin.display.summary import summary_blocks
from loglin.inference.findings import Findings, Row
from loglin.inference.hypotheses.edges import edge_tests
from loglin.inference.odds_ratios import odds_ratios
from loglin.models.fitted import Fitted
from loglin.models.regression.fit import RegressionFit
from loglin.models.table.complete import TableFit
from loglin.plot.drawing.canvas import PublicFit, detached

_MOST_PAIRS = 6
_MOST_RATIOS = 24
_MOST_CELLS_LISTED = 400


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str


def report_html(fit: PublicFit, call: str, search: Findings | None, title: str | None) -> str:
    estimate = fit._fitted
    sections = _by_heading(summary_blocks(estimate, Detail()))
    name, described = next(iter(sections.items()))
    data: list[Block] = [Heading("Data and model"), *described[1:]]
    results: list[Block] = []
    if isinstance(estimate, RegressionFit):
        finding, worst = regression_finding(estimate), worst_rows(estimate)
        subject = estimate.sample.name
    else:
        edges, subject = _edges(estimate), estimate.origin.name
        ratios = _ratios(estimate, edges)
        has_exposure = isinstance(estimate, TableFit) and estimate.cells.has_exposure
        finding, worst = table_finding(estimate, edges, ratios, has_exposure), []
        for found in ratios:
            results += findings_blocks(
                replace(found, parts={"main": found.parts["reference"]}, notes=())
            )
            results += [Bullets(found.notes)] if found.notes else []
        if isinstance(estimate, TableFit):
            worst = worst_cells(estimate)
            if estimate.mean.size <= _MOST_CELLS_LISTED:
                table = estimate.observed
                data += flat_layout(estimate.counts.reshape(table.shape), table.levels, full=True)
    chosen = [] if search is None else findings_blocks(replace(search, notes=()))
    if search is not None:
        finding.append(search.notes[-1])
    fitting = [
        block
        for key, part in sections.items()
        if key not in (name, "Coefficients", "Notes")
        for block in part
    ]
    results += [*sections.get("Coefficients", ()), *worst, *sections.get("Notes", ())]
    template = files("loglin.display.report").joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True).render(
        title=title or name,
        subject=subject,
        finding=finding,
        before=Markup(as_html([*data, *fitting, *chosen], 2)),
        pictures=_pictures(fit),
        after=Markup(as_html(results, 2)),
        call=call,
    )


def _by_heading(blocks: Sequence[Block]) -> dict[str, list[Block]]:
    sections: dict[str, list[Block]] = {}
    for block in blocks:
        if isinstance(block, Heading):
            section = sections[block.text] = []
        section.append(block)
    return sections


def _edges(estimate: Fitted) -> Sequence[Row]:
    return edge_tests(estimate).parts["edges"].rows if estimate.origin.has_sample_size else ()


def _ratios(estimate: Fitted, edges: Sequence[Row]) -> list[Findings]:
    """Of the strongest pairs that have few enough to read."""
    found = []
    for a, b in ([(row["a"], row["b"]) for row in edges] or estimate.model.edges)[:_MOST_PAIRS]:
        with contextlib.suppress(LoglinError):
            found.append(odds_ratios(estimate, a, b, 0.95))
    return [ratios for ratios in found if len(ratios.parts["reference"].rows) <= _MOST_RATIOS]


def _pictures(fit: PublicFit) -> list[Picture]:
    """For each purpose, the first figure that suits the fit. One that does not suit refuses."""
    Choice = tuple[Callable[[Any], Any], str]
    forest: Choice = (plot.forest, "The ratios that the model estimates, with 95% intervals.")
    purposes: list[list[Choice]] = [
        [
            (
                plot.mosaic,
                "Each tile's area is a count; its colour shows how far the model misses it.",
            ),
            (plot.heatmap, "The colour of each cell shows how far the model misses its count."),
        ],
        [(plot.graph, "A line joins two variables that the model lets be associated.")],
        [forest],
    ]
    if isinstance(fit._fitted, RegressionFit):
        purposes = [
            [forest],
            [
                (
                    plot.rootogram,
                    "How often each count occurs, hung from how often the model expects it.",
                )
            ],
            [(plot.residuals, "Residuals against fitted values. A trend suggests a missing term.")],
        ]
    pictures = []
    for choices in purposes:
        for draw, caption in choices:
            with contextlib.suppress(LoglinError), detached():
                image = io.BytesIO()
                draw(fit).figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
                encoded = base64.b64encode(image.getvalue()).decode()
                pictures.append(Picture(caption, f"data:image/svg+xml;base64,{encoded}"))
                break
    return pictures
