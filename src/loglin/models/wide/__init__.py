"""Models of so many variables that their table is never built."""
