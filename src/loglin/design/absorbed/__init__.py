"""Designs with factors of very many levels."""
