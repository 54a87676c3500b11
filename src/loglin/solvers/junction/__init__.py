"""Fitting on a junction tree, for tables too large to build."""
