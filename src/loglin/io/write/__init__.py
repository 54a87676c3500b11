"""Results and rows back out to files."""
