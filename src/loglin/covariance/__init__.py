"""The covariance of a fit's coefficients, and the tests that rest on it."""
