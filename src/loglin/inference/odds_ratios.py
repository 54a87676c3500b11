"""The odds ratios of two variables: given the others, from the model, and marginal, as observed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.notes import Kind, Note
from loglin.core.table import Table
from loglin.core.words import listing, significant
from loglin.design.matrices import Matrix, dense
from loglin.formula.graph import components, graph_of
from loglin.formula.model import Model
from loglin.inference.coefficients import ON_RATIO_SCALE, exponentiated, wald_columns
from loglin.inference.findings import Findings, Part, Row
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins
from loglin.models.table.complete import TableFit

MAX_RATIOS = 100_000
_SIGNS = np.array([1.0, -1.0, -1.0, 1.0])


@dataclass(frozen=True)
class _Pair:
    """Two variables of a fitted table, and those that their association depends on."""

    fit: TableFit
    a: str
    b: str
    modifiers: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.fit.observed.levels[n]) for n in (*self.modifiers, self.a, self.b))


def modifiers_of(model: Model, a: str, b: str) -> tuple[str, ...]:
    terms = [scope for scope in model.scopes if {a, b} <= {*scope}]
    return tuple(
        name for name in model.variables if name not in (a, b) and any(name in t for t in terms)
    )


def odds_ratios(whole: Fitted, a: str, b: str, level: float) -> Findings:
    fit = whole.require(Margins, "odds_ratios").complete("odds_ratios", (a, b))
    table = fit.observed
    a, b = (table.variables[axis] for axis in table.axes([a, b]))
    pair = _Pair(fit, a, b, modifiers_of(fit.model, a, b))
    if min(pair.shape[-2:]) < 2:
        raise LoglinError(f"An odds ratio needs two levels of both {a} and {b}. Choose others.")
    if (n_ratios := math.prod(pair.shape)) > MAX_RATIOS:
        raise LoglinError(
            f"{a} and {b} have about {n_ratios:,} odds ratios, and the limit is {MAX_RATIOS:,}. "
            "Merge levels, or fit a smaller model."
        )
    model = whole.model
    others = [name for name in model.variables if name not in (a, b)]
    reference, _ = _rows(pair, "reference", level)
    title = f"Odds ratios of {a} and {b}" + (f", given {listing(others, most=6)}" if others else "")
    is_square = pair.shape[-2:] == (2, 2)
    lead = _in_words(pair, reference[0]) if is_square and not pair.modifiers else None
    parts = {
        "reference": Part(
            title if is_square else f"{title}: against the reference levels", reference, lead=lead
        )
    }
    notes = _notes(pair, model, others, reference)
    if unordered := [name for name in (a, b) if not table.has_order(name)]:
        notes.append(f"Local odds ratios need an order for {listing(unordered)}: give levels=.")
        return Findings(parts | {"local": Part("Local odds ratios", [])}, notes, level=level)
    rows, is_constant = _rows(pair, "local", level)
    shown = rows if not is_constant else [{k: rows[0][k] for k in ON_RATIO_SCALE}]
    lead = "The model makes all local odds ratios equal." if is_constant else None
    parts["local"] = Part(
        "Local odds ratios, of adjacent levels", rows, [] if is_square else shown, lead
    )
    return Findings(parts, notes, level=level)


def _corners(pair: _Pair, kind: str) -> tuple[Integers, Integers]:
    """For each ratio, the levels of a and of b in its four cells."""
    steps = np.indices([size - 1 for size in pair.shape[-2:]]).reshape(2, -1)
    if kind == "local":
        (i, j), (below_i, below_j) = steps + 1, steps
    else:
        bases = np.array([[pair.fit.coding.reference(name)] for name in (pair.a, pair.b)])
        (i, j), (below_i, below_j) = steps + (steps >= bases), np.broadcast_to(bases, steps.shape)
    return np.array([i, i, below_i, below_i]), np.array([j, below_j, j, below_j])


def _rows(pair: _Pair, kind: str, level: float) -> tuple[list[Row], bool]:
    """A row for each ratio, and whether the model makes them all equal."""
    table, (i, j) = pair.fit.observed, _corners(pair, kind)
    values, errors, is_constant = _conditional(pair, i, j)
    scale, t_df = pair.fit.origin.error_scale, pair.fit.t_df
    conditional = exponentiated(wald_columns(values, errors * scale, level, t_df))
    margin = pair.fit.cells.margin((pair.a, pair.b))
    values, errors = _observed(pair.fit, margin.observed, margin.seed, i, j)
    marginal = exponentiated(wald_columns(values, errors * scale, level, t_df))

    rows: list[Row] = []
    for stratum in product(*(table.levels[name] for name in pair.modifiers)):
        for at in range(i.shape[1]):
            row: dict[str, object] = {
                name: " vs ".join(table.levels[name][level] for level in corners[[0, 3], at])
                for name, corners in ((pair.a, i), (pair.b, j))
            }
            row |= dict(zip(pair.modifiers, stratum, strict=True))
            row |= {k: conditional[k][len(rows)] for k in ON_RATIO_SCALE}
            row["marginal"] = marginal["estimate"][at]
            row |= {f"marginal_{k}": marginal[k][at] for k in ("conf_low", "conf_high")}
            rows.append(row)
    return rows, is_constant


def _observed(
    fit: TableFit, table: Table, exposure: Floats | None, i: Integers, j: Integers
) -> tuple[Floats, Floats]:
    """Log ratios and their errors, for each two-way table along the leading axes."""
    counts = table.array
    corners = np.arange(counts.size).reshape(counts.shape)[..., i, j]
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _SIGNS @ np.log(counts if exposure is None else counts / exposure)[..., i, j]
        errors = fit.observed_errors(table, corners, _SIGNS)
    return values.ravel(), np.where(np.isfinite(values), errors, np.nan).ravel()


def _conditional(pair: _Pair, i: Integers, j: Integers) -> tuple[Floats, Floats, bool]:
    fit, names = pair.fit, (*pair.modifiers, pair.a, pair.b)
    table = fit.observed
    if fit.cells.seed is None and fit.model.is_decomposable and fit.model.includes(names):
        return *_observed(fit, table.margin(*names), None, i, j), False
    contrasts = _contrasts(pair, i, j)
    ratios = fit.parameters.mapped(contrasts.__matmul__)
    ratios = replace(ratios, is_aliased=fit.is_undescribed(_cells(pair, i, j)).any(-2).ravel())
    varying = dense(contrasts[1:] - contrasts[:-1]) if contrasts.shape[0] < 2000 else np.ones(1)
    return ratios.estimate, ratios.std_error, bool(np.abs(varying).max(initial=0) < 1e-9)


def _cells(pair: _Pair, i: Integers, j: Integers) -> Integers:
    """The four cells of each ratio, along the second last axis."""
    table, names = pair.fit.observed, (*pair.modifiers, pair.a, pair.b)
    # The other variables cancel, so any of their levels will do.
    strides = [math.prod(table.shape[axis + 1 :]) for axis in table.axes(names)]
    return np.tensordot(strides, np.indices(pair.shape), 1)[..., i, j]


def _contrasts(pair: _Pair, i: Integers, j: Integers) -> Matrix:
    """Each log ratio as a function of the design's coefficients."""
    fit, cells = pair.fit, _cells(pair, i, j)
    both, first, second, neither = (fit.design_rows(cells[..., k, :].ravel()) for k in range(4))
    return both - first - second + neither


def reference_contrasts(fit: TableFit, a: str, b: str) -> Floats:
    """The contrasts of the ratios against the reference levels, in the order of their rows."""
    pair = _Pair(fit, a, b, modifiers_of(fit.model, a, b))
    return dense(_contrasts(pair, *_corners(pair, "reference")))


def _in_words(pair: _Pair, row: Row) -> str | None:
    (low_a, high_a), (low_b, high_b) = (
        [pair.fit.levels[name][at] for at in pair.fit.coding.reference_first(name, 2)]
        for name in (pair.a, pair.b)
    )
    if not 0 < row["estimate"] < math.inf or pair.fit.cells.has_exposure:
        return None
    ratio, inverse = significant(row["estimate"], 2), significant(1 / row["estimate"], 2)
    return (
        f"The odds of {pair.a}={high_a} against {low_a} are {ratio} times as high for "
        f"{pair.b}={high_b} as for {low_b}, or {inverse} times as high for {low_b} as for {high_b}."
    )


def _notes(pair: _Pair, model: Model, others: Sequence[str], rows: Sequence[Row]) -> list[str]:
    a, b, notes = pair.a, pair.b, []
    graph = graph_of([*model.variables, a, b], model.edges)
    if b not in graph[a]:
        notes.append(f"The model has no term with both {a} and {b}, so it sets these ratios to 1.")
    elif constant := [name for name in others if name not in pair.modifiers]:
        notes.append(
            f"The model makes them the same at every level of {listing(constant, most=6)}."
        )
    if not others:
        return notes
    ignored = listing(others, most=6)
    notes.append(f"The marginal ratios are those observed, ignoring {ignored}.")
    if _is_reversed(pair, rows):
        wording = f"Simpson's paradox: ignoring {ignored} reverses the association."
        notes.append(Note(wording, Kind.REVERSAL))
    if pair.fit.cells.has_exposure:
        notes.append("With exposure, each is a ratio of rate ratios.")
    elif pair.fit.cells.seed is None:
        # Summing over a connected set of variables links only its neighbours.
        apart = {
            n
            for part in components(graph, (a, b))
            if not (graph[a] & part and graph[b] & part)
            for n in part
        }
        jointly = [name for name in others if name in apart]
        singly = [name for name in others if name not in apart and not {a, b} <= graph[name]]
        over = [listing(jointly, most=6)] * bool(jointly)
        over += [f"any one of {listing(singly, 'or', 6)}"] * bool(singly)
        if over:
            notes.append(
                f"Under the model, the table can be collapsed over {', and over '.join(over)} "
                "without changing these ratios."
            )
    return notes


def _is_reversed(pair: _Pair, rows: Sequence[Row]) -> bool:
    """Whether the association as a whole points one way in every stratum, and the other overall.

    Most comparisons must turn round, some beyond their interval, and no clear one may stay.
    """
    n_comparisons = (pair.shape[-2] - 1) * (pair.shape[-1] - 1)

    def column(name: str) -> Floats:
        return np.reshape([row[name] for row in rows], (-1, n_comparisons))

    def excludes(prefix: str, value: Floats | int) -> Mask:
        return (column(f"{prefix}conf_low") > value) | (column(f"{prefix}conf_high") < value)

    within, overall = (
        np.sign(np.round(np.minimum(column(name), 2) - 1, 9)) for name in ("estimate", "marginal")
    )
    turns = (within * overall < 0).all(axis=0)
    clearly_stays = excludes("", 1) & excludes("marginal_", 1) & (within == overall)
    clearly_turns = turns & excludes("", column("marginal"))
    return bool(turns.mean() > 0.5 and clearly_turns.any() and not clearly_stays.any())
