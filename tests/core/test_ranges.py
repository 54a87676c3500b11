"""Labels that name ranges sort by their numbers."""

import random

import pytest
from pytest import approx

import loglin as ll


def table_of(labels):
    return ll.table({"a": random.Random(1).sample(labels, len(labels))})


@pytest.mark.parametrize(
    "text",
    [
        "<25|25-29|30-35|>35",
        "under 5|5 to 14|15 – 64|65+",
        "≤17|18–64|≥65",
        "<=2|3|4|>=5",
        "<25|25|>25",
        "0|1-2|3-10|More than 10",
        "Less than $5,000|$5,000-9,999|$10,000-$19,999|$100,000 or more",
        "<500|500-999|1k-5k|5-10k|10k+",
        "< 9 999 €|10 000 - 19 999 €|100 000 € and above",
        "<-10|-10--5|-5 to -0.5|−0.5 to 0.25|0.25-0.5|>.5",
        "<1 year|1-4 years|5-9 years|85+ years",
        "Under 1 year|1-4|5-84|85 years and over",
        "Age 17 or younger|Age 18-24|Age 25 and up",
        "<5%|5%-10%|10% - 50%|>50%",
        "<18,5|18,5-24,9|25-29,9|30+",
        "(-Inf,-2]|(-2,100]|(100,250]|(250,1e+03]|(1e+03, Inf]",
        "<24|24 to <26|26+",
    ],
)
def test_ranges_sort_by_their_numbers_and_so_have_an_order(text):
    table = table_of(text.split("|"))
    assert "|".join(table.levels["a"]) == text
    assert table.has_order("a")


@pytest.mark.parametrize(
    "text",
    [
        "<25|25-29|30+|Refused|Unknown",
        "0-17|0-64|18-64",
        "-2 SD|-1.5 SD|0 SD|1 SD",
        "site 1|site 2|site 10",
        "A-1|A-2|A-10",
        "1-2 years|3-5 years|6-11 months",
        "2-3 years|6-11 months|<6 months",
        "01-02|02-01|03-04|12-31",
        "2019-20|2020-21|2021-22",
        "F 20-29|F 30-39|M 0-9",
        "high|low|mid",
    ],
)
def test_other_labels_sort_but_have_no_order(text):
    table = table_of(text.split("|"))
    assert "|".join(table.levels["a"]) == text
    assert not table.has_order("a")


def test_ranges_get_scores_and_local_odds_ratios():
    ages = ["<25", "25-29", ">29"]
    data = {"age": ages * 2, "ill": [0, 0, 0, 1, 1, 1], "n": [30, 20, 10, 5, 9, 14]}
    found, declared = (
        ll.fit("n ~ age + ill + score(age):score(ill)", data, levels=levels)
        for levels in (None, {"age": ages})
    )
    assert found.coefficients().to_numpy() == approx(declared.coefficients().to_numpy())
    assert list(found.odds_ratios("age", "ill").local.age) == ["25-29 vs <25", ">29 vs 25-29"]
    assert "Reference level: age=<25." in ll.glm("n ~ age", data).summary()
