import pytest

import loglin as ll


@pytest.mark.parametrize(("late", "name"), [("7", "g[7]"), ("07", "g[07]"), ("2.50", "g[2.50]")])
def test_a_numeric_label_late_in_a_large_file_stays_as_typed(tmp_path, late, name):
    (tmp_path / "rows.csv").write_text("g,y\n" + "1,2\n2,4\n,1\n" * 60_000 + f"{late},8\n")
    ratios = ll.glm("y ~ C(g)", tmp_path / "rows.csv").coefficients(exponentiate=True).estimate
    assert ratios.to_dict() == pytest.approx({"Intercept": 2, "g[2]": 2, name: 4})
