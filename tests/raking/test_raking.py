import csv
import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import table_of
from pytest import approx
from scipy.optimize import LinearConstraint, minimize

import loglin as ll

SEX = {"F": 510, "M": 490}
AGE = {"young": 300, "middle": 400, "old": 300}


@pytest.fixture
def survey():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": random.choice(["F", "M"], 200, p=[0.6, 0.4])})
    ages = random.choice(list(AGE), 200, p=[0.2, 0.35, 0.45])
    return frame.assign(age=ages, region=random.integers(3, size=200), w=random.uniform(4, 6, 200))


def test_a_raked_table_meets_its_targets_and_keeps_the_seeds_odds_ratios():
    seed = table_of(np.random.default_rng(0).integers(1, 30, (3, 4)))
    raked = ll.rake(
        seed, targets={"b": {3: 10, 2: 20, 1: 30, 0: 40}, "a": {0: 0.5, 1: 0.3, 2: 0.2}}
    ).table
    assert raked.margin("a").array == approx([50, 30, 20])
    assert raked.margin("b").array == approx([40, 30, 20, 10])
    assert np.diff(np.diff(np.log(raked.array / seed.array)), axis=0) == approx(0, abs=1e-12)


def test_design_weights_keep_their_ratios_within_a_cell():
    result = ll.rake(
        {"g": list("aba"), "w": [1, 5, 3]}, targets={"g": {"a": 8, "b": 2}}, weights="w"
    )
    assert list(result.weights) == approx([2, 2, 6])
    assert (result.design_effect, result.effective_sample_size) == approx((3 * 44 / 100, 100 / 44))


def test_every_form_of_target_gives_the_same_weights(survey, tmp_path):
    joint = pd.Series(
        np.arange(1, 7) / 21, pd.MultiIndex.from_product([SEX, AGE], names=["sex", "age"])
    )
    frame = joint.rename("share").reset_index()
    frame.to_csv(tmp_path / "joint.csv", index=False)
    nested = {sex: joint[sex].to_dict() for sex in SEX}
    table = ll.table(frame, ["age", "sex"], count="share")
    regions = {"region": {0: 300, "1": 300, 2.0: 400}}
    forms = [
        joint,
        joint.swaplevel(),
        joint.to_dict(),
        nested,
        frame[::-1],
        table,
        tmp_path / "joint.csv",
    ]
    found = [
        ll.rake(survey, targets={("sex", "age"): form} | regions, weights="w").weights
        for form in forms
    ]
    found += [ll.rake(survey, targets=[form, regions], weights="w").weights for form in forms[-3:]]
    assert np.array(found) == approx(np.tile(found[0], (len(found), 1)))
    sums = survey.assign(new=found[0]).groupby(["sex", "age"]).new.sum()
    assert list(sums[joint.index]) == approx(list(1000 * joint))


def test_overlapping_margins_of_many_variables_never_need_their_full_table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(3, size=(3000, 70))).add_prefix("v")
    truth = frame.assign(n=random.uniform(1, 2, 3000))
    targets = [ll.table(truth, [f"v{i}", f"v{i + 1}"]) for i in range(69)]
    raked = frame.assign(n=ll.rake(frame, targets=targets).weights)
    for target in targets:
        assert ll.table(raked, target.variables).array == approx(target.array, rel=1e-7)


def test_bounded_weights_meet_the_targets_with_the_least_change(survey):
    targets = {"sex": SEX, "age": AGE, "region": {0: 300, 1: 300, 2: 400}}
    free = ll.rake(survey, targets=targets, weights="w")
    bounds = (1.25 * free.min_adjustment, 0.85 * free.max_adjustment)
    result = ll.rake(survey, targets=targets, weights="w", bounds=bounds)
    assert (result.min_adjustment, result.max_adjustment) == approx(bounds)
    assert list(result.margins.achieved) == approx(list(result.margins.target), rel=1e-7)

    cells = survey.assign(new=result.weights).groupby(list(targets), as_index=False).sum()
    x = np.array([cells.w * (cells[name] == level) for name in targets for level in targets[name]])
    wanted = np.array([total for target in targets.values() for total in target.values()])
    independent = [0, 1, 2, 3, 5, 6]
    best = minimize(
        lambda g: cells.w @ (g * np.log(g) - g) / 100,
        np.ones(len(cells)),
        bounds=[bounds] * len(cells),
        constraints=LinearConstraint(x[independent], wanted[independent], wanted[independent]),
        tol=1e-12,
    )
    assert list(cells.new / cells.w) == approx(best.x, abs=1e-4)


def test_targets_that_only_just_can_be_met():
    halves = {0: 50, 1: 50}
    result = ll.rake(table_of([[1, 1], [0, 1]]), targets={"a": halves, "b": halves})
    assert result.table.array == approx(np.array([[50, 0], [0, 50]]), abs=0, rel=1e-7)
    assert "no weight for 1 cell" in result.notes[0]


@pytest.mark.parametrize(
    ("seed", "targets", "options", "message"),
    [
        (
            1,
            {"a": {0: 40, 1: 60}, "b": {0: 50, 1: 60}},
            {},
            "sum to 100, but those for b to 110.*rescale",
        ),
        (
            1,
            {"a": {0: 40, 1: 60}, ("a", "b"): table_of([[25, 25], [25, 25]])},
            {},
            "a=0 a total of 40.*50",
        ),
        (1, {"a": {0: 40, 1: 50, 2: 10}}, {}, "a=2 is 10, but no record"),
        (1, {"a": {0: 40}}, {}, "a=1, but the targets do not"),
        (1, {"a": [40, 60]}, {}, "no labels"),
        (1, {"a": {0: -1, 1: 3}}, {}, "0 or more"),
        ([[1, 1], [0, 0]], {"a": {0: 40, 1: 60}}, {}, "a=1 is 60, but there are no records"),
        (
            np.eye(2),
            {"a": {0: 30, 1: 70}, "b": {0: 50, 1: 50}},
            {},
            "unreachable.*zeros of the seed",
        ),
        (1, {"a": {0: 1, 1: 5}}, {"bounds": (0.5, 2)}, "a=1 needs.*2.5"),
        (
            1,
            {"a": {0: 1.1, 1: 2.9}, "b": {0: 1.1, 1: 2.9}},
            {"bounds": (0.5, 1.5)},
            "unreachable.*bounds",
        ),
    ],
)
def test_a_conflict_is_named(seed, targets, options, message):
    table = table_of(np.ones((2, 2)) * seed)
    for data in (table, table.to_frame()):
        with pytest.raises(ll.LoglinError, match=message):
            ll.rake(data, targets=targets, **options)


def test_totals_are_rescaled_on_request(survey):
    result = ll.rake(survey, targets={"sex": SEX, "age": dict.fromkeys(AGE, 1)}, rescale=True)
    assert result.table.margin("age").array == approx([1000 / 3] * 3)


def test_incomplete_records(survey):
    survey.loc[[2, 5, 9], "age"] = None
    targets = {"sex": SEX, "age": AGE}
    with pytest.raises(ll.LoglinError, match=r"missing in 3 records \(age in 3\)"):
        ll.rake(survey, targets=targets)
    dropped = ll.rake(survey, targets=targets, incomplete="drop").weights
    assert (list(np.flatnonzero(np.isnan(dropped))), np.nansum(dropped)) == (
        [2, 5, 9],
        approx(1000),
    )
    kept = ll.rake(survey, targets=targets, incomplete="keep").weights
    assert (kept[[2, 5, 9]].sum(), kept[survey.age == "old"].sum()) == approx((15, 0.3 * 985))


def test_the_command_writes_every_cell_back(command, tmp_path):
    rows = [["id", "sex", "note", "w"], ["007", "F", "a, b", "1.50"], ["008", "M", "NA", "2"]]
    rows += [
        ["009", "F", "", "0.5"],
        ["010", "M", " spaced, quoted ", "2"],
        ["011", "M", "=1+1", "4"],
    ]
    data, out, targets = (tmp_path / name for name in ("in.csv", "out.csv", "targets.csv"))
    with data.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    targets.write_text("variable,level,total\nsex,M,16\nsex,F,8\n")
    for target in (targets, "sex=F:8,M:16"):
        done = command("rake", data, "--targets", target, "--weights", "w", "-o", out)
        assert "apostrophe" in done.stdout
        new = ["raked_weight", "6", "4", "2", "4", "8"]
        expected = [[*row, weight] for row, weight in zip(rows, new, strict=True)]
        expected[-1][2] = "'=1+1"
        assert list(csv.reader(out.read_text().splitlines())) == expected
    for path in (data, targets):
        assert "is an input" in command("rake", data, "--targets", targets, "-o", path).stderr


def test_a_continental_file_is_written_back_in_its_own_notation(tmp_path):
    (tmp_path / "in.csv").write_text("g;w\na;1,5\nb;2\n")
    ll.rake(tmp_path / "in.csv", targets={"g": {"a": 2.25, "b": 3}}, weights="w").to_csv(
        tmp_path / "out.csv"
    )
    assert (tmp_path / "out.csv").read_text() == "g;w;raked_weight\na;1,5;2,25\nb;2;3\n"


@pytest.mark.parametrize("seed", range(60))
def test_bounds_that_some_weights_meet_are_never_refused(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(3, size=(12, 3)), columns=list("abc"))
    frame["w"] = random.choice([1, 2, 5, 10], 12)
    feasible = frame.w * random.choice([0.5, 1, 2], 12)
    targets = {name: feasible.groupby(frame[name]).sum() for name in "abc"}
    result = ll.rake(frame, targets=targets, weights="w", bounds=(0.48, 2.02))
    assert list(result.margins.achieved) == approx(list(result.margins.target), rel=1e-7)
    assert 0.48 - 1e-12 <= result.min_adjustment <= result.max_adjustment <= 2.02 + 1e-12


def test_doubtful_targets_are_refused():
    data = {"a": list("xy")}
    with pytest.raises(ll.LoglinError, match="x 2 times"):
        ll.rake(data, targets=pd.DataFrame({"a": list("xyx"), "N": [10, 20, 10]}))
    with pytest.raises(ll.LoglinError, match=r"proportions, but sum to 0\.9"):
        ll.rake(data, targets={"a": {"x": 0.3, "y": 0.6}})
    assert ll.rake(data, targets={"a": {"x": 0.33, "y": 0.65}}).weights.sum() == approx(2)


def test_a_raking_pickles_and_allows_zero_weights_and_no_upper_bound():
    data = {"a": list("xyy"), "w": [1, 0, 2]}
    result = ll.rake(data, targets={"a": {"x": 2, "y": 3}}, weights="w", bounds=(0.5, np.inf))
    assert list(pickle.loads(pickle.dumps(result)).weights) == approx([2, 0, 3])
