"""The size of a population, from lists that overlap (capture-recapture)."""
