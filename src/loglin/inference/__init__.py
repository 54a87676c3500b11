"""What follows from a fit: intervals, tests, ratios, predictions and draws."""
