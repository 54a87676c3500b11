"""The names that textbooks give to models."""

import math
from collections.abc import Sequence

from loglin.terms.atom import Interaction, columns_in

Generators = Sequence[tuple[str, ...]]

# By the sizes of the generators.
_OF_THREE_VARIABLES: dict[tuple[int, ...], str] = {
    (1, 2): "joint independence",
    (2, 2): "conditional independence",
}
# By the kinds of atom in the one term that joins the rows and the columns, in that order.
_OF_TWO_WAY_TABLES: dict[tuple[str, ...], str] = {
    ("score", "score"): "linear-by-linear association",
    ("variable", "score"): "row effects",
    ("score", "variable"): "column effects",
    ("diag",): "quasi-independence",
    ("same",): "independence but for a constant diagonal",
    ("crossings",): "crossings",
    ("rc",): "RC association",
    ("rc_equal",): "RC association with equal scores",
}


def usual_name(
    n_variables: int, generators: Generators, special: Sequence[Interaction]
) -> str | None:
    if [atom.kind for term in special for atom in term] == ["unidiff"]:
        return "UNIDIFF" if n_variables == 3 and len(generators) == 2 else None
    if special:
        return _two_way_name(generators, special) if n_variables == 2 else None
    sizes = tuple(sorted(map(len, generators)))
    if len(sizes) < 2:
        return "saturated" if sizes else None
    if sizes[-1] == 1:
        return "independence" if n_variables == 2 else "mutual independence"
    if sizes.count(2) == math.comb(n_variables, 2):
        return "homogeneous association"
    return _OF_THREE_VARIABLES.get(sizes) if n_variables == 3 else None


def _two_way_name(generators: Generators, special: Sequence[Interaction]) -> str | None:
    if any(atom.is_descriptor for term in special for atom in term):
        return None
    has_main_effects = len(generators) == 2
    # Next to both main effects, a term in one variable adds nothing.
    terms = [term for term in special if len(columns_in(term)) == 2 or not has_main_effects]
    if len(terms) != 1 or any(len(generator) == 2 for generator in generators):
        return None
    kinds = tuple(atom.kind for atom in terms[0])
    if kinds == ("symm",):
        return "quasi-symmetry" if generators else "symmetry"
    return _OF_TWO_WAY_TABLES.get(kinds) if has_main_effects else None
