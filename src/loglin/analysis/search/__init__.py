"""Searching for a model."""
