"""The report: one HTML file that needs nothing else."""

import base64
import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from loglin import plot
from loglin.core.errors import LoglinError
from loglin.display.findings import findings_blocks
from loglin.display.render.blocks import Block, Bullets, Heading
from loglin.display.render.flat_layout import flat_layout
from loglin.display.render.markup import as_html
from loglin.display.report.in_words import findings_in_words
from loglin.display.report.worst_cells import worst_fitted
from loglin.display.summary import summary_parts
from loglin.inference.findings import Findings, Row
from loglin.inference.hypotheses.term_tests import edge_tests
from loglin.inference.odds_ratios import odds_ratios
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins
from loglin.models.observations import Observations
from loglin.plot.drawing.canvas import PublicFit, detached

_MOST_PAIRS = 6
_MOST_RATIOS = 24
_MOST_CURVES = 4
_MOST_CELLS_LISTED = 400

_FOREST = {"forest": "The ratios that the model estimates, with 95% intervals."}
_OF_TABLES = [
    {"profiles": "How likely each latent class is to give each answer, with 95% intervals."},
    {
        "mosaic": "Each tile's area is a count; any colour shows how far the model misses it.",
        "heatmap": "The colour of each cell shows how far the model misses its count.",
    },
    {"strengths": "How strong the association is in each layer, with 95% intervals."},
    {"scores": "Where the model places each level, with 95% intervals."},
    {"graph": "A line joins two variables that the model lets be associated."},
    _FOREST,
]
_OF_REGRESSIONS = [
    _FOREST,
    {"groups": "Each group against a typical one, in order, with 95% intervals."},
    {"rootogram": "How often each count occurs, hung from how often the model expects it."},
    {"residuals": "Residuals against fitted values. A trend suggests a missing term."},
]


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str


def report_html(fit: PublicFit, call: str, search: Findings | None, title: str | None) -> str:
    fitted = fit._fitted
    parts = summary_parts(fitted, False, "wald")
    data: list[Block] = [Heading("Data and model"), *parts["head"][1:]]
    results: list[Block] = []
    edges = _edges(fitted)
    ratios = _ratios(fitted, edges)
    for found in ratios:
        main = replace(found, parts={"main": found.parts["reference"]}, notes=())
        results += findings_blocks(main) + ([Bullets(found.notes)] if found.notes else [])
    observations = fitted.offering(Observations)
    if observations and fitted.offering(Margins) and observations.mean.size <= _MOST_CELLS_LISTED:
        data += flat_layout(fitted.observed.array, fitted.levels, full=True)
    worst = worst_fitted(observations) if observations else []
    finding = findings_in_words(fitted, edges, ratios)
    chosen = [] if search is None else findings_blocks(replace(search, notes=()))
    if search is not None:
        finding.append(search.notes[-1])
    results += [*parts["coefficients"], *worst, *parts["notes"]]
    template = files("loglin.display.report").joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True).render(
        title=title or fitted.description.title,
        subject=fitted.origin.name,
        finding=finding,
        before=Markup(as_html([*data, *parts["fit"], *chosen], 2)),
        pictures=_pictures(fit),
        after=Markup(as_html(results, 2)),
        call=call,
    )


def _edges(fit: Fitted) -> Sequence[Row]:
    is_testable = fit.offering(Margins) and fit.origin.has_sample_size
    return edge_tests(fit).parts["edges"].rows if is_testable else ()


def _ratios(fit: Fitted, edges: Sequence[Row]) -> list[Findings]:
    """The odds ratios of the strongest pairs that have few enough to read."""
    found = []
    for a, b in ([(row["a"], row["b"]) for row in edges] or fit.model.edges)[:_MOST_PAIRS]:
        with contextlib.suppress(LoglinError):
            found.append(odds_ratios(fit, a, b, 0.95))
    return [ratios for ratios in found if len(ratios.parts["reference"].rows) <= _MOST_RATIOS]


def _pictures(fit: PublicFit) -> list[Picture]:
    """For each purpose, the first figure that suits the fit. One that does not suit refuses."""
    purposes = _OF_TABLES if fit._fitted.offering(Margins) else _OF_REGRESSIONS
    figures = [{getattr(plot, name): text for name, text in own.items()} for own in purposes]
    for column in [*dict.fromkeys(fit._fitted.curved_terms.values())][:_MOST_CURVES][::-1]:
        curve = partial(plot.curve, along=column, against="typical")
        figures.insert(
            1, {curve: f"The ratio at each {column} against its median, with its 95% band."}
        )
    pictures = []
    for choices in figures:
        for draw, caption in choices.items():
            with contextlib.suppress(LoglinError), detached():
                image = io.BytesIO()
                figure = draw(fit).figure
                figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
                encoded = base64.b64encode(image.getvalue()).decode()
                pictures.append(Picture(caption, f"data:image/svg+xml;base64,{encoded}"))
                break
    return pictures
