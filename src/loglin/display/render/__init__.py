"""Blocks of text and tables, and their forms for a terminal, a page or a manuscript."""
