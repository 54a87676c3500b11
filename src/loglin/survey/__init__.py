"""Complex surveys: a design, and the sampling variance that it gives any weighted total."""
