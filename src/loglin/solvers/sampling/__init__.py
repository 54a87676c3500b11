"""Random tables with given sufficient statistics."""
