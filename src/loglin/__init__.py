"""Log-linear models for counts and contingency tables."""
