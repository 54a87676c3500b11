"""Delimited text: its encoding, the extent of its table, and its fields."""
