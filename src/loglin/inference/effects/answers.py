"""Means and their contrasts, with intervals by the delta method, as tables."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.errors import LoglinError, require_choice
from loglin.core.words import amount, listing
from loglin.covariance.estimates import Estimates
from loglin.design.matrices import from_entries
from loglin.families.links import IDENTITY, LOG, LOGIT, Link
from loglin.inference.coefficients import ON_RATIO_SCALE, wald_columns
from loglin.inference.effects.averaging import Means
from loglin.inference.effects.question import Question
from loglin.inference.findings import Findings, Intervals

SCALES = {"ratio": LOG, "difference": IDENTITY, "odds": LOGIT}
_SCALE_NAMES = {"ratio": "ratios", "difference": "differences", "odds": "odds ratios"}
PAIRS = ("reference", "all", "adjacent")
_MOST_PAIRS = 100_000


def mean_findings(means: Means, per: float, level: float) -> Findings:
    question, link = means.question, means.question.fit.family.link
    values = means.estimates.values
    with np.errstate(all="ignore"):
        linked = link.of(values)
        is_known = np.isfinite(linked) & ~means.is_on_boundary
        errors = np.where(is_known, means.estimates.errors(with_unseen=True), np.nan)
        limits = wald_columns(linked, errors * link.slope(values), level, question.fit.t_df)
        columns = {"estimate": values, "std_error": errors}
        columns |= {side: link.inverse(limits[side]) for side in ("conf_low", "conf_high")}
    labels = [{**key, **own.labels} for key in means.keys for own in question.levels]
    quantity = _quantity(question, per)
    shown = Intervals(quantity, [own.name for own in question.variables], None, False)
    columns = {name: per * own for name, own in columns.items()}
    return _findings("means", means, labels, columns, shown, level, [])


def contrast_findings(means: Means, scale: str, pairs: str, per: float, level: float) -> Findings:
    question, fit = means.question, means.question.fit
    chosen = _pairs(question, pairs)
    starts = np.arange(len(means.keys))[:, None, None] * len(question.levels)
    first, second = (starts + np.array(chosen)).reshape(-1, 2).T
    compared = _differences(means.estimates, SCALES[scale], first, second)
    # On the link's scale a contrast is like a coefficient, and is judged as one.
    linked = _differences(means.estimates, fit.family.link, first, second)
    is_known = np.isfinite(linked.values) & ~linked.is_blind
    is_known &= ~(means.is_on_boundary[first] | means.is_on_boundary[second])
    errors = np.where(is_known, compared.errors(with_unseen=scale == "difference"), np.nan)
    columns = wald_columns(compared.values, errors, level, fit.t_df)
    del columns["z"]
    columns["p_value"] = columns.pop("p_value")
    with np.errstate(over="ignore"):
        if scale == "difference":
            columns |= {name: per * columns[name] for name in (*ON_RATIO_SCALE, "std_error")}
        else:
            columns |= {name: np.exp(columns[name]) for name in ON_RATIO_SCALE}
    notes = []
    if pairs == "all":
        columns["p_adjusted"] = _holm(columns["p_value"].reshape(len(means.keys), -1)).ravel()
        notes.append(
            f"Adjusted p-values are Holm's, for {len(chosen)} pairs; intervals are not adjusted."
        )
    if (linked.is_blind & np.isfinite(linked.values) & (linked.values != 0)).any():
        notes.append("Some contrasts rest on too few clusters or rows for a robust error.")
    name = ":".join(own.name for own in question.variables)
    names = [":".join(own.labels.values()) for own in question.levels]
    labels = [{**key, name: f"{names[i]} vs {names[j]}"} for key in means.keys for i, j in chosen]
    is_ratio = scale != "difference"
    title = f"{_quantity(question, None if is_ratio else per)}: {_SCALE_NAMES[scale]}"
    return _findings(
        "contrasts",
        means,
        labels,
        columns,
        Intervals(title, [name], float(is_ratio), is_ratio),
        level,
        notes,
    )


def check_contrast(question: Question, scale: str, pairs: str) -> None:
    require_choice("scale", scale, SCALES)
    require_choice("pairs", pairs, PAIRS)
    name = listing(own.name for own in question.variables)
    if scale == "odds" and question.fit.family.link is not LOGIT:
        raise LoglinError('Odds are of probabilities, as in a logit. Use scale="ratio".')
    if len(question.levels) < 2:
        raise LoglinError(
            f"A contrast needs two levels{name and ' of '}{name}. Name a variable that has them."
        )
    if pairs == "adjacent" and not question.is_ordered:
        raise LoglinError(f"Neighbours need an order for {name}. Give levels=, or list it in at=.")
    if pairs == "all" and question.n_means * (len(question.levels) - 1) / 2 > _MOST_PAIRS:
        raise LoglinError(f"That is over {_MOST_PAIRS:,} contrasts. Choose levels with at=.")


def check_per(per: object) -> None:
    if (
        isinstance(per, bool)
        or not isinstance(per, int | float | np.number)
        or not 0 < per < math.inf
    ):
        raise LoglinError(f"per must be a number above 0, such as 100_000, not {per!r}.")


def _pairs(question: Question, kind: str) -> list[tuple[int, int]]:
    numbers, base = range(len(question.levels)), question.reference
    if kind == "reference":
        return [(at, base) for at in numbers if at != base]
    return [
        (j, i) for i, j in (pairwise(numbers) if kind == "adjacent" else combinations(numbers, 2))
    ]


def _differences(means: Estimates, link: Link, first: Integers, second: Integers) -> Estimates:
    with np.errstate(all="ignore"):
        linked, slopes = link.of(means.values), np.nan_to_num(link.slope(means.values), posinf=0)
        values = linked[first] - linked[second]
    rows, entries = np.tile(np.arange(len(first)), 2), np.r_[slopes[first], -slopes[second]]
    shape = len(first), len(linked)
    return means.mapped(values, from_entries(rows, np.r_[first, second], entries, shape))


def _holm(p_values: Floats) -> Floats:
    """Within each row. A test that has no p-value still counts."""
    order = np.argsort(p_values, axis=1)
    ranked = np.take_along_axis(p_values, order, 1) * np.arange(p_values.shape[1], 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(ranked, axis=1), 1)
    return np.take_along_axis(adjusted, np.argsort(order, axis=1), 1)


def _quantity(question: Question, per: float | None) -> str:
    """What is averaged, and unless `per` is None its unit."""
    outcome = question.fit.outcome
    name, unit = (outcome.mean_name, outcome.unit) if outcome else ("Mean count of a cell", None)
    if per is None:
        return name
    if per == 1:
        return f"{name} per unit of {unit}" if unit else name
    return f"{name} per {amount(per)}" + f" units of {unit}" * bool(unit)


def _findings(
    part: str,
    means: Means,
    labels: Sequence[Mapping[str, str]],
    columns: Mapping[str, Floats],
    intervals: Intervals,
    level: float,
    notes: list[str],
) -> Findings:
    question, population = means.question, means.population
    by = [*question.group_labels[0]]
    sentences = []
    if question.set_names:
        rows = f"row of each {':'.join(by)}" if by else "row"
        sentences.append(f"Every {rows} is given the {listing(question.set_names)} shown.")
    others = [name for name in question.fit.covariates if name not in (*question.set_names, *by)]
    if population.standardised:
        sentences.append(f"Standardised for {listing(population.standardised)}.")
    if rest := [name for name in others if name not in population.standardised]:
        sentences.append(f"Averaged over {listing(rest, most=8)} as in the data.")
    if names := [own.name for own in question.fit.groupings]:
        sentences.append(f"Means are over the population of {listing(names)}, not those fitted.")
    if np.isnan(means.estimates.values).any():
        notes.append(
            "A dash marks what the data cannot tell: some rows were set to a combination that "
            "is aliased, or that the data never link."
        )
    if means.is_on_boundary.any():
        notes.append("Some means lie on the boundary, where there is no Wald interval.")
    return Findings.of_intervals(
        part,
        labels,
        columns,
        intervals,
        " ".join(sentences) or None,
        [*population.notes, *notes],
        level,
    )
