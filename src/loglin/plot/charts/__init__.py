"""Figures with axes, and the data that only they need."""
