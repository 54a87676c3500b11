"""The classical tests and measures of a two-way table, alone or in strata."""
