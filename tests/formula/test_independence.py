import random
import re
from itertools import combinations, pairwise, product

import pytest

from loglin.formula.model import Model

WIDE = [f"x{i}" for i in range(1000)]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("1", []),
        ("(a + b + c)^2", []),
        ("a + b", ["a is independent of b"]),
        ("a + b + c", ["a, b and c are mutually independent"]),
        ("a*b + c", ["c is jointly independent of a and b"]),
        ("a*c + b*c", ["a is independent of b given c"]),
        ("a*b + c*d", ["a and b are jointly independent of c and d"]),
        ("a*b + c + d", ["(a, b), c and d are mutually independent"]),
        ("h*(a + b + c)", ["a, b and c are mutually independent given h"]),
        (
            "[a,b][b,c][c,d][d,a]",
            ["a is independent of c given b and d", "b is independent of d given a and c"],
        ),
        (
            "[a,b][b,c][d]",
            ["d is jointly independent of a, b and c", "a is independent of c given b"],
        ),
    ],
)
def test_sentences(text, sentences):
    assert Model(text).independences() == sentences


def pairs_parted_by(sentence, variables):
    """Reads a sentence back into the pairs of variables that it calls independent."""

    def names(text):
        return re.findall(r"x\d+", text)

    claim, _, condition = sentence.partition(" given ")
    if "mutually" in claim or "each other" in claim:
        groups = [names(group) for group in re.findall(r"\(.*?\)|x\d+", claim)]
    else:
        groups = [names(side) for side in claim.split("independent of")]
    rest = set(variables) - set(names(sentence))
    if claim.startswith("All"):
        groups = [[name] for name in rest]
    elif "all other" in claim:
        groups.append(rest)
    assert "all other" not in condition or rest
    return {frozenset(pair) for two in combinations(groups, 2) for pair in product(*two)}


@pytest.mark.parametrize("size", [4, 6, 9, 14, 20])
def test_sentences_give_the_graph_and_none_is_spare(size):
    rng, variables = random.Random(size), WIDE[:size]
    for _ in range(40):
        density = rng.random()
        tree = {(variables[rng.randrange(at)], variables[at]) for at in range(1, size)}
        edges = tree | {pair for pair in combinations(variables, 2) if rng.random() < density}
        sentences = Model.from_edges(sorted(edges), variables).independences()
        parted = [pairs_parted_by(sentence, variables) for sentence in sentences]
        assert set().union(*parted) == set(map(frozenset, set(combinations(variables, 2)) - edges))
        for at, pairs in enumerate(parted):
            assert pairs.difference(*parted[:at], *parted[at + 1 :])


def test_wide_models_have_short_sentences():
    assert Model([name] for name in WIDE).independences() == [
        "All 1,000 variables are mutually independent"
    ]
    assert Model(["hub", name] for name in WIDE).independences() == [
        "All other variables are mutually independent given hub"
    ]
    assert Model([WIDE[1:50], WIDE[:49]]).independences() == [
        "x49 is independent of x0 given all other variables"
    ]
    assert Model([WIDE[:50], ["a"]]).independences() == ["a is independent of all other variables"]
    chain = Model(pairwise(WIDE)).independences()
    assert "x500 is independent of all other variables given x499 and x501" in chain
    assert max(map(len, chain)) < 80
