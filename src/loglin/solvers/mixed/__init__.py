"""Random intercepts, by Laplace's approximation."""
