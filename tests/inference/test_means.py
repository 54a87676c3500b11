"""Means and contrasts, against statsmodels' predictions with numerical derivatives."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.stats.multitest import multipletests

import loglin as ll

LIMITS = ["estimate", "conf_low", "conf_high"]
Z = 1.959963984540054


def values(result):
    return result.to_frame()[LIMITS].to_numpy()


class Peer:
    """The delta method by differences, on any function of the means under some settings."""

    def __init__(self, formula, rows, kind):
        self.rows, self.sizes = rows, np.ones(len(rows))
        if kind == "rate":
            self.fit = smf.glm(formula, rows, family=sm.families.Poisson(), exposure=rows.t).fit()
            self.sizes = rows.t.to_numpy()
        else:
            self.fit = smf.glm(formula, rows, family=sm.families.Binomial()).fit()

    def mean(self, beta, weights=1, **setting):
        import patsy

        info = getattr(self.fit.model.data, "design_info", None) or self.fit.model.data.model_spec
        [design] = patsy.build_design_matrices([info], self.rows.assign(**setting))
        means = self.fit.family.link.inverse(np.asarray(design) @ beta)
        return np.average(means, weights=self.sizes * weights)

    def interval(self, function, back):
        beta = self.fit.params.to_numpy()
        steps = 1e-6 * np.eye(len(beta))
        slope = np.array([function(beta + h) - function(beta - h) for h in steps]) / 2e-6
        error = np.sqrt(slope @ self.fit.cov_params().to_numpy() @ slope)
        return back(function(beta) + np.array([0, -Z, Z]) * error)


@pytest.mark.parametrize("terms", ["f + g + x", "f*g + x", "f*x + g"])
def test_rates_within_groups(rows, terms):
    fit, peer = ll.glm(f"y ~ {terms}", rows, exposure="t"), Peer(f"y ~ {terms}", rows, "rate")
    found = fit.means("f", by="g", per=100)
    assert list(found.means.g[::3]) == list("uvwx")
    expected = peer.interval(lambda b: np.log(peer.mean(b, rows.g == "v", f="c")), np.exp)
    assert values(found)[5] == approx(100 * expected, rel=1e-6)
    expected = peer.interval(lambda b: peer.mean(b, f="c") - peer.mean(b, f="b"), np.positive)
    assert values(fit.contrast("f", scale="difference", pairs="all"))[2] == approx(expected, 1e-6)


def test_probabilities_at_chosen_values_and_a_stated_change(rows):
    rows = rows.assign(b=(rows.y > 2) * 1)
    fit, peer = ll.glm("b ~ f*x + z", rows, family="binomial"), Peer("b ~ f*x + z", rows, "share")

    def logit(beta, **setting):
        return np.log(1 / (1 / peer.mean(beta, **setting) - 1))

    found = fit.means("x", at={"x": [2, 4], "z": [1, 3]})
    assert found.means[["z", "x"]].to_numpy().tolist()[2] == ["3", "2"]
    expected = peer.interval(lambda b: logit(b, x=2, z=3), lambda v: 1 / (1 + np.exp(-v)))
    assert values(found)[2] == approx(expected, rel=1e-6)
    expected = peer.interval(lambda b: logit(b, x=rows.x + 0.5) - logit(b), np.exp)
    assert values(fit.contrast("x", scale="odds", change=0.5))[0] == approx(expected, rel=1e-6)


def test_a_standard_population(rows, tmp_path):
    fit, peer = ll.glm("y ~ f*g + x", rows, exposure="t"), Peer("y ~ f*g + x", rows, "rate")
    own = rows.groupby("g").t.sum()
    assert values(fit.means("f", standard={"g": own})) == approx(values(fit.means("f")))
    people = {"u": 10, "v": 20, "w": 70, "x": 0}
    weights = rows.g.map(people) / rows.g.map(own)
    expected = peer.interval(lambda b: np.log(peer.mean(b, weights, f="b")), np.exp)
    pd.Series(people, name="n").rename_axis("g").to_csv(tmp_path / "standard.csv")
    for standard in ({"g": people}, tmp_path / "standard.csv"):
        assert values(fit.means("f", standard=standard))[1] == approx(expected, rel=1e-6)


def test_a_stratum_without_rows_is_set(rows):
    fit = ll.glm("y ~ f + g + ns(x, 2)", rows[(rows.f != "a") | (rows.g != "u")], exposure="t")
    found = fit.means(by="f", standard={"g": {"u": 1, "v": 0, "w": 0, "x": 0}})
    assert values(found)[0] == approx(values(fit.means(by="f", at={"g": "u"}))[0])
    rates = fit.means("x", at={"x": [2, 4]}).means.estimate
    assert fit.means(standard={"x": {2: 1, 4: 3}}).means.estimate[0] == approx(rates @ [0.25, 0.75])


def test_a_saturated_model_gives_the_directly_standardised_rate():
    cohort = {"group": list("aabb"), "age": ["young", "old"] * 2}
    cohort |= {"deaths": [10, 60, 5, 90], "years": [1000, 2000, 250, 3000]}
    fit = ll.fit("deaths ~ group*age", cohort, exposure="years")
    found = fit.means("group", standard={"age": {"young": 3, "old": 1}}, per=1000).means
    assert list(found.estimate) == approx([15, 22.5])
    assert found.std_error[0] == approx(np.sqrt(0.75**2 * 10 + 0.125**2 * 60))


OPTIONS = [
    {},
    {"family": "quasipoisson"},
    {"family": "negbin"},
    {"robust": True},
    {"cluster": "id"},
    {"cluster": ["id", "half"]},
    {"hac": 2},
    {"weights": "w"},
    {"survey": ll.Survey(weights="z", cluster="id")},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_ratio_is_its_coefficient_and_absorbing_equals_listing(rows, options):
    rows = rows.assign(half=np.arange(len(rows)) // 2)
    listed, absorbed = (ll.glm(f"y ~ f + x {s} g + k", rows, exposure="t", **options) for s in "+|")
    for fit in (listed, absorbed):
        ratios = fit.coefficients(exponentiate=True).loc[["f[b]", "f[c]", "x"]]
        found = pd.concat([fit.contrast("f").contrasts, fit.contrast("x").contrasts])
        assert found[[*LIMITS, "p_value"]].to_numpy() == approx(ratios[[*LIMITS, "p_value"]], 1e-5)
    for ask in (
        lambda fit: fit.means("f", by="k"),
        lambda fit: fit.contrast("g", scale="difference"),
    ):
        assert values(ask(absorbed)) == approx(values(ask(listed)), rel=1e-5)


def test_absorbed_clusters_take_the_models_variance(rows):
    listed, absorbed = (ll.glm(f"y ~ f {sign} C(id)", rows, cluster="id") for sign in "+|")
    assert values(absorbed.means("f")) == approx(values(listed.means("f")), rel=1e-5)


def test_a_table_agrees_with_its_regression():
    cancer, terms = ll.datasets.load("lung_cancer"), "time + histology*stage"
    table = ll.fit(f"deaths ~ {terms}", cancer, exposure="months")
    rows = ll.glm("deaths ~ C(time) + C(histology)*C(stage)", cancer, exposure="months")
    for ask in (
        lambda fit: fit.means("stage", by="histology"),
        lambda fit: fit.contrast("time", pairs="adjacent"),
        lambda fit: fit.test("stage[3] + stage[3]:histology[2] = stage[2]"),
    ):
        assert values(ask(table)) == approx(values(ask(rows)), rel=1e-6)


def test_a_tables_logit_agrees_with_its_records(rows):
    records = ll.glm("k ~ f + g", rows, family="multinomial").means("f")
    assert values(ll.fit("f*g + k*(f + g)", rows).logit("k").means("f")) == approx(values(records))
    assert records.means.groupby("f").estimate.sum().to_numpy() == approx(1)
    saturated = ll.glm("k ~ f", rows, family="multinomial")
    predicted = saturated.predict({"f": list("abc")}, kind="probability")
    assert list(saturated.means("f").means.conf_low) == approx(
        predicted.conf_low.T.to_numpy().ravel()
    )


def test_what_the_data_do_not_determine_is_no_number(rows):
    eventless = ll.glm("y ~ f + x", rows.assign(y=rows.y * (rows.f != "b")))
    assert values(eventless.means("f"))[1] == approx([0, np.nan, np.nan], nan_ok=True)
    found = values(eventless.contrast("f", pairs="all"))
    assert list(found[[0, 2], 0]) == [0, np.inf]
    assert np.isnan(found[[0, 2], 1]).all()
    ratio = eventless.coefficients(exponentiate=True).loc["x", LIMITS]
    assert values(eventless.contrast("x"))[0] == approx(list(ratio))

    gap = ll.glm("y ~ f*g", rows[(rows.f != "b") | (rows.g != "v")])
    assert list(gap.means("f").means.estimate.isna()) == [False, True, False]
    assert gap.means("f", by="g").means.estimate.isna().sum() == 1
    aliased = ll.glm("y ~ x + twice", rows.assign(twice=2 * rows.x))
    assert np.isnan(values(aliased.contrast("x"))).all()
    unlinked = ll.glm("y ~ x | id + side", rows.assign(side=rows.id % 2))
    assert np.isnan(values(unlinked.means("side"))).all()
    assert np.isfinite(values(unlinked.means(by="side"))).all()


def test_what_one_cluster_decides_has_no_interval(rows):
    fit = ll.glm("y ~ law + x", rows.assign(law=(rows.id == 3) * 1), cluster="id")
    assert np.isnan(fit.contrast("law", scale="difference").contrasts.conf_low[0])
    assert np.isnan(fit.test("law").p_value)


def test_intervals_references_and_adjusted_p_values(rows):
    term = "cut(z, 2, 3, 4)"
    fit = ll.glm(f"y ~ {term} + g", rows, reference={term: "4+", "g": "w"})
    assert list(fit.contrast("z").contrasts.z) == ["<2 vs 4+", "2 to <3 vs 4+", "3 to <4 vs 4+"]
    ratios = fit.coefficients(exponentiate=True)[LIMITS].to_numpy()
    assert np.vstack([values(fit.contrast(term)), values(fit.contrast("g"))]) == approx(ratios[1:])
    pairs = fit.contrast("g", pairs="all").contrasts
    assert list(pairs.p_adjusted) == approx(multipletests(pairs.p_value, method="holm")[1])


def test_a_fit_outlives_edits_to_its_data():
    data = {"x": np.arange(20.0), "z": np.arange(20.0) % 3, "y": np.arange(20) % 7}
    fit = ll.glm("y ~ x + z", data)
    before = values(fit.means("z"))
    data["x"][:] = 0
    assert values(fit.means("z")) == approx(before)


def test_intervals_cover_the_true_standardised_risk_difference():
    random, covered = np.random.default_rng(3), []
    x, treated = random.normal(size=600), np.arange(600) % 2

    def risk(treated):
        return 1 / (1 + np.exp(1 - x - 0.8 * treated))

    for _ in range(300):
        data = {"x": x, "t": treated, "y": random.binomial(1, risk(treated))}
        fit = ll.glm("y ~ x + t", data, family="binomial")
        [(_, low, high)] = values(fit.contrast("t", scale="difference"))
        covered.append(low < (risk(1) - risk(0)).mean() < high)
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.means("h"), "no predictor 'h'"),
        (lambda fit: fit.means("f", by="f"), "twice"),
        (lambda fit: fit.means("f", by="x"), "at="),
        (lambda fit: fit.means("f", at={"x": "high"}), "needs a number"),
        (lambda fit: fit.means("f", at={"x": -9}), "log"),
        (lambda fit: fit.means("f", per=0), "per must"),
        (lambda fit: fit.means("f", standard={"g": {"u": 1}}), "lacks g=v"),
        (lambda fit: fit.means("f", standard={"f": {"a": 1}}), "twice"),
        (lambda fit: fit.contrast("f", scale="odds"), "ratio"),
        (lambda fit: fit.contrast("f", pairs="adjacent"), "order"),
        (lambda fit: fit.contrast("f", change=1), "numeric"),
        (lambda fit: fit.contrast("f", at={"f": "a"}), "two levels"),
    ],
)
def test_refusals(rows, ask, words):
    with pytest.raises(ll.LoglinError, match=words):
        ask(ll.glm("y ~ f + g + log(x + 5)", rows))


def test_unseen_levels_on_request(rows):
    new = {"f": ["a", "new", "b"], "g": ["u", "u", "other"], "x": [1, 1, 1]}
    for fit in (ll.glm("y ~ f + x | g", rows), ll.fit("f*g", rows)):
        assert list(fit.predict(new, unseen="nan").estimate.isna()) == [False, True, True]
        with pytest.raises(ll.LoglinError, match='unseen="nan"'):
            fit.predict(new)


def test_the_command(command):
    path = ll.datasets.path("lung_cancer")
    formula, asked = "deaths ~ C(time) + C(stage)", "--means stage --contrast stage --per 100"
    more = "--at", "time=1,2", "--test", "stage[2] = stage[3]", "--json"
    done = command("glm", formula, path, "--exposure", "months", *asked.split(), *more)
    found, fit = json.loads(done.stdout), ll.glm(formula, path, exposure="months")
    assert found["means"] == fit.means("stage", at={"time": [1, 2]}, per=100).to_dict()
    assert found["test"]["p_value"] == approx(fit.test("stage[2] - stage[3]").p_value)
    assert "goes with" in command("glm", formula, path, "--per", "100").stderr


def test_a_spline_is_drawn_as_a_curve_of_ratios(rows, tmp_path):
    from loglin.plot.drawing.canvas import detached

    fit = ll.glm("y ~ ns(x, 3) + f | id", rows, cluster="g")
    with detached():
        ax = ll.plot.curve(fit, "x", against=3)
        [line] = [own for own in ax.lines if own.get_gid() == "fitted"]
        x, ratios = line.get_data()
        [(ratio, low, high)] = values(fit.contrast("x", at={"x": [3, x[40]]}))
        band = ax.collections[0].get_paths()[0].vertices
        assert [ratios[40], *np.unique(band[band[:, 0] == x[40], 1])] == approx([ratio, low, high])
        assert [t.get_text() for t in ll.plot.forest(fit).get_yticklabels()] == [
            "f[a]",
            "f[b]",
            "f[c]",
        ]
        with pytest.raises(ll.LoglinError, match="against="):
            ll.plot.forest(fit, terms="ns(x, 3)")
    assert "against its median" in ll.report(fit, tmp_path / "page.html").read_text("utf-8")


def test_estimates_are_drawn_as_rows_or_as_curves(rows, command, tmp_path):
    from loglin.plot.drawing.canvas import detached

    fit = ll.glm("y ~ f*x", rows)
    with detached():
        contrasts = fit.contrast("f", scale="difference")
        points = [own for own in ll.plot.estimates(contrasts).lines if own.get_gid() == "estimate"]
        assert [own.get_xdata()[0] for own in points] == approx(list(contrasts.contrasts.estimate))
        means = fit.means("x", by="f", at={"x": range(6)})
        drawn = [own.get_ydata() for own in ll.plot.estimates(means).lines]
        assert np.concatenate(drawn) == approx(means.means.estimate.to_numpy())
    words = "estimates", "deaths ~ time + stage", ll.datasets.path("lung_cancer")
    options = ["--exposure", "months", "--contrast", "stage", "--at", "time=1,2", "-o"]
    assert command("plot", *words, *options, tmp_path / "ratios.svg").returncode == 0


def test_a_comparison_is_contrasted_across_its_threshold(rows):
    fit = ll.glm("y ~ I(x > 3) + f", rows)
    expected = fit.coefficients(exponentiate=True).loc["I(x > 3)", LIMITS].to_numpy(float)
    assert fit.contrast("x").contrasts.x.tolist() == ["x > 3 vs otherwise"]
    assert values(fit.contrast("I(x > 3)"))[0] == approx(expected)


def test_a_probability_of_1_has_no_interval_whatever_the_rounding(rows):
    for n in range(380, 400):
        part = rows[:n].assign(b=((rows.y > 2) | (rows.f == "c")) * 1)
        fit = ll.glm("b ~ f + x", part, family="binomial")
        assert values(fit.means("f"))[2] == approx([1, np.nan, np.nan], abs=0, nan_ok=True)
        assert values(fit.contrast("f", scale="odds"))[1, 0] == np.inf


def test_dates_and_numbers_are_not_taken_for_each_other(rows):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.id, "D")
    fit = ll.glm("y ~ day + x", rows.assign(day=days))
    at = {"day": ["2024-01-10", "2024-01-10 12:00"], "x": np.array(3.0)}
    assert fit.means(at=at).means.day.tolist() == at["day"]
    for wrong in ({"day": 2024}, {"day": pd.NaT}, {"x": "2024-01-10"}):
        with pytest.raises(ll.LoglinError, match="needs a"):
            fit.means(at=wrong)


@pytest.mark.parametrize("absorbed", ["id + g", "g:k + f"])
def test_absorbed_levels_are_set_as_prediction_sets_them(rows, absorbed):
    """The first cases have a level without events, and two sets of levels that are never linked."""
    apart = rows.assign(id=np.where(rows.g == "u", rows.id % 3, 3 + rows.id % 7))
    for data in (rows.assign(y=rows.y * (rows.g != "w")), apart, rows):
        fit = ll.glm(f"y ~ x | {absorbed}", data)
        expected = [fit.predict(data.assign(g=g)).estimate.mean(skipna=False) for g in "uvwx"]
        assert values(fit.means("g"))[:, 0] == approx(expected, nan_ok=True)
    listed = ll.glm(f"y ~ x + {absorbed.replace('id', 'C(id)').replace(':', '*')}", rows)
    assert values(fit.means("g")) == approx(values(listed.means("g")), rel=1e-5)


def test_too_many_pairs_are_refused_before_any_mean(rows, monkeypatch):
    fit = ll.glm("y ~ x", rows)
    monkeypatch.delattr("loglin.inference.effects.averaging.means_of")
    with pytest.raises(ll.LoglinError, match="over 100,000 contrasts"):
        fit.contrast("x", at={"x": range(500)}, pairs="all")
