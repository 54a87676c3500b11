"""A specification and data in, a `Fitted` out."""
