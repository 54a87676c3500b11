"""The logit model that a log-linear model implies for one of its variables."""

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.words import counted, listing
from loglin.formula.atoms import Atom
from loglin.formula.model import Model
from loglin.formula.pieces import restricted
from loglin.formula.regression import Terms
from loglin.models.fitted import Fitted
from loglin.models.regression.estimation import fit_regression
from loglin.models.regression.excerpt import Excerpt
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.reading import RegressionData
from loglin.models.regression.sample import Sample
from loglin.models.table.complete import TableFit
from loglin.models.wide.fit import WideFit, fit_margin


def equivalent_logit(estimate: Fitted, response: str) -> RegressionFit:
    """Terms without the response cancel from its odds. The others lose the response."""
    if isinstance(estimate, WideFit):
        estimate = _around(estimate, match_name(response, estimate.model.variables, "variable"))
    if not isinstance(estimate, TableFit) or estimate.model.special:
        raise LoglinError(
            "logit needs a hierarchical model of a table. Fit it with ll.glm instead."
        )
    model, table = estimate.model, estimate.observed
    response = match_name(response, model.variables, "variable")
    outcomes = table.levels[response]
    if len(outcomes) < 2:
        raise LoglinError(f"{response} has one level, so it has no odds. Choose another response.")
    estimate.cells.origin.require_sample_size()
    others = [name for name in table.variables if name != response]
    pairs = {
        term: tuple(name for name in term if name != response)
        for term in model.terms
        if response in term
    }
    predictors = [rest for rest in pairs.values() if rest]

    counts = table.margin(response, *others).array.reshape(len(outcomes), -1)
    kept = counts.sum(axis=0) > 0
    offset = np.zeros((len(outcomes), int(kept.sum())))
    if (seed := estimate.cells.seed) is not None:
        seed = table.with_values(seed).margin(response, *others).array.reshape(counts.shape)
        with np.errstate(divide="ignore"):
            offset = np.log(seed[:, kept])
    shape = [len(table.levels[name]) for name in others]
    positions = np.unravel_index(np.flatnonzero(kept), shape) if others else ()

    became = [
        f"{':'.join(term)} became {':'.join(rest) or 'Intercept'}" for term, rest in pairs.items()
    ]
    notes = [f"Of the log-linear terms, {listing(became, most=12)}; the others cancel."]
    if len(others) and not model.includes(others):
        notes.append(
            f"This is not the same fit as the log-linear model, which lacks the term "
            f"{':'.join(others)}. A logit model takes that margin as given, so its estimates "
            "and G² can differ."
        )
    if not kept.all():
        notes.append(f"Left out for having no observations: {counted(int((~kept).sum()), 'row')}.")
    terms = Terms(tuple(tuple(map(Atom.variable, rest)) for rest in predictors), True, (), ())
    levels = {name: table.levels[name] for name in terms.columns}
    codes = dict(zip(others, positions, strict=True))
    excerpt, name = Excerpt.of(kept, {}, codes), estimate.cells.origin.name
    sample = Sample(terms, levels, response, kept, excerpt, tuple(notes), name)
    data = RegressionData(sample, counts[:, kept], outcomes, offset, codes, {})
    return fit_regression(
        data, "binomial" if len(outcomes) == 2 else "multinomial", estimate.coding
    )


def _around(estimate: WideFit, response: str) -> TableFit:
    """The odds of a variable depend only on its neighbours."""
    generators = [frozenset(generator) for generator in estimate.model.generators]
    near = frozenset().union(*(generator for generator in generators if response in generator))
    model = Model.assemble(estimate.model.variables, restricted(generators, near))
    return fit_margin(model, estimate.records, estimate.coding, estimate.origin)
