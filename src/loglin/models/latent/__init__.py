"""Models of tables with latent variables, or with unanswered questions."""
