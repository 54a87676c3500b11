"""A model and data in, a frozen estimate out."""
