"""What a formula means for a table, where a term implies all its subsets.

Only the generators are kept, so `a*b*...*z` is one set and not 2^26. Terms with an atom such as
score or diag stand outside the hierarchy: each is listed, and implies just its plain variables.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loglin.formula.generators import Containers, maximal
from loglin.formula.parser.expansion import Expander, Ids
from loglin.formula.parser.syntax import (
    Constant,
    Leaf,
    Node,
    Offset,
    Power,
    Product,
    Sum,
    Syntax,
    leaves,
)
from loglin.terms.atom import Atom, Interaction, columns_in, term_name


class TableTerms(NamedTuple):
    variables: tuple[str, ...]
    """All that are mentioned, first mention first, whether or not a term is left with them."""
    generators: list[tuple[str, ...]]
    special: list[Interaction]


def table_terms(syntax: Syntax, dot: tuple[str, ...]) -> TableTerms:
    _refuse_regression_syntax(syntax)
    summands = []
    for added, node in syntax.terms.summands:
        if not isinstance(node, Constant):
            summands.append((added, node))
        elif added != node.is_one:
            raise syntax.error(
                node.token,
                "In a model for a table the intercept is implied, and cannot be removed. "
                "Leave this out, or use ll.glm.",
            )
    expander = _Hierarchy(syntax, dot)
    terms = expander.generate(syntax.terms._replace(summands=tuple(summands)))
    special = sorted(filter(expander.is_special, terms), key=len)
    return TableTerms(
        columns_in(tuple(expander.atoms)),
        [
            tuple(expander.atoms[position].name for position in term)
            for term in terms
            if not expander.is_special(term)
        ],
        [expander.term(term) for term in special],
    )


def _refuse_regression_syntax(syntax: Syntax) -> None:
    if syntax.random:
        raise syntax.error(
            syntax.random[0].token, "Random intercepts are for regression. Use ll.glm."
        )
    if syntax.absorbed is not None:
        raise syntax.error(
            syntax.absorbed.token,
            "Absorbing factors with | is for regression. Use ll.glm, or add them with +.",
        )
    for leaf in leaves(syntax.terms):
        if isinstance(leaf, Offset):
            raise syntax.error(
                leaf.token,
                "A model for a table takes no offset(). Name the column, not logged, "
                "as exposure=, or use ll.glm.",
            )
        if isinstance(leaf, Leaf) and not (leaf.atom.is_column or leaf.atom.is_special):
            raise syntax.error(
                leaf.token,
                f"{leaf.atom.name} is a term for regression. The variables of a table are "
                "categories, so there is no arithmetic on them. Use ll.glm, or score() for a "
                "trend over ordered levels.",
            )


class _Hierarchy(Expander):
    def __init__(self, syntax: Syntax, dot: Iterable[str]) -> None:
        super().__init__(syntax, dot)
        self._special: set[int] = set()

    def single(self, atom: Atom) -> Ids:
        term = super().single(Atom.variable(atom.name) if atom.is_column else atom)
        if atom.is_special:
            self._special |= term
        return term

    def is_special(self, term: Ids) -> bool:
        return not self._special.isdisjoint(term)

    def generate(self, node: Node) -> list[Ids]:
        """The node's special terms, and plain terms that imply all its others."""
        if isinstance(node, Sum):
            return self._generate_sum(node)
        if not isinstance(node, Product | Power) or _has_special_atom(node):
            return self.expand(node)
        if isinstance(node, Power):
            base = maximal(self.generate(node.base))
            return self.choices(node, base, min(node.exponent, len(base))) if base else []
        factors = [maximal(self.generate(factor)) for factor in node.factors]
        if node.crossed:
            factors = [factor for factor in factors if factor]
        return self.joined(node, factors) if factors else []

    def _generate_sum(self, node: Sum) -> list[Ids]:
        terms: dict[Ids, None] = {}
        removed: dict[Ids, Node] = {}
        for added, summand in node.summands:
            if not added:
                removed.update(dict.fromkeys(self.expand(summand), summand))
                continue
            for term in self.generate(summand):
                removed.pop(term, None)
                terms[term] = None
                if self.is_special(term):
                    terms[term - self._special] = None
        # Longest first, since taking out a term lays bare the ones just below it.
        for term in sorted(removed, key=len, reverse=True):
            if term in terms:
                del terms[term]
                terms.update(dict.fromkeys(self._just_below(term, removed[term])))
        remaining = [term for term in terms if term]
        if removed:
            self._refuse_implied(removed, remaining)
        return remaining

    def _just_below(self, term: Ids, node: Node) -> list[Ids]:
        if self.is_special(term):
            return []
        self.reserve(node, len(term), len(term) - 1)
        return [term - {position} for position in sorted(term, reverse=True)]

    def _refuse_implied(self, removed: dict[Ids, Node], remaining: Sequence[Ids]) -> None:
        containers = Containers(remaining)
        for term, node in removed.items():
            if self.is_special(term) or not (larger := containers.first_holding(term)):
                continue
            name, implying = term_name(self.term(term)), term_name(self.term(larger))
            remedy = f"Remove {implying} too"
            if len(term) == 1:
                remedy += f", or drop {name} before multiplying, as in (. - {name})^2"
            raise self.syntax.error(
                node.token,
                f"{name} cannot be removed, because {implying} implies it: "
                f"a model for a table is hierarchical. {remedy}.",
            )


def _has_special_atom(node: Node) -> bool:
    return any(isinstance(leaf, Leaf) and leaf.atom.is_special for leaf in leaves(node))
