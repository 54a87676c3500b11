import io
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text

import loglin as ll
from loglin.plot.cells.shading import BLANK, colours_of
from loglin.plot.cells.tiling import tile
from loglin.plot.drawing.canvas import detached
from loglin.plot.drawing.label_rows import spread

HOSTILE = ["<b>", "$x_{", "$y_{$", "Crème brûlée"]
PHRASES = [f"Agrees with the statement as it was read out, in wave {n}" for n in range(4)]
FIGURES = [ll.plot.mosaic, ll.plot.heatmap]

sparse_counts = arrays(
    float, array_shapes(max_dims=5, max_side=3), elements=st.sampled_from([0, 0, 0, 0.5, 7, 900])
).filter(np.any)


@pytest.fixture(autouse=True)
def without_pyplot():
    with detached():
        yield


@pytest.fixture
def fit(death_penalty):
    return ll.fit("Victim*Defendant + Victim*DeathPen", death_penalty)


def skewed_table(*levels):
    shape = tuple(map(len, levels))
    counts = np.random.default_rng(1).lognormal(2, 2, shape).round()
    return ll.Table(counts, {f"v{at}": labels for at, labels in enumerate(levels)})


def drawn(ax, kind):
    """The artists of one kind that the figure draws."""
    FigureCanvasAgg(ax.figure).draw()
    [painting] = ax.artists
    return painting.findobj(kind)


def words(ax):
    return [text.get_text() for text in drawn(ax, Text)]


def collection(ax, name):
    [found] = drawn(ax, lambda artist: artist.get_gid() == name)
    return found


def tile_shares(ax):
    paths = collection(ax, "tiles").get_paths()
    areas = np.array([np.ptp(path.vertices, axis=0).prod() for path in paths])
    return areas / areas.sum()


@given(sparse_counts)
def test_areas_are_proportional_to_counts(counts):
    tiling = tile(counts, 400, 300)
    areas = (np.diff(tiling.horizontal) * np.diff(tiling.vertical))[..., 0]
    np.testing.assert_allclose(areas / areas.sum(), counts / counts.sum(), atol=1e-12)


@given(sparse_counts)
def test_tiles_fill_the_frame_and_never_touch(counts):
    tiling = tile(counts, 400, 300)
    is_before = False
    for edges, length in ((tiling.horizontal, 400), (tiling.vertical, 300)):
        assert (edges.min(), edges.max()) == pytest.approx((0, length), abs=1e-9)
        start, stop = edges.reshape(-1, 2).T
        is_before = is_before | (stop[:, None] < start)
    assert (is_before | is_before.T | np.eye(counts.size, dtype=bool)).all()


def test_splits_alternate_and_gaps_shrink_with_depth():
    tiling = tile(np.ones((2, 2, 2)), 400, 300)
    x, y = tiling.horizontal, tiling.vertical
    first = x[1, 0, 0, 0] - x[0, 0, 1, 1]
    second = y[0, 1, 0, 0] - y[0, 0, 0, 1]
    third = x[0, 0, 1, 0] - x[0, 0, 0, 1]
    assert first > second > third > 0


def test_an_empty_row_lines_up_with_its_neighbour():
    tiling = tile(np.array([[0.0, 0], [1, 3]]), 400, 300)
    np.testing.assert_allclose(tiling.vertical[0], tiling.vertical[1])


def test_labels_follow_the_tiles_on_their_side():
    tiling = tile(np.array([[0.0, 0], [1, 3], [5, 1]]), 400, 300)
    np.testing.assert_allclose(tiling.spans(1, from_end=False), tiling.vertical[1])
    np.testing.assert_allclose(tiling.spans(1, from_end=True), tiling.vertical[2])


def test_crowded_labels_move_no_further_than_they_must():
    centres = spread(np.array([0.0, 49, 51, 80]), np.full(4, 10.0), 100)
    np.testing.assert_allclose(centres, [5, 45, 55, 80])


@pytest.mark.parametrize(("areas", "table"), [("observed", "observed"), ("expected", "fitted")])
def test_drawn_areas_follow_the_order_of_variables(fit, areas, table):
    order = ["DeathPen", "Victim", "Defendant"]
    expected = getattr(fit, table).margin(*order).proportions().array.ravel()
    ax = ll.plot.mosaic(fit, variables=order, areas=areas)
    np.testing.assert_allclose(tile_shares(ax), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["pearson", "deviance", "adjusted"])
def test_tiles_have_the_colours_of_their_residuals(fit, kind):
    order = ["DeathPen", "Victim", "Defendant"]
    ax = ll.plot.mosaic(fit, variables=order, residuals=kind)
    expected = colours_of(fit.residuals(kind).margin(*order).array.ravel())
    np.testing.assert_allclose(collection(ax, "tiles").get_facecolor(), expected)


def test_colours_darken_away_from_zero_and_blue_is_more():
    colours = colours_of(np.array([-9, -5, -3, 0, 3, 5, 9.0]))
    assert np.sign(colours[:, 2] - colours[:, 0]).tolist() == [-1, -1, -1, 0, 1, 1, 1]
    assert np.sign(np.diff(colours.sum(axis=1))).tolist() == [1, 1, 1, -1, -1, -1]


def test_a_margin_is_shaded_against_the_fitted_margin(fit):
    ax = ll.plot.mosaic(fit, variables=["Victim", "Defendant"])
    np.testing.assert_allclose(collection(ax, "tiles").get_facecolor(), colours_of(np.zeros(4)))
    assert "summed over DeathPen" in " ".join(words(ax))


@pytest.mark.parametrize("figure", FIGURES)
def test_a_bare_table_is_shaded_against_independence(figure):
    wafers = ll.Table([[320, 14], [80, 36]], {"quality": ["good", "bad"], "dust": ["no", "yes"]})
    heading, test, *_ = words(figure(wafers))
    assert heading == "Independence: quality + dust"
    assert test.startswith("G² = 54.03 on 1 df, p < 0.0001.")


def test_shares_are_not_tested():
    shares = ll.Table([[0.4, 0.1], [0.2, 0.3]], {"a": range(2), "b": range(2)})
    assert "nothing is tested or shaded" in words(ll.plot.mosaic(shares))[1]


@pytest.mark.parametrize("figure", FIGURES)
def test_the_two_kinds_of_zero_are_marked_and_explained(figure):
    table = ll.Table([[0, 5, 9], [4, 0, 0], [3, 8, 2]], {"a": range(3), "b": range(3)})
    ax = figure(ll.fit("a + b", table, structural_zeros=[{"a": 0, "b": 0}]))
    for name, number in (("sampling-zeros", 2), ("structural-zeros", 1)):
        on_cells, *_ = drawn(ax, lambda artist, name=name: artist.get_gid() == name)
        assert len(on_cells.get_paths()) == number
    assert {"sampling zero", "structural zero"} <= set(words(ax))


@pytest.mark.parametrize("figure", FIGURES)
@pytest.mark.parametrize("size", [(8, 7), (4, 3)])
@pytest.mark.parametrize(
    "levels",
    [
        [PHRASES],
        [PHRASES, HOSTILE, PHRASES[:2], ["x" * 90, "y"]],
        [["no", "perhaps", "yes"]] * 5,
        [range(90), range(2)],
    ],
    ids=["one", "phrases", "five", "many"],
)
def test_text_stays_inside_the_axes_and_never_collides(figure, size, levels):
    ax = figure(skewed_table(*levels), ax=Figure(size, dpi=150).add_subplot())
    boxes = {text: text.get_window_extent().padded(-0.5) for text in drawn(ax, Text)}
    assert [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []
    frame = ax.bbox.padded(2)
    assert all(frame.contains(*box.min) and frame.contains(*box.max) for box in boxes.values())


def test_a_resized_figure_is_laid_out_afresh():
    ax = ll.plot.mosaic(skewed_table(PHRASES))
    assert PHRASES[0] not in words(ax)
    ax.figure.set_size_inches(200, 5)
    ax.figure.set_dpi(20)
    assert PHRASES[0] in words(ax)


@pytest.mark.parametrize("figure", FIGURES)
@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_hostile_labels_stay_literal(figure, suffix):
    before = dict(mpl.rcParams)
    ax = figure(ll.Table(np.full((4, 4), 9), {"$a^$": HOSTILE, "<i>": HOSTILE}))
    ax.figure.savefig(io.BytesIO(), format=suffix)
    assert {*HOSTILE, "$a^$", "<i>"} <= set(words(ax))
    assert dict(mpl.rcParams) == before


def test_a_heat_map_nests_variables_on_rows_and_columns():
    table = skewed_table(range(2), range(3), range(2), range(3))
    fit = ll.fit("v0 + v1 + v2 + v3", table)
    [image] = drawn(ll.plot.heatmap(fit), AxesImage)
    expected = colours_of(fit.residuals("pearson").array.reshape(6, 6))
    np.testing.assert_allclose(image.get_array(), expected)


def test_a_large_heat_map_keeps_a_lone_outlier_and_blanks_impossible_cells():
    counts, impossible = np.full((2000, 20), 50), np.zeros((2000, 20), bool)
    counts[-1, -1], counts[:100, 0], impossible[:100, 0] = 200, 0, True
    table = ll.Table(counts, {"a": range(2000), "b": range(20)})
    [image] = drawn(ll.plot.heatmap(ll.fit("a + b", table, structural_zeros=impossible)), AxesImage)
    dots = image.get_array()
    assert len(dots) < 500
    np.testing.assert_allclose(dots[-1, -1], colours_of(np.array(9.0)))
    np.testing.assert_allclose(dots[0, 0], BLANK)


@pytest.mark.parametrize("levels", [[range(2)] * 6, [range(40)] * 2])
def test_a_table_too_large_for_a_mosaic_is_sent_to_the_heat_map(levels):
    with pytest.raises(ll.LoglinError, match=r"ll\.plot\.heatmap"):
        ll.plot.mosaic(skewed_table(*levels))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"areas": "fitted"}, "'observed' or 'expected'"),
        ({"residuals": "raw"}, "residuals must be"),
        ({"variables": ["Victm"]}, "Did you mean 'Victim'"),
        ({"variables": ["Victim", "Victim"]}, "named twice"),
        ({"variables": "Victim", "residuals": "adjusted"}, "Pearson residuals only"),
    ],
)
def test_bad_options_are_refused(fit, options, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.plot.mosaic(fit, **options)


@pytest.mark.parametrize("figure", FIGURES)
def test_what_is_not_a_table_is_refused(figure):
    with pytest.raises(ll.LoglinError, match="regression has rows"):
        figure(ll.glm("sat ~ width", ll.datasets.path("crabs")))
    with pytest.raises(ll.LoglinError, match=r"ll\.table"):
        figure([[1, 2], [3, 4]])


def test_each_layer_labels_its_own_rows_where_they_drift():
    counts = np.array([[60, 30, 10], [10, 30, 60]])[..., None] * np.ones(2)
    levels = {"layer": ["x", "y"], "row": ["p", "q", "r"], "column": ["u", "v"]}
    ax = ll.plot.mosaic(ll.Table(counts, levels))
    tiles = np.array([path.vertices for path in collection(ax, "tiles").get_paths()])
    for row, label in enumerate(levels["row"]):
        places = sorted(t.get_position() for t in drawn(ax, Text) if t.get_text() == label)
        for layer, (x, y) in zip(range(2), places, strict=True):
            own = tiles[6 * layer + 2 * row]
            assert x < own[:, 0].min() and own[:, 1].min() < y < own[:, 1].max()
    assert words(ll.plot.mosaic(ll.Table(np.ones((2, 3, 2)), levels))).count("q") == 1


def test_a_saturated_model_is_shaded_against_independence(death_penalty):
    ax = ll.plot.mosaic(ll.fit(".^3", death_penalty))
    plain = ll.plot.mosaic(ll.fit(".", death_penalty))
    colours = [collection(each, "tiles").get_facecolor() for each in (ax, plain)]
    np.testing.assert_array_equal(*colours)
    assert any("Saturated model, shaded against independence" in text for text in words(ax))
