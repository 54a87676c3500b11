"""Tests of a model, of its terms, and between models."""
