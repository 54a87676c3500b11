"""Standardised means and the contrasts between them."""
