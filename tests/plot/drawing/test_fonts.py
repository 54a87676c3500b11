import io
import warnings

import pytest

import loglin as ll
from loglin.plot.drawing.canvas import detached


def warnings_of(kind, label):
    table = ll.Table([[10, 20], [35, 15]], {f"a{label}": [label, "x"], "b": [f"{label}2", "y"]})
    with warnings.catch_warnings(record=True) as caught, detached():
        warnings.simplefilter("always")
        figure = getattr(ll.plot, kind)(ll.fit(".^2", table)).figure
        for form in ("png", "svg", "pdf"):
            figure.savefig(io.BytesIO(), format=form)
    return [str(w.message) for w in caught if issubclass(w.category, UserWarning)]


@pytest.mark.parametrize("kind", ["mosaic", "heatmap", "forest", "graph", "residuals"])
def test_another_font_stands_in(kind, caplog):
    """The letter is in STIX, which comes with Matplotlib, but not in DejaVu Sans."""
    assert warnings_of(kind, "\N{SCRIPT SMALL G}") == []
    assert not caplog.records


@pytest.mark.parametrize("kind", ["mosaic", "heatmap", "forest", "graph"])
def test_a_missing_font_is_named_once(kind, caplog):
    """No font has a character that Unicode has not assigned."""
    [message] = warnings_of(kind, "\u0378\u0379")
    assert "Noto" in message and not caplog.records
