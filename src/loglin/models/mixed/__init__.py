"""Regressions with random intercepts."""
