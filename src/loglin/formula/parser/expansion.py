"""The algebra of terms as R defines it: every term is listed, and none implies another."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, product

from loglin.formula.parser.limits import MAX_ATOMS, MAX_TERMS
from loglin.formula.parser.syntax import Dot, Leaf, Node, Offset, Power, Product, Sum, Syntax
from loglin.terms.atom import Atom, Interaction

Ids = frozenset[int]
"""A term, as the positions of its atoms in order of first mention."""


class Expander:
    """Expands the nodes of one formula, within one allowance for all of them."""

    def __init__(self, syntax: Syntax, dot: Iterable[str]) -> None:
        self.syntax = syntax
        self.atoms: list[Atom] = []
        self._ids: dict[Atom, int] = {}
        self._dot = [column for column in dot if column != syntax.response]
        self._n_terms = self._n_atoms = 0

    def expand(self, node: Node) -> list[Ids]:
        """The node's terms in order of appearance, each once."""
        if isinstance(node, Leaf):
            return [self.single(node.atom)]
        if isinstance(node, Dot):
            self.reserve(node, len(self._dot), 1)
            return _distinct(self.single(Atom.variable(column)) for column in self._dot)
        if isinstance(node, Sum):
            return self._sum(node)
        if isinstance(node, Product):
            factors = [self.expand(factor) for factor in node.factors]
            return self._crossed(node, factors) if node.crossed else self.joined(node, factors)
        if isinstance(node, Power):
            return self._power(node)
        what = "An offset" if isinstance(node, Offset) else f"The constant {node.token.text}"
        raise self.syntax.error(
            node.token, f"{what} cannot go here. Add it by itself, outside all parentheses."
        )

    def single(self, atom: Atom) -> Ids:
        """The term of one atom."""
        position = self._ids.setdefault(atom, len(self.atoms))
        if position == len(self.atoms):
            self.atoms.append(atom)
        return frozenset((position,))

    def term(self, ids: Ids) -> Interaction:
        return tuple(self.atoms[position] for position in sorted(ids))

    def joined(self, node: Node, factors: Sequence[Sequence[Ids]]) -> list[Ids]:
        """Every way to join one term of each factor."""
        self.reserve(node, _capped_product(map(len, factors)), sum(map(_longest, factors)))
        return _distinct(map(_union, product(*factors)))

    def choices(self, node: Node, terms: Sequence[Ids], k: int) -> list[Ids]:
        """Every way to join k of the terms."""
        self._reserve_choices(node, terms, k)
        return _distinct(map(_union, combinations(terms, k)))

    def reserve(self, node: Node, count: int, length: int) -> None:
        """Refuse, before they are made, terms that would pass the limits."""
        self._n_terms += count
        self._n_atoms += count * length
        if self._n_terms > MAX_TERMS:
            excess = f"{MAX_TERMS:,} terms"
        elif self._n_atoms > MAX_ATOMS:
            excess = f"{MAX_ATOMS:,} names over all its terms"
        else:
            return
        raise self.syntax.error(
            node.token,
            f"The formula expands to more than {excess}, which is the limit. "
            "Use fewer variables or interactions of lower order.",
        )

    def _reserve_choices(self, node: Node, terms: Sequence[Ids], k: int) -> None:
        # Past 20 the coefficient is over the limit either way, and costly to work out.
        count = math.comb(len(terms), min(k, len(terms) - k, 20))
        self.reserve(node, count, k * _longest(terms))

    def _sum(self, node: Sum) -> list[Ids]:
        terms: dict[Ids, None] = {}
        for added, summand in node.summands:
            for term in self.expand(summand):
                if added:
                    terms[term] = None
                else:
                    terms.pop(term, None)
        return list(terms)

    def _crossed(self, node: Node, factors: Sequence[Sequence[Ids]]) -> list[Ids]:
        count = _capped_product(len(factor) + 1 for factor in factors) - 1
        self.reserve(node, count, sum(map(_longest, factors)))
        terms: list[Ids] = []
        for factor in factors:
            terms += [*factor, *(left | right for left in terms for right in factor)]
        return _distinct(terms)

    def _power(self, node: Power) -> list[Ids]:
        base = self.expand(node.base)
        order = min(node.exponent, len(base))
        sizes = range(1, order + 1)
        for k in sizes:
            self._reserve_choices(node, base, k)
        picks = [pick for k in sizes for pick in combinations(range(len(base)), k)]
        # Multiplying out meets a short pick first as its leading term times itself.
        picks.sort(key=lambda pick: pick[:1] * (order - len(pick)) + pick)
        return _distinct(_union(base[i] for i in pick) for pick in picks)


def _union(terms: Iterable[Ids]) -> Ids:
    return frozenset[int]().union(*terms)


def _distinct(terms: Iterable[Ids]) -> list[Ids]:
    return list(dict.fromkeys(terms))


def _longest(terms: Sequence[Ids]) -> int:
    return max(map(len, terms), default=0)


def _capped_product(counts: Iterable[int]) -> int:
    """The product, or some number past the limit."""
    total = 1
    for count in counts:
        total = min(total * count, 2 * MAX_TERMS)
    return total
