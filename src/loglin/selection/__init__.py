"""Screening terms, and searching for a model."""
