"""Every kind of fit works with every verb and figure, or refuses; and nothing asks which it is."""

import ast
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from extensions import HC1, Powers
from pytest import approx

import loglin as ll
from loglin.covariance import kinds
from loglin.families import FAMILIES, ZEROS
from loglin.models import table_models
from loglin.plot.drawing.canvas import detached
from loglin.terms import TERMS

ROWS = {"margin", "fitted_errors", "odds_ratios", "logit", "edge_tests", "monte_carlo"}
ROWS |= {"mosaic", "heatmap", "graph"}
COUNTS, TABLES = ROWS | {"probabilities"}, {"rootogram", "curve"}
WIDE = TABLES | {"fitted", "probabilities", "fitted_errors", "residuals", "means", "profile"}
WIDE |= {"quantile"}
PRODUCTS = {"logit", "monte_carlo", "profile"}
UNOBSERVED = TABLES | PRODUCTS | {"fitted_errors", "odds_ratios", "means", "residuals"}
UNOBSERVED |= {"quantile"}
CLASSES = {"classes", "posterior", "profiles"}


def _answers(rows):
    """With three items that two classes explain."""
    member = rows.x + (rows.f == "b") + rows.t > 4.5
    flipped = {"b": rows.g == "u", "c": rows.z > 4.2, "e": rows.id < 5}
    return rows.assign(**{name: member ^ flips for name, flips in flipped.items()})


# Each kind of fit, with all that it refuses.
FITS = {
    "hierarchical": (lambda d: ll.fit("(f + g + k)^2", d, count=False), TABLES),
    "closed form": (lambda d: ll.fit("f*g + k", d, count=False, fixed="k"), TABLES),
    "rates": (lambda d: ll.fit("y ~ f + g", d, exposure="t"), TABLES),
    "scores": (lambda d: ll.fit("f + g + w + f:score(w)", d, count=False), TABLES | {"logit"}),
    "rc": (lambda d: ll.fit("f*k + rc(f, g)", d, count=False), TABLES | PRODUCTS),
    "unidiff": (
        lambda d: ll.fit(
            "unidiff(w, f, g)",
            d.assign(g=d.g.where(d.z > 2, d.f.replace([*"abc"], [*"uvw"]))),
            count="m",
        ),
        TABLES | PRODUCTS,
    ),
    "wide": (lambda d: ll.fit("f*g + g*k", d, count=False), WIDE | {"monte_carlo"}),
    "latent": (
        lambda d: ll.fit("X*(f + b + c + e)", _answers(d), count=False, latent={"X": 2}),
        UNOBSERVED | {"missingness"},
    ),
    "covariates": (
        lambda d: ll.latent_classes(_answers(d), 2, [*"fbce"], covariates="t", count=False).best,
        UNOBSERVED | {"missingness"},
    ),
    "incomplete": (
        lambda d: ll.fit("f*g + k", d.assign(g=d.g.mask(d.z > 4)), count=False, incomplete="use"),
        UNOBSERVED | CLASSES | {"mosaic", "heatmap"},
    ),
    "absorbed": (lambda d: ll.glm("y ~ x | f + g", d, family="negbin"), COUNTS),
    "multinomial": (lambda d: ll.glm("k ~ x + f", d, family="multinomial"), ROWS | {"rootogram"}),
    "matched": (
        lambda d: ll.glm("s ~ x + f | id", d, family="binomial", trials="m"),
        ROWS | {"rootogram", "curve", "predict", "means", "simulate", "quantile"},
    ),
    **{
        f"{zeros} {family}": (
            lambda d, zeros=zeros, family=family: ll.glm(
                "y ~ x + f",
                d.assign(y=d.y + 1 if zeros == "truncated" else d.y * (d.w > 1)),
                family=family,
                zeros=zeros,
                exposure="t",
            ),
            COUNTS | {"profile"},
        )
        for zeros in ZEROS
        for family in ("poisson", "negbin")
    },
    "ordinal": (
        lambda d: ll.glm("w ~ x + f", d, family="ordinal"),
        ROWS | {"rootogram", "profile"},
    ),
    "mixed": (
        lambda d: ll.glm("y ~ x + f + (1 | id) + (1 | g)", d, family="negbin"),
        COUNTS | {"profile"},
    ),
    "mixed logit": (
        lambda d: ll.glm("s ~ ns(x, 2) + f + (1 | id)", d, family="binomial", trials="m"),
        ROWS | {"rootogram", "profile"},
    ),
    "new family": (lambda d: ll.glm("y ~ x + f", d, family="geometric"), COUNTS),
    "new term": (lambda d: ll.glm("y ~ powers(x, 3) + f", d), COUNTS),
    "new covariance": (lambda d: ll.glm("y ~ x + f", d, robust=True), COUNTS | {"profile"}),
}


@pytest.fixture(params=FITS)
def case(request, rows, monkeypatch):
    monkeypatch.setitem(FAMILIES, "geometric", "extensions:Geometric")
    monkeypatch.setitem(TERMS, "powers", Powers)
    monkeypatch.setattr(kinds, "COVARIANCES", [*kinds.COVARIANCES, HC1])
    if request.param == "wide":
        monkeypatch.setattr(table_models, "DENSE_CELLS", 1)
    fit, refused = FITS[request.param]
    # Only a fit to what was not observed has classes, or missing answers.
    is_partial = request.param in ("latent", "covariates", "incomplete")
    return fit(rows), refused | (set() if is_partial else CLASSES | {"missingness"})


def test_every_verb_works_or_is_refused(case, rows, tmp_path):
    (fit, expected), rows = case, _answers(rows)
    verbs = {
        "margin": lambda: fit.margin("f"),
        "odds_ratios": lambda: fit.odds_ratios("f", "g"),
        "logit": lambda: fit.logit("f"),
        "monte_carlo": lambda: fit.monte_carlo(19),
        "predict": lambda: fit.predict(rows),
        "profile": lambda: fit.coefficients(interval="profile"),
        "compare": lambda: ll.compare(fit, fit),
        "report": lambda: ll.report(fit, tmp_path / "a.html"),
        "json": lambda: json.dumps(fit.to_dict(), allow_nan=False),
    }
    verbs["means"] = lambda: [fit.means("f"), ll.plot.estimates(fit.contrast("f"))]
    verbs["quantile"] = lambda: ll.plot.residuals(fit, kind="quantile")
    verbs["posterior"] = lambda: fit.posterior(rows)
    verbs["classes"], verbs["missingness"] = fit.classes, fit.missingness
    verbs["test"] = lambda: fit.test(fit.coefficients().index[-1])
    for name in ("residuals", "cov", "term_tests", "edge_tests", "simulate", "summary"):
        verbs[name] = getattr(fit, name)
    for name in ("fitted", "probabilities", "fitted_errors"):
        verbs[name] = lambda name=name: getattr(fit, name)
    figures = {name: lambda name=name: getattr(ll.plot, name)(fit) for name in ll.plot.__all__}
    # These are of one kind of result or term.
    del figures["estimates"], figures["scores"], figures["strengths"], figures["groups"]
    refused = set()
    for name, verb in [*verbs.items(), *figures.items()]:
        try:
            with detached():
                verb()
        except ll.LoglinError:
            refused.add(name)
    assert refused == expected


def test_the_members_agree_and_survive_pickling(case):
    fit, _ = case
    table = fit.coefficients()
    assert np.sqrt(fit.cov().to_numpy().diagonal()) == approx(table.std_error.to_numpy(), abs=1e-7)
    assert fit.aic == approx(-2 * fit.loglik + 2 * (fit.n_params + (fit.theta is not None)))
    assert fit._fitted.contains(fit._fitted)
    assert fit.null_deviance >= fit.deviance >= 0 or fit._call.arguments.get("covariates")
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_only_its_own_layer_asks_what_kind_a_fit_or_a_family_is():
    source, asking = Path(ll.__file__).parent, []
    for path in source.rglob("*.py"):
        layer = path.relative_to(source).parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
                tested = ast.unparse(node.args[1])
                is_fit = any(f"{k}Fit" in tested for k in ("Table", "Wide", "Regression", "ical"))
                asking += [f"{path.name}: {tested}"] * (is_fit and layer != "models")
            if isinstance(node, ast.Compare) and layer != "families":
                names = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
                is_family = "family" in ast.unparse(node) and bool(names & FAMILIES.keys())
                asking += [f"{path.name}: {ast.unparse(node)}"] * is_family
    assert asking == []
