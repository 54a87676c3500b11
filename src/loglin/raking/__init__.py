"""Adjusting a table, or the weights of records, to known margins."""
