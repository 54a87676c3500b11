"""Figures of a table's cells."""
