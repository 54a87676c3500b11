"""The public verbs and the Fit facade. They delegate, and compute nothing."""
