"""How large a formula or model may be. Each limit is tested before the work that it guards."""

MAX_LENGTH = 1_000_000
"""Characters in a formula."""

MAX_NESTING = 40
"""Parentheses, calls, signs and powers inside one another."""

MAX_TERMS = 200_000
"""Terms that the operators of one formula produce, and cliques of a graph."""

MAX_ATOMS = 5_000_000
"""The summed lengths of those terms."""

MAX_DEGREE = 2_000
"""Variables in one generator, whose edges grow with the square of this."""

MAX_IMPLIED_TERMS = 2**20
"""Terms of a hierarchical model that are listed one by one."""
