"""The figure of a model's graph."""
