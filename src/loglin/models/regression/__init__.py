"""Regressions on rows."""
