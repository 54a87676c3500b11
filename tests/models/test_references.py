"""reference= gives the coefficients that listing the level first gives, and leaves the order."""

import numpy as np
import pytest
from pytest import approx

import loglin as ll
from loglin.models import table_models
from loglin.models.wide import fit as wide

REFERENCE = {"f": "b", "g": "x", "k": "q"}
LEVELS = {"f": list("bac"), "g": list("xuvw"), "k": list("qpr")}
SURVEY = ll.Survey(weights="t", cluster="id")


def assert_same(one, other):
    assert list(one.coefficients().index) == list(other.coefficients().index)
    for part in (lambda fit: fit.coefficients(), lambda fit: fit.cov()):
        assert np.array(part(one)) == approx(np.array(part(other)), abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ f*g + k*x", {}),
        ("y ~ f + g*ns(x, 2) + k", {"robust": True}),
        ("y ~ f + g + k | id", {"family": "negbin"}),
        ("k ~ f + g", {"family": "multinomial"}),
        ("k ~ f + g", {"family": "multinomial", "survey": SURVEY}),
    ],
)
def test_in_a_regression(formula, options, rows):
    one = ll.glm(formula, rows, reference=REFERENCE, **options)
    other = ll.glm(formula, rows, levels=LEVELS, **options)
    assert_same(one, other)
    assert one.summary() == other.summary()
    assert one.predict(rows).to_numpy() == approx(other.predict(rows).to_numpy(), nan_ok=True)
    assert one.to_dict()["references"] == REFERENCE


@pytest.mark.parametrize("model", ["f*g + g*k", "(f + g + k)^2", "f*g*k"])
@pytest.mark.parametrize("options", [{}, {"survey": SURVEY}, {"fixed": "g"}])
@pytest.mark.parametrize("n_rows", [400, 50])
def test_in_a_table(model, options, n_rows, rows):
    one = ll.fit(model, rows[:n_rows], count=False, reference=REFERENCE, **options)
    other = ll.fit(model, rows[:n_rows], count=False, levels=LEVELS, **options)
    assert_same(one, other)
    assert_same(one.logit("k"), other.logit("k"))
    ours, theirs = (fit.odds_ratios("f", "g").reference for fit in (one, other))
    ours, theirs = (part.set_index([n for n in "fgk" if n in part]) for part in (ours, theirs))
    assert ours.to_numpy() == approx(theirs.loc[ours.index].to_numpy(), rel=1e-5, nan_ok=True)
    assert one.observed.levels["f"] == ("a", "b", "c") and not one.observed.has_order("f")


def test_in_a_wide_model(rows, monkeypatch):
    model = "f*g + g*k + k*w + w*f + w*s"
    dense = ll.fit(model, rows, count=False, levels=LEVELS)
    monkeypatch.setattr(table_models, "DENSE_CELLS", 1)
    monkeypatch.setattr(wide, "DENSE_PIECE_CELLS", 40)
    split = ll.fit(model, rows, count=False, reference=REFERENCE)
    assert isinstance(split._fitted, wide.WideFit)
    assert split.coefficients().estimate.to_dict() == approx(
        dense.coefficients().estimate.to_dict(), abs=1e-5, nan_ok=True
    )


@pytest.mark.parametrize("term", ["score(w):score(v)", "diag(w, v)", "symm(w, v)", "w:score(v)"])
def test_the_order_of_the_levels_stays(term, rows):
    data = rows.assign(v=rows.id % 3 + 1)[["w", "v"]]
    plain, moved = (ll.fit(f"w + v + {term}", data, reference=r) for r in (None, {"w": 2}))
    assert moved.fitted.levels == plain.fitted.levels
    assert moved.fitted.array == approx(plain.fitted.array)
    ours, theirs = (fit.odds_ratios("w", "v").local for fit in (moved, plain))
    assert (list(ours.w), list(ours.estimate)) == (list(theirs.w), approx(list(theirs.estimate)))
    assert moved.coefficients().estimate["w[1]"] == approx(-plain.coefficients().estimate["w[2]"])


def test_a_binary_response_turns_round(rows):
    rows["sick"] = np.where(rows.y > 2, "yes", "no")
    plain, turned = (
        ll.glm("sick ~ x", rows, family="binomial", reference=r) for r in (None, {"sick": "yes"})
    )
    assert list(turned.coefficients().estimate) == approx(list(-plain.coefficients().estimate))
    assert "log odds of sick=no against yes" in turned.summary()


@pytest.mark.parametrize("name", ["x", "cut(x, 2, 4)"])
def test_a_cut_goes_by_its_name_or_its_column(name, rows):
    fit = ll.glm("y ~ cut(x, 2, 4)", rows, reference={name: "2 to <4"})
    ratio = rows.y[rows.x < 2].mean() / rows.y[rows.x.between(2, 4)].mean()
    assert fit.coefficients().estimate["cut(x, 2, 4)[<2]"] == approx(np.log(ratio))


def test_a_search_hands_it_to_the_best_fit(rows):
    best = ll.search(rows[["f", "g", "k"]], reference=REFERENCE).best
    assert_same(best, ll.fit(best.model, rows[["f", "g", "k"]], levels=LEVELS))


def test_reports_and_figures_name_it(rows, tmp_path):
    fit = ll.glm("y ~ f", rows, reference={"C(f)": "b"})
    assert "as at f=b" in ll.report(fit, tmp_path / "page.html").read_text(encoding="utf-8")
    ax = ll.plot.forest(fit)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["f[a]", "f[b]", "f[c]"]
    assert ax.texts[1].get_text() == "1  (reference)"


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("b", "must be a dict"),
        ({"f": "d"}, "f has no level 'd'"),
        ({"k": "p"}, "no variable 'k'"),
        ({"x": 3}, r"Write C\(x\)"),
        ({"id": 3}, "absorbed"),
        ({"y": 3}, "response of counts"),
        ({"z": "<2"}, r"cut\(z, 2\) or cut\(z, 3\)"),
    ],
)
def test_refusals(reference, message, rows):
    with pytest.raises(ll.LoglinError, match=message):
        ll.glm("y ~ f + x + cut(z, 2) + cut(z, 3) | id", rows, reference=reference)
