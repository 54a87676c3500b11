"""A refusal names the file or the guess that it follows from."""

import pytest
from reading import refused

import loglin as ll
from loglin.cli.remedies import with_flags

DATA = {"edu": ["low", "high"], "n": [30, 70]}


@pytest.mark.parametrize(
    "content",
    [
        "zone,edu,count\n101,low,45\n101,high,55\n",
        "edu,target\nlow,-4\nhigh,55\n",
        "edu,target\nlow,45\nlow,55\n",
        "edu,target\nlow,45\nmid,55\n",
    ],
)
def test_a_fault_in_the_targets_names_their_file(tmp_path, content):
    (path := tmp_path / "aims.csv").write_text(content)
    for targets in (path, [path]):
        with refused(r"aims\.csv"):
            ll.rake(DATA, targets=targets)


@pytest.mark.parametrize("values", [[-1, 1], ["lo", "hi"], [0, 0], [0.5, 1]])
def test_a_guessed_count_is_owned_up_to(values):
    data = {"N": values * 4, "P": list("xxyy") * 2, "K": list("uuuuvvvv")}
    with refused("N was taken as the count.*count=False"):
        ll.search(data)
    with pytest.raises(ll.LoglinError) as refusal:
        ll.search(data, count="N")
    assert "was taken" not in str(refusal.value)


def test_a_guessed_weight_is_too():
    with refused("n was taken as the weight.*weights=False"):
        ll.rake(DATA | {"n": [-1, 1]}, targets={"edu": {"low": 1, "high": 1}})


@pytest.mark.parametrize(
    ("remedy", "respelled"),
    [
        ('Give count="w", or count=False to count.', "Give --count w, or --no-count to count."),
        (
            "Give keep_missing=True, or list it in levels=.",
            "Give --keep-missing, or list it in --levels.",
        ),
        ('Give missing=["", "NA"].', 'Give --missing ",NA".'),
        ('List them: across={"b": [...]}.', "List them: --across b=...."),
        ("The cell case=control, total=5 is empty.", "The cell case=control, total=5 is empty."),
    ],
)
def test_the_command_names_its_own_flags(remedy, respelled):
    assert with_flags(remedy) == respelled
