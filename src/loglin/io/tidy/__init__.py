"""The tidying that every source gets: its counts, cross-tabs, outlines and totals."""
