"""Regressions with several predictors for each row: models for zeros, and the cumulative logit."""
