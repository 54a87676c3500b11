"""Models of a complete table."""
