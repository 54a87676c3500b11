"""`same`, `crossings` and `cell`, against regressions on columns that are written out."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll

CLASSES = ["upper", "middle", "skilled", "manual"]
LEVELS = "o + d + layer + cell(band) + cell(steps)"


@pytest.fixture
def cells():
    frame = pd.DataFrame(itertools.product(range(4), range(4), "xy"), columns=["o", "d", "layer"])
    frame["steps"] = (frame.o - frame.d) ** 2
    frame["band"] = np.where(frame.o == frame.d, "stay", np.where(frame.o + frame.d == 3, "u", "v"))
    return frame.assign(n=np.random.default_rng(1).poisson(40 / (1 + frame.steps)) + 1)


def agree(fit, regression, names=(), own=None):
    assert (fit.deviance, fit.df) == (approx(regression.deviance), regression.df)
    found, wanted = fit.coefficients().loc[[*(own or names)]], regression.coefficients()
    assert found.to_numpy() == approx(wanted.loc[[*names]].to_numpy(), abs=1e-6)


def test_same_is_one_dummy(cells):
    plain = ll.glm("n ~ C(o) + C(d) + layer + I(o == d)", cells)
    agree(ll.fit("o + d + layer + same(o, d)", cells), plain, ["I(o == d)"], ["same(o, d)"])


def test_crossings_follow_the_order_of_either_side(cells):
    for k in range(3):
        cells[f"x{k}"] = 1 * ((cells.o <= k) != (cells.d <= k))
    plain = ll.glm("n ~ C(o) + C(d) + layer + x0 + x1 + x2", cells)
    named = cells.assign(o=np.take(CLASSES, cells.o), d=np.take(CLASSES, cells.d))
    model = "o + d + layer + crossings(o, d)"
    for side in "od":
        fit = ll.fit(model, named, levels={side: CLASSES})
        agree(fit, plain, ["x1"], ["crossings(o, d)[middle|skilled]"])
    with pytest.raises(ll.LoglinError, match="needs the order"):
        ll.fit(model, named)
    with pytest.raises(ll.LoglinError, match="different orders"):
        ll.fit(model, named, levels={"o": CLASSES, "d": sorted(CLASSES)})


@pytest.mark.parametrize("options", [{}, {"reference": {"band": "v"}}, {"coding": "sum"}])
def test_text_is_a_factor_and_a_number_a_slope(cells, options):
    fit = ll.fit(LEVELS, cells, **options)
    plain = ll.glm("n ~ C(o) + C(d) + layer + band + steps", cells, **options)
    agree(fit, plain, plain.coefficients().index)
    assert fit.observed.variables == ("o", "d", "layer")
    assert fit.model == ll.Model(LEVELS) == ll.Model(fit.model.formula)
    assert fit.model.edges == (("o", "d"),)
    assert ll.fit(fit.model, cells).deviance == approx(fit.deviance)


def test_the_dot_leaves_them_out_and_they_interact(cells):
    assert ll.fit(". + cell(band) + cell(steps)", cells).model == ll.Model(LEVELS)
    fit = ll.fit("layer*(o + d) + layer:cell(band)", cells)
    plain = ll.glm("n ~ layer*(C(o) + C(d)) + layer:band", cells)
    agree(fit, plain, ["layer[x]:band[u]", "layer[y]:band[v]"])
    ratios, means = fit.odds_ratios("o", "d").local, fit.fitted.sel(layer="y").array
    assert ratios.estimate.iloc[-1] == approx(means[2, 2] * means[3, 3] / means[2, 3] / means[3, 2])
    with pytest.raises(ll.LoglinError, match=r"write cell\(steps\)"):
        ll.fit(". + cell(band)", cells)


def test_records_subsets_and_surveys(cells):
    whole, records = ll.fit(LEVELS, cells), cells.loc[cells.index.repeat(cells.n)].drop(columns="n")
    agree(ll.fit(LEVELS, records), whole, ["steps"])
    one = ll.fit("o + d + cell(steps)", cells, where={"layer": "x"})
    agree(one, ll.glm("n ~ C(o) + C(d) + steps", cells[cells.layer == "x"]), ["steps"])
    records["w"] = np.random.default_rng(2).integers(1, 4, len(records))
    design = ll.Survey(weights="w")
    weighted = ll.fit(
        "o + d + cell(band)", records.assign(band=1 * (records.o == records.d)), survey=design
    )
    same = ll.fit("o + d + same(o, d)", records, survey=design)
    agree(weighted, same, ["same(o, d)"], ["band"])


def test_a_cell_without_a_value_takes_that_of_the_other_layers(cells):
    emptied = ll.fit(LEVELS, cells.assign(n=cells.n.where(cells.index != 5, 0)))
    fit = ll.fit(LEVELS, cells.drop(5))
    agree(fit, emptied, ["steps"])
    assert any("No row gives band for 1 cell" in note for note in fit.notes)
    gap = cells.assign(steps=cells.steps.where(cells.index != 5))
    agree(ll.fit(LEVELS, gap), ll.fit(LEVELS, cells), ["steps"])


def test_a_cell_that_no_row_describes_must_be_impossible(cells):
    fewer = cells.drop([2, 3])
    with pytest.raises(ll.LoglinError, match="no value in 2 cells, such as o=0, d=1"):
        ll.fit(LEVELS, fewer)
    fit = ll.fit(LEVELS, fewer, structural_zeros={"o": 0, "d": 1})
    agree(fit, ll.glm("n ~ C(o) + C(d) + layer + band + steps", fewer), ["steps", "band[u]"])
    assert fit.odds_ratios("o", "d").local.estimate.isna().tolist() == [True] * 2 + [False] * 7


def test_a_column_of_one_variable_is_a_trend_or_is_held(cells):
    cells["dose"] = cells.o**2
    agree(
        ll.fit("d + layer + cell(dose)", cells, variables=["o", "d", "layer"]),
        ll.glm("n ~ C(d) + layer + dose", cells),
        ["dose"],
    )
    assert any("depends on o alone" in note for note in ll.fit("o + d + cell(dose)", cells).notes)
    constant = ll.fit("o + d + cell(one)", cells.assign(one="a"))
    assert constant.df == 9 and any("same in every cell" in note for note in constant.notes)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("o + cell(band)", "band is both .* in the cell o=0"),
        ("o + band + cell(band)", "cannot also be an axis"),
        ("n ~ o + d + cell(n)", "both sides"),
    ],
)
def test_refusals(cells, model, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.fit(model, cells)


def test_tables_and_regressions_are_refused(cells):
    with pytest.raises(ll.LoglinError, match="to_frame"):
        ll.fit(LEVELS, ll.table(cells, ["o", "d", "layer"]))
    with pytest.raises(ll.LoglinError, match="as it stands"):
        ll.glm("n ~ cell(band)", cells)


def test_compare_nests_them_and_gives_rafterys_bic(cells):
    models = ["o + d + layer", "o + d + layer + same(o, d)", LEVELS]
    fits = [ll.fit(model, cells) for model in models]
    found = ll.compare(*fits)
    assert found.tests.df.tolist() == [1, 2]
    saturated = ll.fit("o*d*layer", cells)
    assert found.models.raftery_bic.tolist() == approx([fit.bic - saturated.bic for fit in fits])
    misplaced = abs(fits[0].fitted.array - fits[0].observed.array).sum() / 2 / cells.n.sum()
    assert fits[0].dissimilarity == fits[0].to_dict()["dissimilarity"] == approx(misplaced)
    quasi = [ll.glm(f"n ~ {x}", cells, family="quasipoisson") for x in ("1", "steps")]
    assert ll.compare(*quasi).models.raftery_bic.isna().all()
