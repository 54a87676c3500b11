"""Designs of hierarchical models on a complete table."""
