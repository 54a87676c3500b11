"""Formulas, generating classes and graphs. Nothing here sees data."""
